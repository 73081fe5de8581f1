"""DINOv2 as the embedder: one vector for a whole image, and one for each of its patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.vit import ViT, ViTShape

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Embedder(nn.Module):
    """Maps uint8 [batch, side, side, 3] to unit-length class and patch tokens."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: ViTShape) -> None:
        super().__init__()
        self.vit = ViT(shape)
        self.norm = nn.LayerNorm(shape.width, eps=1e-6)
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_STD), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        tokens = functional.normalize(self.norm(self.vit(images)[-1]), dim=-1)
        return tokens[:, 0], tokens[:, 1:]
