"""Whether an image is too unlike those that a calibration was fitted on, or is one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from artunmasked.arrays import Floats
from artunmasked.evidence.fusion import Familiar
from artunmasked.evidence.semantic import Sight
from artunmasked.matching.agreement import by_cell
from artunmasked_client.comparisons import Caution

_HASH_SIDE = 12
_SAME_WITHIN = 14  # bits, of 144
_FAMILIAR_SHARE = 0.99
_EARLY_MEAN = 2  # the part of an embedding that tells the medium more than the subject


@dataclass(frozen=True)
class Trace:
    """What a calibration takes from an image: a descriptor, and a hash that survives resizing and compression."""

    descriptor: Floats
    hash: str

    @classmethod
    def of(cls, sight: Sight) -> "Trace":
        waves = np.asarray(cv2.dct(by_cell(sight.canvas.grey, 4 * _HASH_SIDE)))[:_HASH_SIDE, :_HASH_SIDE]
        return cls(sight.embedding[_EARLY_MEAN], np.packbits(waves > np.median(waves)).tobytes().hex())

    def is_among(self, hashes: Sequence[str]) -> bool:
        ours = int(self.hash, 16)
        return any((ours ^ int(other, 16)).bit_count() <= _SAME_WITHIN for other in hashes)


def fit_familiar(traces: Sequence[Trace]) -> Familiar:
    descriptors = np.stack([trace.descriptor for trace in traces]).astype(np.float64)
    centre, spread = descriptors.mean(axis=0).round(5), (descriptors.std(axis=0) + 1e-4).round(5)
    return Familiar(
        centre=centre.tolist(),
        spread=spread.tolist(),
        limit=round(float(np.quantile(np.square((descriptors - centre) / spread).mean(axis=1), _FAMILIAR_SHARE)), 4),
        hashes=sorted({trace.hash for trace in traces}),
    )


def cautions(familiar: Familiar, upload: Trace, reference: Trace) -> Iterator[Caution]:
    for role, trace in (("upload", upload), ("reference", reference)):
        if np.square((trace.descriptor - np.array(familiar.centre)) / familiar.spread).mean() > familiar.limit:
            yield Caution(
                code="domain",
                message=f"The {role} is unlike the images that the score was calibrated on, so the thresholds may "
                "not suit it.",
            )
        if trace.is_among(familiar.hashes):
            yield Caution(
                code="leak",
                message=f"The {role} seems to be one of the images that the score was calibrated on, so the score is "
                "no independent test, and the pair is not referred.",
            )
