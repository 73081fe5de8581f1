"""SPAI's tile encoder as published, on ViT-Base and on ViT-Tiny, with RANDOM weights: for timing and nothing else."""

import importlib.metadata
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import nn

from artunmasked.arrays import Tensors
from artunmasked.bench.models import Subject
from artunmasked.bundle import Bundle, NetworkSpec, TensorSpec, short_hash
from artunmasked.cache import cache_folder
from artunmasked.runtime.network import TILE_ENCODER, Network
from artunmasked_export.checkpoints.hub import file_hash
from artunmasked_export.graphs import export_graph
from artunmasked_export.networks.published_spai import PublishedTileEncoder
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.quantise import quantise
from artunmasked_export.staging import staged
from artunmasked_export.writing import console

_DISC_RADIUS = 16
_FILES = {"fp32": "fp32.onnx", "int8": "int8.onnx"}


@dataclass(frozen=True)
class Yardstick:
    """`head` is the width of the projector above each block."""

    backbone: str
    shape: ViTShape
    head: int

    @property
    def label(self) -> str:
        return f"SPAI {self.backbone}, head {self.head}"

    def module(self) -> nn.Module:
        torch.manual_seed(0)
        bins = torch.arange(self.shape.image) - self.shape.image // 2
        return PublishedTileEncoder(self.shape, bins[:, None] ** 2 + bins**2 < _DISC_RADIUS**2, self.head).eval()

    def eager(self) -> Network:
        module = self.module()

        def run(batch: Tensors) -> Tensors:
            with torch.inference_mode():
                return {"features": module(torch.from_numpy(batch["pixels"])).numpy()}

        return run

    def subject(self, beside: Bundle) -> Subject:
        """Export it into the cache, once, as the only network of a bundle: every engine then loads it as ours."""
        name = short_hash([repr(self), importlib.metadata.version("artunmasked"), str(torch.__version__)])
        folder, tile = cache_folder() / "yardsticks" / name, (self.shape.image, self.shape.image, 3)
        if not folder.exists():
            self._export(folder, tile)
        network = NetworkSpec(inputs={"pixels": TensorSpec(dtype="uint8", shape=tile)}, outputs={}, files=_FILES)
        hashes = {file: file_hash(folder / file) for file in _FILES.values()}
        manifest = msgspec.structs.replace(beside.manifest, networks={TILE_ENCODER: network}, sha256=hashes)
        return Subject(label=self.label, bundle=Bundle(folder, manifest), network=TILE_ENCODER, eager=self.eager)

    def _export(self, folder: Path, tile: tuple[int, ...]) -> None:
        console.print(f"Exporting {self.label} to {folder}", highlight=False, markup=False)
        with staged(folder, "yardstick") as staging:
            pixels = np.random.default_rng(0).integers(256, size=(2, *tile), dtype=np.uint8)
            export_graph(self.module(), {"pixels": torch.tensor(pixels)}, ["features"], staging / _FILES["fp32"])
            quantise(staging / _FILES["fp32"], staging / _FILES["int8"], pixels)


_BASE = ViTShape(image=224, patch=16, width=768, depth=12, heads=12)
_TINY = ViTShape(image=224, patch=16, width=192, depth=12, heads=3)
# The paper does not say whether its Tiny kept Base's head, which is then most of the arithmetic. So both are here.
YARDSTICKS = Yardstick("ViT-Base", _BASE, 1024), Yardstick("ViT-Tiny", _TINY, 1024), Yardstick("ViT-Tiny", _TINY, 256)
