"""DINO as the embedder: a few vectors for a whole image, and one for each of its patches."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.vit import PLAIN, ViT, ViTShape

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
PARTS = 6


class Embedder(nn.Module):
    """Maps uint8 [batch, side, side, 3] to a [batch, PARTS, width] embedding and patch tokens, all of unit length.

    The embedding starts with the last block's class token and mean patch, which tell the subject. The other parts
    come from earlier blocks, which still tell one painting of that subject from another. `vit` replaces DINOv2's.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        shape: ViTShape,
        vit: nn.Module | None = None,
        *,
        epsilon: float = PLAIN.epsilon,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.vit = vit or ViT(shape)
        self.norm = nn.LayerNorm(shape.width, eps=epsilon)
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        layers = self.vit(images)
        early, middle, last = (
            functional.normalize(tokens, dim=-1)
            for tokens in (layers[len(layers) // 3 - 1], layers[len(layers) // 2 - 1], self.norm(layers[-1]))
        )
        means = [tokens[:, 1:].mean(dim=1) for tokens in (last, early, middle)]
        deviation = (middle[:, 1:] - means[2][:, None]).square().mean(dim=1).sqrt()
        embedding = torch.stack([last[:, 0], *means, middle[:, 0], deviation], dim=1)
        return functional.normalize(embedding, dim=-1), last[:, 1:]
