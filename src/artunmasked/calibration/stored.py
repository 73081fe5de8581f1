"""What a gallery keeps of its calibration, for a bundle that ships none."""

import msgspec

from artunmasked.attribution.recipe import Weights
from artunmasked.calibration.errors import CalibrationError
from artunmasked.gallery import Gallery, calibrations
from artunmasked.policy import MatchingPolicy


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """Thresholds that were fitted when the gallery had this many `works`. With few artists, attribution has none."""

    works: int
    matching: MatchingPolicy
    rate_shown: bool  # whether there was enough data to show that the false-match rate is met
    weights: Weights | None = None
    in_gallery_from: float | None = None

    @classmethod
    def of(cls, gallery: Gallery, fingerprint: str) -> "Calibration | None":
        """Return a gallery's calibration for an encoder, if it has one."""
        saved = calibrations.read(gallery.database, fingerprint)
        try:
            return None if saved is None else msgspec.convert(saved, cls)
        except msgspec.ValidationError as error:
            name = gallery.database.name
            raise CalibrationError(
                f"the calibration of {name} is damaged ({error}): run `artunmasked gallery calibrate {name}`"
            ) from error

    def save(self, gallery: Gallery, fingerprint: str) -> None:
        calibrations.write(gallery.database, fingerprint, msgspec.to_builtins(self))
