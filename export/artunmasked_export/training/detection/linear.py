"""The detector's two linear layers: the probe on the embedding, and the fusion."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import nn

from artunmasked.arrays import Floats, Mask

_PROBE_PENALTY = 0.1
_FUSION_PENALTY = 1e-3


def fit_probe(probe: nn.Linear, embeddings: Floats, generated: Mask, weights: Floats) -> None:
    """Move the probe from where it stands, no further than these samples justify."""
    _fit(probe, embeddings.reshape(len(embeddings), -1), generated, weights, _PROBE_PENALTY, least=None)


def fit_fusion(fusion: nn.Linear, readings: Floats, generated: Mask, weights: Floats) -> None:
    """Fit the fusion anew. A reading that misleads on unseen sources is dropped, never reversed."""
    for parameter in fusion.parameters():
        nn.init.zeros_(parameter)
    _fit(fusion, readings, generated, weights, _FUSION_PENALTY, least=0)


@torch.no_grad()
def _fit(
    layer: nn.Linear, inputs: Floats, generated: Mask, weights: Floats, penalty: float, least: float | None
) -> None:
    """Add to a layer the change that minimises the weighted log loss, with a penalty on its standardised size."""
    start = layer(torch.tensor(inputs, device=layer.weight.device))[:, 0].cpu().numpy()
    mean = weights @ inputs
    scale = np.sqrt(weights @ np.square(inputs - mean)) + 1e-4
    standard = (inputs - mean) / scale

    def loss(change: Floats) -> tuple[float, Floats]:
        slopes = change[1:].astype(np.float32)
        logits = start + change[0] + standard @ slopes
        errors = (weights * (expit(logits) - generated)).astype(np.float32)
        value = weights @ (np.logaddexp(0, logits, dtype=float) - generated * logits) + penalty * slopes @ slopes / 2
        return value, np.r_[errors.sum(), errors @ standard + penalty * slopes].astype(float)

    bounds = [(None, None)] + [(least, None)] * len(mean)
    change = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    layer.weight.add_(layer.weight.new_tensor(change[1:] / scale))
    layer.bias.add_(change[0] - change[1:] / scale @ mean)
