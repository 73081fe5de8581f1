"""Set the detector's labels from scores on sources that it had not seen."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from artunmasked.arrays import Floats, Mask
from artunmasked.calibration.detection import detection_policy
from artunmasked.policy import DetectionPolicy
from artunmasked_export.training.detector import balance
from artunmasked_export.training.samples import Sample

# Over all held-out human work. Digital painting fares several times worse than the mean, and is what platforms see.
FALSE_ACCUSATIONS = 0.005
FALSE_CLEARANCES = 0.10


def fit_thresholds(logits: Floats, samples: Sequence[Sample]) -> DetectionPolicy:
    """Return thresholds that wrongly accuse, and wrongly clear, the stated shares of images."""
    generated, weights = np.array([sample.generated for sample in samples]), balance(samples)

    def quantile(members: Mask, share: float) -> float:
        order = np.argsort(logits[members])
        cumulative = np.cumsum(weights[members][order])
        return float(expit(logits[members][order][np.searchsorted(cumulative, share * cumulative[-1])]))

    return detection_policy(
        human_below=quantile(generated, FALSE_CLEARANCES), ai_from=quantile(~generated, 1 - FALSE_ACCUSATIONS)
    )
