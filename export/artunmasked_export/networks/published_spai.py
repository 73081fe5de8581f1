"""SPAI exactly as its authors built it (Karageorgiou et al., 2025), so that their checkpoint can be loaded."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.embedder import IMAGENET_MEAN, IMAGENET_STD
from artunmasked_export.networks.vit import ViT, ViTShape

_MASKED = -1e4  # far below any attention score, and finite in half precision
_SUREST = 15.0  # log-odds whose probability fp32 still holds below 1, which is how a policy says "never"


class MaskedSplit(nn.Module):
    """Keeps the Fourier coefficients under a mask, in matrix products over the few frequencies that it reaches.

    The authors' disc is half a bin off centre, so a wave's cosine and sine mix, as they do not in `FrequencySplit`.
    """

    waves: Tensor
    mask: Tensor

    def __init__(self, mask: Tensor) -> None:
        """`mask` is [side, side], with frequency zero at the middle."""
        super().__init__()
        side = len(mask)
        reached = (mask.any(dim=0) | mask.any(dim=1)).nonzero()[:, 0]
        angles = 2 * math.pi / side * torch.outer(reached - side // 2, torch.arange(side)).double()
        self.register_buffer("waves", (torch.cat([angles.cos(), angles.sin()]) / side**0.5).float(), persistent=False)
        self.register_buffer("mask", mask[reached][:, reached].float(), persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the high view of [..., side, side] images, all in [0, 1]."""
        by_cosine, by_sine = (self.waves @ images @ self.waves.T).chunk(2, dim=-2)
        (cc, cs), (sc, ss) = by_cosine.chunk(2, dim=-1), by_sine.chunk(2, dim=-1)
        even, odd = self.mask * (cc - ss), self.mask * (cs + sc)
        kept = torch.cat([torch.cat([even, odd], dim=-1), torch.cat([odd, -even], dim=-1)], dim=-2)
        low = self.waves.T @ kept @ self.waves
        return low.clamp(0, 1), (images - low).clamp(0, 1)


class Projector(nn.Module):
    """Two layers and a norm. One for tokens starts with a norm too, and has no second GELU."""

    def __init__(self, inputs: int, width: int, *, for_tokens: bool) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(inputs) if for_tokens else nn.Identity()
        self.fc1, self.fc2 = nn.Linear(inputs, width), nn.Linear(width, width)
        self.last = nn.Identity() if for_tokens else nn.GELU()
        self.norm2 = nn.LayerNorm(width)

    def forward(self, values: Tensor) -> Tensor:
        projected: Tensor = self.norm2(self.last(self.fc2(functional.gelu(self.fc1(self.norm1(values))))))
        return projected


def _moments(values: Tensor, dim: int) -> list[Tensor]:
    """Return the mean and the sample's deviation."""
    mean = values.mean(dim, keepdim=True)
    return [mean.squeeze(dim), ((values - mean).square().sum(dim) / (values.shape[dim] - 1)).sqrt()]


class PublishedTileEncoder(nn.Module):
    """Maps uint8 tiles to their spectral reconstruction similarities, followed by their spectral context vector."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: ViTShape, mask: Tensor, width: int) -> None:
        super().__init__()
        self.split = MaskedSplit(mask)
        self.vit = ViT(shape)
        self.projectors = nn.ModuleList(Projector(shape.width, width, for_tokens=True) for _ in range(shape.depth))
        self.block_context = Projector(2 * width, width, for_tokens=False)
        self.block_scores = nn.Parameter(torch.zeros(1, shape.depth, width))
        self.context = Projector(width, width, for_tokens=False)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD)[:, None, None], persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.float().permute(0, 3, 1, 2) / 255
        views = torch.stack([images, *self.split(images)], dim=1).flatten(0, 1)
        layers = self.vit((views - self.mean) / self.std)
        projected = torch.stack([each(tokens[:, 1:]) for each, tokens in zip(self.projectors, layers, strict=True)], 1)
        projected = projected.reshape(-1, 3, *projected.shape[1:])  # [batch, views, blocks, patches, width]

        original, low, high = functional.normalize(projected, dim=-1).unbind(1)
        pairs = (original, low), (original, high), (low, high)
        similarities = [moment for one, other in pairs for moment in _moments((one * other).sum(-1), dim=2)]
        by_block = self.block_context(torch.cat(_moments(projected[:, 0], dim=2), dim=-1))
        context = self.context((by_block * self.block_scores.softmax(dim=1)).sum(dim=1))
        return torch.cat([*similarities, context], dim=-1)


class PublishedAggregator(nn.Module):
    """One learned query attends over an image's tiles, and a classifier turns the answer into log-odds."""

    def __init__(self, *, features: int, heads: int, head_width: int, hidden: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(heads, head_width))
        self.keys_and_values = nn.Linear(features, 2 * heads * head_width, bias=False)
        self.merge = nn.Linear(heads * head_width, features, bias=False)
        self.norm = nn.LayerNorm(features)
        self.fc1, self.fc2, self.fc3 = nn.Linear(features, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 1)

    def forward(self, features: Tensor, mask: Tensor, embedding: Tensor) -> Tensor:
        """`features` is [batch, tiles, features]; `mask` is 1 for a tile that is present and 0 for padding."""
        keys, values = self.keys_and_values(features).unflatten(-1, (2, *self.query.shape)).unbind(2)
        scores = (keys * self.query).sum(-1) * self.query.shape[1] ** -0.5 + _MASKED * (1 - mask[..., None])
        pooled = self.norm(self.merge((scores.softmax(dim=1)[..., None] * values).sum(dim=1).flatten(1)))
        logit: Tensor = self.fc3(self.fc2(self.fc1(pooled).relu()).relu())
        # Every bundle's aggregator is given the embedding. Left unread, a runtime could drop the input.
        return logit.clamp(-_SUREST, _SUREST) + 0 * embedding[:, 0, :1]
