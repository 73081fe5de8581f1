"""Keep a gallery calibrated from the command line, for a bundle that calibrates itself."""

from typing import TYPE_CHECKING

from artunmasked.cli import terminal
from artunmasked.locations import Location

if TYPE_CHECKING:
    from artunmasked.matching.encoder import WorkEncoder


def keep_calibrated(location: Location, encoder: "WorkEncoder", *, now: bool = False) -> None:
    """Calibrate if that is due, or `now` in any case, and say what the gallery was too small to show."""
    if not (now or encoder.bundle.manifest.calibrates_itself):
        return
    from artunmasked.calibration import automatic
    from artunmasked.gallery import Gallery

    with Gallery.open(location, fingerprint=encoder.fingerprint) as gallery:
        if not (now or automatic.is_due(gallery, encoder)):
            return
        fitted = automatic.calibrate_gallery(gallery, encoder, terminal.progress)
    rate = f"{automatic.FALSE_MATCH_RATE:.1%} of unrelated uploads"
    terminal.note(
        f"Calibrated on {terminal.counted(fitted.works, 'work')}, for false matches on at most {rate}."
        + ("" if fitted.rate_shown else " There was too little data to show that this rate is met.")
    )
    if fitted.weights is None:
        terminal.note(
            f"`attribute` will rank artists but name none: that takes {automatic.FEWEST_ARTISTS} artists with "
            f"{automatic.FEWEST_WORKS} works each, and then `artunmasked gallery calibrate`."
        )
