"""Set the detector's labels from scores on sources that it had not seen."""

import math
from collections.abc import Sequence

import numpy as np

from artunmasked.arrays import Floats, Mask
from artunmasked.policy import DetectionPolicy
from artunmasked_export.training.detector import balance
from artunmasked_export.training.samples import Sample

# Over all held-out human work. Digital painting fares several times worse than the mean, and is what platforms see.
FALSE_ACCUSATIONS = 0.005
FALSE_CLEARANCES = 0.10
# In log-odds: about as far as further tiles move a score.
_CLOSE = 0.25


def fit_thresholds(logits: Floats, samples: Sequence[Sample]) -> DetectionPolicy:
    """Return thresholds that wrongly accuse, and wrongly clear, the stated shares of images."""
    generated, weights = np.array([sample.generated for sample in samples]), balance(samples)

    def quantile(members: Mask, share: float) -> float:
        order = np.argsort(logits[members])
        cumulative = np.cumsum(weights[members][order])
        return float(logits[members][order][np.searchsorted(cumulative, share * cumulative[-1])])

    def probability(logit: float) -> float:
        return round(1 / (1 + math.exp(-logit)), 3)

    # Neither label may go against the odds, however well the classes separate.
    ai = max(0.0, quantile(~generated, 1 - FALSE_ACCUSATIONS))
    human = min(0.0, quantile(generated, FALSE_CLEARANCES))
    return DetectionPolicy(
        human_below=probability(human),
        ai_from=probability(ai),
        more_tiles_from=probability(ai - _CLOSE),
        more_tiles_below=probability(ai + _CLOSE),
    )
