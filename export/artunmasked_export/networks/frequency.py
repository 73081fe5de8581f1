"""SPAI's split of an image into its low and its high frequencies."""

import math

import torch
from torch import Tensor, nn


class FrequencySplit(nn.Module):
    """Separates the Fourier coefficients inside a centred disc from the rest.

    Few frequencies survive the disc, so projecting onto their cosines and sines takes four small matrix
    products. That equals masking an FFT, and needs no FFT operator from the runtime.
    """

    basis: Tensor
    disc: Tensor

    def __init__(self, side: int, radius: int) -> None:
        super().__init__()
        self.radius = radius
        frequencies = torch.arange(1 - radius, radius, dtype=torch.float64)
        angles = 2 * math.pi / side * torch.outer(frequencies, torch.arange(side, dtype=torch.float64))
        waves = torch.where(frequencies[:, None] < 0, angles.sin(), angles.cos())
        self.register_buffer("basis", (waves / waves.norm(dim=1, keepdim=True)).float(), persistent=False)
        inside = frequencies[:, None] ** 2 + frequencies[None, :] ** 2 < radius**2
        self.register_buffer("disc", inside.float(), persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the high view of [..., side, side] images, all in [0, 1]."""
        coefficients = self.basis @ images @ self.basis.T
        low = self.basis.T @ (coefficients * self.disc) @ self.basis
        return low.clamp(0, 1), (images - low).clamp(0, 1)
