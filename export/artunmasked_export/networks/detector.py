"""The detector's two readings of an image and their fusion, as two graphs: one for a tile, one for the image."""

import torch
from torch import Tensor, nn

from artunmasked_export.networks.embedder import PARTS
from artunmasked_export.networks.spai import ContextAttention, SpaiShape, SpectralBackbone, SpectralFeatures

READINGS = ("spai", "embedding")


class TileEncoder(nn.Module):
    """Maps uint8 tiles to SPAI's features."""

    def __init__(self, backbone: SpectralBackbone, shape: SpaiShape) -> None:
        super().__init__()
        self.backbone = backbone
        self.spectral = SpectralFeatures(shape)

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.spectral(self.backbone(pixels))
        return features


class Aggregator(nn.Module):
    """Returns the calibrated log-odds that an image was generated, and the `READINGS` that it is a sum of."""

    def __init__(self, shape: SpaiShape, embedding_width: int) -> None:
        super().__init__()
        self.attention = ContextAttention(shape)
        self.probe = nn.Linear(PARTS * embedding_width, 1)
        self.fusion = nn.Linear(len(READINGS), 1)
        for parameter in self.probe.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, mask: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """`features` is [batch, tiles, features]; `mask` is 1 for a tile that is present and 0 for padding."""
        readings = torch.cat([self.attention(features, mask), self.probe(embedding.flatten(1))], dim=1)
        return self.fusion(readings), readings


class DetectorNetworks(nn.Module):
    """Both graphs."""

    def __init__(self, backbone: SpectralBackbone, shape: SpaiShape, embedding_width: int) -> None:
        super().__init__()
        self.tile_encoder = TileEncoder(backbone, shape)
        self.aggregator = Aggregator(shape, embedding_width)
