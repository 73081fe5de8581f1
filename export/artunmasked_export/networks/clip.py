"""CLIP's two towers. Only that for images is exported: texts are embedded once, as a bundle is built."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.vit import Block, Design, ViTShape


class ImageTower(nn.Module):
    """Maps uint8 [batch, side, side, 3] to unit [batch, length] embeddings."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, shape: ViTShape, design: Design, *, length: int, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, shape.width, shape.patch, stride=shape.patch, bias=False)
        self.class_token = nn.Parameter(torch.zeros(shape.width))
        self.positions = nn.Parameter(torch.zeros(1 + shape.grid**2, shape.width))
        self.first_norm = nn.LayerNorm(shape.width, eps=design.epsilon)
        self.blocks = nn.Sequential(*(Block(shape.width, shape.heads, design) for _ in range(shape.depth)))
        self.last_norm = nn.LayerNorm(shape.width, eps=design.epsilon)
        self.projection = nn.Parameter(torch.zeros(shape.width, length))
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        patches = self.patches(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(patches.shape[0], 1, -1), patches], dim=1) + self.positions
        pooled = self.blocks(self.first_norm(tokens))[:, 0]
        return functional.normalize(self.last_norm(pooled) @ self.projection, dim=-1)


class TextTower(nn.Module):
    """Maps [batch, count] token numbers, each row a whole text with no padding, to unit [batch, length] embeddings."""

    def __init__(
        self, design: Design, *, words: int, context: int, width: int, depth: int, heads: int, length: int
    ) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.zeros(words, width))
        self.positions = nn.Parameter(torch.zeros(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads, replace(design, causal=True)) for _ in range(depth)))
        self.last_norm = nn.LayerNorm(width, eps=design.epsilon)
        self.projection = nn.Parameter(torch.zeros(width, length))

    def forward(self, numbers: Tensor) -> Tensor:
        pooled = self.blocks(self.words[numbers] + self.positions[: numbers.shape[1]])[:, -1]
        return functional.normalize(self.last_norm(pooled) @ self.projection, dim=-1)
