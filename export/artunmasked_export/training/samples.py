"""Run the frozen networks over training images once, and keep their outputs on disk."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors.torch import load_file, save_file
from torch import Tensor

from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_backbone, load_embedder
from artunmasked_export.training.degrade import degrade

TILES = 2
_PATCHES = 48  # of a tile's, at random: it bounds the cache and the cost of an epoch


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One image, as the detector's head sees it."""

    source: str
    generated: bool
    tokens: Tensor  # float16 [1 to TILES, blocks, views, patches, width]
    embedding: Tensor


def extract_samples(preset: Preset, human: Path, generated: Path, cache: Path) -> list[Sample]:
    """Return a sample for each image in `human/<source>/` and `generated/<source>/`. An interrupted run resumes."""
    embedder, backbone = load_embedder(preset), load_backbone(preset)
    geometry = preset.geometry
    cache.mkdir(parents=True, exist_ok=True)

    def sample(job: tuple[Path, bool]) -> Sample:
        path, is_generated = job
        data = path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        cached = cache / f"{digest}.safetensors"
        if not cached.exists():
            rng = np.random.default_rng(int(digest[:16], 16))
            pixels = degrade(decode(data).pixels, rng, least_side=geometry.tile)
            square = views.resize(views.overview(pixels), geometry.square, geometry.square)
            with torch.inference_mode():
                embedding, _ = embedder(torch.tensor(square[None]))
                tokens = torch.stack(backbone(torch.tensor(views.tiles(pixels, geometry.tile, TILES))), dim=1)
            kept = torch.tensor(rng.permutation(tokens.shape[3])[:_PATCHES])
            partial = cached.with_suffix(".partial")
            save_file({"tokens": tokens[:, :, :, kept].half(), "embedding": embedding[0, 0].clone()}, partial)
            partial.replace(cached)
        return Sample(source=path.parent.name, generated=is_generated, **load_file(cached))

    jobs: Sequence[tuple[Path, bool]] = [
        (path, folder is generated) for folder in (human, generated) for path in sorted(folder.glob("*/*"))
    ]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # an image to a core keeps the cores busy through decoding too
    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(track(pool.map(sample, jobs), "Extracting", total=len(jobs), console=Console(stderr=True)))
    finally:
        torch.set_num_threads(threads)
