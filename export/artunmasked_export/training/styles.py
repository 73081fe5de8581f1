"""Fit attribution: the style space and its concepts on some artists, and the weights of the evidence on others."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import scipy.linalg
import torch
from rich.console import Console
from rich.progress import track
from sklearn.cluster import KMeans

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.space import LearnedConcepts, StyleSpace
from artunmasked.attribution.styles import StyleEncoder, Styles
from artunmasked.calibration.attribution import fit_weights
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.matching.projections import unit
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_embedder
from artunmasked_sparse_ops import INDEX_TAGS, atomic_tags

Works = Mapping[str, Floats]  # each artist's [works, parts, width] embeddings

_LENGTH = 384
_CONCEPTS = 512
_SHRINKAGE = 1.5
_FEW_WORKS = 5  # an artist's mean counts half with this many
_HELD_OUT_FROM = 16  # works; every second artist who has as many is kept for the weights
_GALLERIES = 240


def embed_works(preset: Preset, folder: Path) -> dict[str, Floats]:
    """Run the embedder on each image in `folder/<artist>/`."""
    embedder, side = load_embedder(preset), preset.geometry.square
    works: dict[str, list[Floats]] = {}
    for path in track(sorted(folder.glob("*/*")), "Embedding", console=Console(stderr=True)):
        square = views.resize(views.overview(decode(path.read_bytes()).pixels), side, side)
        with torch.inference_mode():
            works.setdefault(path.parent.name, []).append(embedder(torch.tensor(square[None]))[0][0].numpy())
    return {artist: np.stack(embeddings) for artist, embeddings in works.items()}


def fit_attribution(preset: Preset, works: Works, seed: int, galleries: int = _GALLERIES) -> tuple[StyleSpace, Recipe]:
    """Return the space, and the preset's recipe with the weights and the threshold that suit it."""
    held_out = sorted(artist for artist in works if len(works[artist]) >= _HELD_OUT_FROM)[::2]
    space = _fit_space(preset.embedder_name, [works[artist] for artist in works if artist not in held_out], seed)
    artists = [_styles(space, works[artist]) for artist in held_out]
    weights, threshold = fit_weights(artists, preset.attribution, seed=seed, galleries=galleries)
    return space, msgspec.structs.replace(preset.attribution, weights=weights, in_gallery_from=threshold)


def save_space(space: StyleSpace, path: Path) -> None:
    """Write what `StyleSpace.from_bytes` reads."""
    arrays = {name: value.astype(np.float16) for name, value in vars(space).items() if name != "embedder"}
    np.savez(path, embedder=space.embedder, **arrays)


def _fit_space(embedder: str, artists: Sequence[Floats], seed: int) -> StyleSpace:
    """Find the axes along which artists differ most for how far one artist's works do, and cluster the works there."""
    embeddings = np.concatenate(artists)
    mean = embeddings.mean(axis=0)
    spread = np.sqrt(embeddings.var(axis=0).sum(axis=1, keepdims=True))  # each part counts alike
    groups = [((works - mean) / spread).reshape(len(works), -1) for works in artists]
    values = np.concatenate(groups)
    within = _scatter(np.concatenate([works - works.mean(axis=0) for works in groups]))
    between = _scatter(np.stack([works.mean(axis=0) * (1 + _FEW_WORKS / len(works)) ** -0.5 for works in groups]))
    width = len(within)
    within += _SHRINKAGE * np.trace(within) / width * np.eye(width, dtype=np.float32)
    # The works' own scatter is added because a few hundred artists do not span all the ways that others differ.
    _, axes = scipy.linalg.eigh(
        between + _scatter(values), within, subset_by_index=(max(0, width - _LENGTH), width - 1)
    )
    axes /= np.linalg.norm(axes, axis=0).mean()

    clusters = KMeans(min(_CONCEPTS, len(values) // 4), init="random", n_init=1, random_state=seed)
    members = clusters.fit_predict(unit(values @ axes))
    patch_axes = np.zeros((clusters.n_clusters, mean.shape[1]), np.float32)
    np.add.at(patch_axes, members, embeddings[:, 1] - mean[1])  # the second part is the mean patch
    axes /= np.broadcast_to(spread, mean.shape).reshape(-1, 1)
    return StyleSpace(embedder, mean.ravel(), axes, unit(clusters.cluster_centers_), unit(patch_axes))


def _scatter(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows), np.float32)


def _styles(space: StyleSpace, embeddings: Floats) -> Styles:
    """Fill in the fields that rank. The rest only explain, and would need the pictures."""
    source = LearnedConcepts(space)
    styles = np.zeros(len(embeddings), StyleEncoder("unused", space, source).record)
    styles["vector"] = [space.vector(embedding) for embedding in embeddings]
    scores = source.score([Seen(np.empty(0, np.uint8), embedding, embedding[:0]) for embedding in embeddings])
    styles["tags"] = atomic_tags(scores, np.zeros(len(source.concepts), np.int64), top=INDEX_TAGS)
    return styles
