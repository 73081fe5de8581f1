"""SPAI (Karageorgiou et al., 2025): the parts that encode a tile, and the attention over an image's tiles."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked_export.networks.frequency import FrequencySplit
from artunmasked_export.networks.vit import ViT, ViTShape

VIEWS = 3  # original, low, high
_DISC_RADIUS = 16
_MASKED = -1e4  # far below any attention score, and finite in half precision


@dataclass(frozen=True, kw_only=True)
class SpaiShape:
    """The backbone, and the widths of the parts above it."""

    backbone: ViTShape
    patch_step: int  # the backbone reads one patch in this many
    projection: int
    context: int
    heads: int

    @property
    def features(self) -> int:
        """The length of a tile's vector: six similarity statistics a block, then the context vector."""
        return 6 * self.backbone.depth + self.context


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))


def _mean_and_deviation(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    mean = values.mean(dim, keepdim=True)
    # The floor keeps the gradient finite on a flat tile.
    return mean.squeeze(dim), ((values - mean).square().mean(dim) + 1e-6).sqrt()


class SpectralBackbone(nn.Module):
    """Maps uint8 tiles to each block's patch tokens in the three views: a list of [batch, views, patches, width]."""

    kept: Tensor

    def __init__(self, shape: SpaiShape) -> None:
        super().__init__()
        self.split = FrequencySplit(shape.backbone.image, _DISC_RADIUS)
        self.vit = ViT(shape.backbone)
        # The head reads only means and deviations over patches, which evenly spaced diagonals estimate well.
        cells = torch.arange(shape.backbone.grid)
        diagonals = (cells[:, None] + cells).flatten() % shape.patch_step == 0
        self.register_buffer("kept", diagonals.nonzero()[:, 0], persistent=False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        images = pixels.float().permute(0, 3, 1, 2) / 255
        views = torch.stack([images, *self.split(images)], dim=1).flatten(0, 1)
        layers = self.vit(2 * views - 1, self.kept)  # the range that the backbone was pretrained on
        return [tokens[:, 1:].reshape(-1, VIEWS, tokens.shape[1] - 1, tokens.shape[2]) for tokens in layers]


class SpectralFeatures(nn.Module):
    """Maps the backbone's tokens to a tile's reconstruction similarities and its spectral context vector."""

    def __init__(self, shape: SpaiShape) -> None:
        super().__init__()
        width, depth = shape.backbone.width, shape.backbone.depth
        self.projectors = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), _mlp(width, shape.projection, shape.projection), nn.LayerNorm(shape.projection)
            )
            for _ in range(depth)
        )
        # These statistics differ little between tiles. Left as they are, training can settle on a constant answer.
        self.standardise = nn.BatchNorm1d(depth * (6 + 2 * shape.projection), affine=False)
        self.block_context = _mlp(2 * shape.projection, shape.context, shape.context)
        self.block_scores = nn.Parameter(torch.zeros(depth, shape.context))
        self.context = _mlp(shape.context, shape.context, shape.context)

    def forward(self, layers: list[Tensor]) -> Tensor:
        measures: list[Tensor] = []
        for projector, tokens in zip(self.projectors, layers, strict=True):
            projected = projector(tokens)
            original, low, high = functional.normalize(projected, dim=-1).unbind(1)
            cosines = torch.stack([(a * b).sum(-1) for a, b in ((original, low), (original, high), (low, high))], 1)
            measures += [*_mean_and_deviation(cosines, dim=2), *_mean_and_deviation(projected[:, 0], dim=1)]
        blocks = self.standardise(torch.cat(measures, dim=-1)).unflatten(-1, (len(self.projectors), -1))
        similarities, by_block = blocks[..., :6].flatten(1), self.block_context(blocks[..., 6:])
        context = self.context((by_block * self.block_scores.softmax(dim=0)).sum(dim=1))
        return torch.cat([similarities, context], dim=-1)


class ContextAttention(nn.Module):
    """One learned query attends over an image's tiles; a classifier turns the answer into a logit."""

    def __init__(self, shape: SpaiShape) -> None:
        super().__init__()
        self.query = nn.Parameter(0.02 * torch.randn(shape.heads, shape.context // shape.heads))
        self.keys = nn.Linear(shape.features, shape.context, bias=False)
        self.values = nn.Linear(shape.features, shape.context, bias=False)
        self.merge = nn.Sequential(nn.Linear(shape.context, shape.features), nn.LayerNorm(shape.features))
        self.classifier = _mlp(shape.features, shape.features, 1)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """`features` is [batch, tiles, features]; `mask` is 1 for a tile that is present and 0 for padding."""
        keys = self.keys(features).unflatten(-1, self.query.shape)  # [batch, tiles, heads, head width]
        values = self.values(features).unflatten(-1, self.query.shape)
        scores = (keys * self.query).sum(-1) * self.query.shape[1] ** -0.5 + _MASKED * (1 - mask[..., None])
        pooled = (scores.softmax(dim=1)[..., None] * values).sum(dim=1).flatten(1)
        logit: Tensor = self.classifier(self.merge(pooled))
        return logit
