"""The plain vision transformer that DINOv2 and SPAI's backbone are, and the block that every transformer shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True, kw_only=True)
class ViTShape:
    """The size of a transformer and of the square images that it reads."""

    image: int
    patch: int
    width: int
    depth: int
    heads: int

    @property
    def grid(self) -> int:
        """Patches along one side of the image."""
        return self.image // self.patch


Activation = Literal["gelu", "quick_gelu", "swiglu"]


@dataclass(frozen=True, kw_only=True)
class Design:
    """Where one publisher's blocks differ from another's."""

    hidden: int | None = None  # of the MLP; by default four times the width
    activation: Activation = "gelu"
    epsilon: float = 1e-6
    causal: bool = False


PLAIN = Design()


class Block(nn.Module):
    """Pre-norm attention, then a pre-norm MLP."""

    def __init__(self, width: int, heads: int, design: Design = PLAIN) -> None:
        super().__init__()
        self.heads, self.design = heads, design
        hidden = design.hidden or 4 * width
        self.norm1 = nn.LayerNorm(width, eps=design.epsilon)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, eps=design.epsilon)
        self.fc1 = nn.Linear(width, 2 * hidden if design.activation == "swiglu" else hidden)
        self.fc2 = nn.Linear(hidden, width)

    def forward(self, tokens: Tensor, turn: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """`turn` gives queries and keys their rotary positions."""
        _, count, width = tokens.shape
        packed = self.qkv(self.norm1(tokens)).reshape(-1, count, 3, self.heads, width // self.heads)
        query, key, value = packed.permute(2, 0, 3, 1, 4).unbind()  # [batch, heads, count, head width]
        if turn is not None:
            query, key = turn(query), turn(key)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=self.design.causal)
        tokens = tokens + self.proj(attended.transpose(1, 2).reshape(-1, count, width))
        mixed: Tensor = tokens + self.fc2(self._activate(self.fc1(self.norm2(tokens))))
        return mixed

    def _activate(self, values: Tensor) -> Tensor:
        if self.design.activation == "swiglu":
            gate, gated = values.chunk(2, dim=-1)
            return gate * gate.sigmoid() * gated
        return (
            values * (1.702 * values).sigmoid() if self.design.activation == "quick_gelu" else functional.gelu(values)
        )


class ViT(nn.Module):
    """Maps normalised images to the tokens after each block, the class token first."""

    def __init__(self, shape: ViTShape) -> None:
        super().__init__()
        self.shape = shape
        self.patches = nn.Conv2d(3, shape.width, shape.patch, stride=shape.patch)
        self.class_token = nn.Parameter(torch.zeros(1, 1, shape.width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, shape.grid**2, shape.width))
        self.blocks = nn.ModuleList(Block(shape.width, shape.heads) for _ in range(shape.depth))

    def forward(self, images: Tensor, kept: Tensor | None = None) -> list[Tensor]:
        """Read all patches, or only those whose indices are in `kept`."""
        patches = self.patches(images).flatten(2).transpose(1, 2) + self.positions
        if kept is not None:
            patches = patches.index_select(1, kept)
        tokens = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches], dim=1)
        layers = []
        for block in self.blocks:
            tokens = block(tokens)
            layers.append(tokens)  # [batch, 1 + patches, width]
        return layers
