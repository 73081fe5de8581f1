"""DINOv3's transformer: rotary positions in place of a table, and register tokens."""

import math

import torch
from torch import Tensor, nn

from artunmasked_export.networks.vit import Block, Design, ViTShape


class RotaryViT(nn.Module):
    """Maps normalised images to the tokens after each block: the class token, then the patches."""

    cosines: Tensor
    sines: Tensor

    def __init__(self, shape: ViTShape, design: Design, *, registers: int, base: float) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, shape.width, shape.patch, stride=shape.patch)
        self.prefix = nn.Parameter(torch.zeros(1, 1 + registers, shape.width))  # the class token, then the registers
        self.blocks = nn.ModuleList(Block(shape.width, shape.heads, design) for _ in range(shape.depth))

        waves = shape.width // shape.heads // 4  # for each axis
        frequencies = 2 * math.pi * base ** -(torch.arange(waves) / waves)
        places = (2 * torch.arange(shape.grid) + 1) / shape.grid - 1
        angles = (torch.cartesian_prod(places, places)[..., None] * frequencies).flatten(1)
        angles = torch.cat([angles.new_zeros(1 + registers, 2 * waves), angles])  # the prefix has no place
        self.register_buffer("cosines", torch.cat([angles.cos(), angles.cos()], dim=1), persistent=False)
        self.register_buffer("sines", torch.cat([-angles.sin(), angles.sin()], dim=1), persistent=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        patches = self.patches(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.prefix.expand(patches.shape[0], -1, -1), patches], dim=1)
        layers = []
        for block in self.blocks:
            tokens = block(tokens, self._turn)
            layers.append(torch.cat([tokens[:, :1], tokens[:, self.prefix.shape[1] :]], dim=1))
        return layers

    def _turn(self, values: Tensor) -> Tensor:
        first, second = values.chunk(2, dim=-1)
        return values * self.cosines + torch.cat([second, first], dim=-1) * self.sines
