"""Fit the whitening that matching applies to the embedder's outputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from artunmasked.arrays import Floats
from artunmasked.intake.prepare import prepare
from artunmasked.matching.projections import Projections, pooled
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_embedder

_VECTOR_LENGTH = 256
_TOKEN_LENGTH = 128


def fit_projections(preset: Preset, images: Sequence[Path]) -> Projections:
    """Fit on a varied set of works: a thousand or more."""
    embedder = load_embedder(preset)
    outputs = []
    for path in track(images, "Embedding", console=Console(stderr=True)):
        with torch.inference_mode():
            outputs.append(embedder(torch.tensor(prepare(path.read_bytes(), preset.geometry).square[None])))
    embeddings, patches = (torch.cat(part).numpy() for part in zip(*outputs, strict=True))
    vectors, patch_means = pooled(embeddings, patches), patches.mean(axis=0)
    return Projections(
        vector_mean=vectors.mean(axis=0),
        vector_axes=_whitening(vectors - vectors.mean(axis=0), _VECTOR_LENGTH),
        patch_means=patch_means,
        patch_axes=_whitening((patches - patch_means).reshape(-1, patches.shape[-1]), _TOKEN_LENGTH),
    )


def save_projections(projections: Projections, path: Path) -> None:
    """Write what `Projections.from_bytes` reads."""
    np.savez(path, **{name: array.astype(np.float16) for name, array in vars(projections).items()})


def _whitening(centred: Floats, length: int) -> Floats:
    """Return the principal axes, strongest first, each scaled to unit variance."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.asarray((axes[:, -length:] / np.sqrt(variances[-length:]))[:, ::-1], np.float32)
