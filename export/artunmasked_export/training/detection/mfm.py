"""Masked frequency modelling (Xie et al., 2023): the backbone learns the spectra of human work."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.spai import SpectralBackbone
from artunmasked_export.training.detection.chain import worn
from artunmasked_export.training.detection.run import Run, Schedule
from artunmasked_export.training.detection.samples import Sample


class FrequencyModelling(nn.Module):
    """Shows the backbone one band of a tile, and has a linear decoder restore the other."""

    def __init__(self, backbone: SpectralBackbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.shape = backbone.vit.shape
        self.decoder = nn.Sequential(
            nn.LayerNorm(self.shape.width), nn.Linear(self.shape.width, 3 * self.shape.patch**2)
        )
        for parameter in self.decoder[1].parameters():
            nn.init.zeros_(parameter)  # so that its first gradients do not wreck a pretrained backbone

    def forward(self, pixels: Tensor, keep_low: Tensor) -> Tensor:
        """Return the loss on uint8 tiles, of which those in `keep_low` lose their high band and the rest their low."""
        images = pixels.float().permute(0, 3, 1, 2) / 255
        low, high = self.backbone.split(images)
        shown = torch.where(keep_low[:, None, None, None], low, high)
        patches = self.decoder(self.backbone.vit(2 * shown - 1)[-1][:, 1:])
        restored = functional.pixel_shuffle(patches.mT.unflatten(2, (self.shape.grid, -1)), self.shape.patch)
        return masked_distance(restored, 2 * images - 1, keep_low, self.backbone.split.radius)


def masked_distance(restored: Tensor, images: Tensor, keep_low: Tensor, radius: int) -> Tensor:
    """Return the mean distance between Fourier coefficients, over the band that each image lost."""
    side = images.shape[-1]
    frequencies = torch.fft.fftfreq(side, 1 / side, device=images.device).round()
    low = frequencies[:, None] ** 2 + frequencies**2 < radius**2
    lost = low != keep_low[:, None, None]
    distances = torch.fft.fft2(restored - images, norm="ortho").abs().mean(dim=1)
    each: Tensor = (distances * lost).sum(dim=(1, 2)) / lost.sum(dim=(1, 2))
    return each.mean()


def pretrain(run: Run, schedule: Schedule, backbone: SpectralBackbone, samples: Sequence[Sample]) -> None:
    """Train the backbone in place, on the human samples."""
    human = [sample for sample in samples if not sample.generated]
    model = FrequencyModelling(backbone)

    def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        tiles = [rng.choice(human[index].tiles()) for index in rng.integers(len(human), size=schedule.batch)]
        pixels = run.tensor([worn(tile, rng) for tile in tiles])
        return pixels, run.tensor(rng.random(schedule.batch) < 0.5)

    run.optimise("mfm", schedule, [model], draw, lambda _, batch: model(*batch))
