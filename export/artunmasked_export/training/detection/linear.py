"""The detector's two linear layers: the probe on the embedding, and the fusion."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import Ridge
from torch import nn

from artunmasked.arrays import Floats, Mask

_PROBE_PENALTY = 1.0
# How freely each part of the embedding is used. The first two tell the subject, which says more of a source than of
# how it was made. The fifth varies so little that int8's rounding would move the score.
_PART_SHARES = (0.4, 0.4, 1, 1, 0.1, 1)
_FUSION_PENALTY = 1e-3
# In log-odds for one deviation. The fit sees unseen sources only, where SPAI adds nothing; on familiar ones it helps.
_LEAST_SLOPE = 0.15


@torch.no_grad()
def fit_probe(probe: nn.Linear, embeddings: Floats, generated: Mask, weights: Floats) -> None:
    """Move the probe towards 1 for generated images and -1 for human ones, no further than these samples justify.

    Least squares leaves fewer unfamiliar human images with extreme scores than the log loss does.
    """
    inputs = embeddings.reshape(len(embeddings), -1)
    start = probe(probe.weight.new_tensor(inputs))[:, 0].cpu().numpy()
    # One scale for a whole part: stretching its quietest values would stretch their rounding too.
    spread = np.sqrt(np.square(_deviation(inputs, weights)).reshape(embeddings.shape[1:]).mean(axis=1))
    scale = np.repeat(spread / np.array(_PART_SHARES, np.float32), embeddings.shape[2])
    change = Ridge(_PROBE_PENALTY, copy_X=False).fit(inputs / scale, np.where(generated, 1, -1) - start, weights)
    probe.weight.add_(probe.weight.new_tensor(change.coef_ / scale))
    probe.bias.add_(float(change.intercept_))


@torch.no_grad()
def fit_fusion(fusion: nn.Linear, readings: Floats, generated: Mask, weights: Floats) -> None:
    """Fit a logistic regression. A reading that misleads on unseen sources is dropped, never reversed."""
    scale = _deviation(readings, weights)
    inputs = np.c_[readings / scale, np.ones(len(readings))]

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, slopes = inputs @ values, np.r_[values[:-1], 0]
        value = weights @ (np.logaddexp(0, logits) - generated * logits) + _FUSION_PENALTY * slopes @ slopes / 2
        return value, (weights * (expit(logits) - generated)) @ inputs + _FUSION_PENALTY * slopes

    telling = (weights * np.where(generated, 1, -1)) @ readings > 0
    bounds = [*((_LEAST_SLOPE * each, None) for each in telling), (None, None)]
    *slopes, offset = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    fusion.weight.copy_(torch.tensor(slopes / scale))
    fusion.bias.fill_(offset)


def _deviation(values: Floats, weights: Floats) -> Floats:
    return np.asarray(np.sqrt(weights @ np.square(values - weights @ values)) + 1e-4, np.float32)
