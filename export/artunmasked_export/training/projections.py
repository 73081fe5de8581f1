"""Fit the projections that matching applies to the embedder's outputs, on works and random variations of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from torch.nn import functional

from artunmasked.arrays import Floats, Transform
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.matching.geometry import cell_centres, move
from artunmasked.matching.projections import Projections
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_embedder
from artunmasked_export.training.variations import vary

_VARIATIONS = 2
_VECTOR_LENGTH = 256
_TOKEN_LENGTH = 64
_SHRINKAGE = 0.1
_STEPS, _PAIRS_A_STEP, _LEARNING_RATE, _TEMPERATURE = 1500, 16, 6e-3, 0.1


@dataclass(frozen=True)
class Embedded:
    """The embedder's outputs. The second axis holds a work, and then its variations."""

    embeddings: Floats  # [works, views, parts, width]
    patches: NDArray[np.float16]  # [works, views, patches, width]
    to_source: Transform  # [works, views, 3, 3]


def embed_variations(preset: Preset, images: Sequence[Path], seed: int) -> Embedded:
    """Run the embedder on each image and on its variations."""
    embedder, rng, side = load_embedder(preset), np.random.default_rng(seed), preset.geometry.square
    rows = []
    for path in track(images, "Embedding", console=Console(stderr=True)):
        work = views.overview(decode(path.read_bytes()).pixels)
        pictures, to_source = zip((work, np.eye(3)), *(vary(work, rng) for _ in range(_VARIATIONS)), strict=True)
        with torch.inference_mode():
            embeddings, patches = embedder(torch.tensor(np.stack([views.resize(one, side, side) for one in pictures])))
        rows.append((embeddings.numpy(), patches.half().numpy(), np.stack(to_source)))
    return Embedded(*map(np.stack, zip(*rows, strict=True)))


def fit_projections(embedded: Embedded, seed: int, steps: int = _STEPS) -> Projections:
    """Keep what tells works apart, and drop what their variations change."""
    mean = embedded.embeddings.mean(axis=(0, 1))
    spread = np.sqrt(embedded.embeddings.var(axis=(0, 1)).sum(axis=1, keepdims=True))  # each part counts alike
    values = ((embedded.embeddings - mean) / spread).reshape(*embedded.embeddings.shape[:2], -1)
    axes = _telling_axes(values, values[:, 1:] - values[:, :1], _VECTOR_LENGTH)
    patch_means = embedded.patches.mean(axis=(0, 1), dtype=np.float32)
    return Projections(
        vector_mean=mean.ravel(),
        vector_axes=_scaled(axes / np.broadcast_to(spread, mean.shape).reshape(-1, 1)),
        patch_means=patch_means,
        patch_axes=_patch_axes(embedded, patch_means, np.random.default_rng(seed), steps),
    )


def save_projections(projections: Projections, path: Path) -> None:
    """Write what `Projections.from_bytes` reads."""
    np.savez(path, **{name: array.astype(np.float16) for name, array in vars(projections).items()})


def _telling_axes(values: Floats, changes: Floats, length: int) -> Floats:
    """Return the axes along which centred values spread most, for how far the changes move them."""
    total, noise = (flat.T @ flat / len(flat) for flat in (one.reshape(-1, one.shape[-1]) for one in (values, changes)))
    width = len(noise)
    noise += _SHRINKAGE * np.trace(noise) / width * np.eye(width, dtype=np.float32)
    ratios, axes = scipy.linalg.eigh(total, noise, subset_by_index=(max(0, width - length), width - 1))
    # Half-way to whitening: the strongest axes are genre and medium, which many works share.
    return _scaled((axes / np.maximum(ratios, 1e-3) ** 0.25)[:, ::-1])


def _scaled(axes: Floats) -> Floats:
    return np.asarray(axes / np.linalg.norm(axes, axis=0).mean(), np.float32)


def _patch_axes(embedded: Embedded, means: Floats, rng: np.random.Generator, steps: int) -> Floats:
    """Train a linear map under which a variation's patches pick out their sources among the work's patches."""
    works, views_of_each, patches, _ = embedded.patches.shape
    grid = round(patches**0.5)
    centres = cell_centres(grid)

    def draw(count: int) -> tuple[Floats, Floats]:
        """Return the [2, count, patches, width] tokens of variations and works, and how far their patches overlap."""
        work, view = rng.integers(works, size=count), rng.integers(1, views_of_each, size=count)
        tokens = np.stack([embedded.patches[work, view], embedded.patches[work, 0]]) - means
        landed = np.stack([move(centres, transform) for transform in embedded.to_source[work, view]])
        across, down = (np.maximum(0, 1 - grid * np.abs(landed[..., axis, None] - centres[:, axis])) for axis in (0, 1))
        return tokens - tokens.mean(axis=2, keepdims=True), across * down

    tokens, overlap = draw(min(works, 400))
    changes = overlap.sum(axis=2, keepdims=True) * tokens[0] - overlap @ tokens[1]
    axes = torch.tensor(_telling_axes(tokens[1], changes, _TOKEN_LENGTH), requires_grad=True)
    optimiser = torch.optim.Adam([axes], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in track(range(steps), "Training", console=Console(stderr=True)):
        pairs, wanted = map(torch.from_numpy, draw(_PAIRS_A_STEP))
        varied, source = functional.normalize(pairs @ axes, dim=-1)
        logits = varied @ source.mT / _TEMPERATURE
        optimiser.zero_grad()
        (-(wanted * (logits.log_softmax(1) + logits.log_softmax(2))).sum() / wanted.sum()).backward()
        optimiser.step()
        schedule.step()
    return _scaled(axes.detach().numpy())
