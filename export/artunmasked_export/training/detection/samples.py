"""Decode and embed each training image once, and keep what the detector reads of it on disk."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

from artunmasked.arrays import Floats, Pixels
from artunmasked.bundle import Geometry, short_hash
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked_client import ImageError, Upload
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.presets import Preset
from artunmasked_export.training.detection.chain import repost
from artunmasked_export.training.detection.errors import TrainingError
from artunmasked_export.training.detection.run import Run, side_by_side, whole


@dataclass(frozen=True, kw_only=True)
class Example:
    """A labelled image. A source, such as a generator or an artist, is only ever held out whole."""

    upload: Upload
    generated: bool
    source: str


@dataclass(frozen=True, kw_only=True)
class Sample:
    """An example's views. They are read from its file as they are needed, so memory does not grow with the set."""

    generated: bool
    source: str
    file: Path

    def embedding(self) -> Floats:
        """Return the embedding of the reposted image."""
        return self._read("embedding").astype(np.float32)

    def tiles(self) -> Pixels:
        """Return the tiles that screening would cut from the reposted image."""
        return self._read("tiles")

    def _read(self, name: str) -> Pixels:
        with safe_open(self.file, "numpy") as stored:
            return np.asarray(stored.get_tensor(name))


def extract_all(
    run: Run, preset: Preset, embedder: Embedder, examples: Sequence[Example], skip: Callable[[Example, str], None]
) -> list[Sample]:
    """Return a sample for each different file that can be used, and tell `skip` of the others."""
    folder = run.folder / f"samples-{short_hash([preset.embedder_name, preset.geometry, run.seed])}"
    folder.mkdir(parents=True, exist_ok=True)
    embedder.to(run.device)

    def attempt(example: Example) -> Sample | str:
        try:
            return _extract(example, embedder, preset.geometry, folder, run.seed)
        except ImageError as error:
            return str(error)

    found: dict[Path, tuple[Example, Sample]] = {}
    with run.progress("Reading images", len(examples)) as advance, side_by_side() as pool:
        for example, sample in zip(examples, pool.map(attempt, examples), strict=True):
            advance(1)
            if isinstance(sample, str):
                skip(example, sample)
                continue
            first, _ = found.setdefault(sample.file, (example, sample))
            if first.generated != example.generated:
                raise TrainingError(f"{example.upload.name} is given as both human and generated ({first.upload.name})")
            if first is not example:
                skip(example, f"it repeats {first.upload.name}")
    return [sample for _, sample in found.values()]


def _extract(example: Example, embedder: Embedder, geometry: Geometry, folder: Path, seed: int) -> Sample:
    data = example.upload.read()
    digest = hashlib.sha256(data).hexdigest()
    file = folder / f"{digest}.safetensors"
    if not file.exists():
        pixels = decode(data).pixels
        if min(pixels.shape[:2]) < geometry.tile:
            raise ImageError("too_small", f"a side is under {geometry.tile} px")
        rng = np.random.default_rng([seed, int(digest[:16], 16)])
        reposted = decode(repost(pixels, rng, least_side=geometry.tile)).pixels
        square = views.resize(views.overview(reposted), geometry.square, geometry.square)
        with torch.inference_mode():
            embedding, _ = embedder(torch.tensor(square[None], device=embedder.mean.device))
        tiles = views.tiles(reposted, geometry.tile, geometry.max_tiles)
        with whole(file) as partial:
            save_file({"embedding": embedding[0].cpu().numpy(), "tiles": tiles}, partial)
    return Sample(generated=example.generated, source=example.source, file=file)
