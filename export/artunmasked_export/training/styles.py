"""Fit attribution: the style space and its concepts on some artists, and the weights of the evidence on others."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import scipy.linalg
import scipy.optimize
import torch
from rich.console import Console
from rich.progress import track
from sklearn.cluster import KMeans

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.profiles import artist_profile, set_profile
from artunmasked.attribution.ranking import Comparison, Ranker, probabilities
from artunmasked.attribution.recipe import Recipe, Weights
from artunmasked.attribution.space import LearnedConcepts, StyleSpace
from artunmasked.attribution.styles import StyleEncoder, Styles
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.matching.projections import unit
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_embedder
from artunmasked_sparse_ops import INDEX_TAGS, atomic_tags

Works = Mapping[str, Floats]  # each artist's [works, parts, width] embeddings
Trial = tuple[Comparison, int | None]  # a set against a gallery, and the number of its artist if they are there

FALSE_ATTRIBUTIONS = 0.05  # of the sets by nobody in the gallery
_LENGTH = 384
_CONCEPTS = 512
_SHRINKAGE = 1.5
_FEW_WORKS = 5  # an artist's mean counts half with this many
_HELD_OUT_FROM = 16  # works; every second artist who has as many is kept for the weights
_GALLERY_SIZES, _SET_SIZES, _MOST_WORKS = (2, 6, 20, 60), (1, 2, 5, 10, 30), (2, 10, 100, 100)
_GALLERIES, _SETS_A_GALLERY = 160, 6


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
    trials = list(_trials(artists, preset.attribution, galleries, np.random.default_rng(seed)))
    weights = _fit_weights(trials)
    strangers = [probabilities(each.log_odds(weights)).sum() for each, artist in trials if artist is None]
    threshold = round(float(np.quantile(strangers, 1 - FALSE_ATTRIBUTIONS)), 3)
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


def _trials(artists: Sequence[Styles], recipe: Recipe, galleries: int, rng: np.random.Generator) -> Iterator[Trial]:
    """Draw galleries and sets of many sizes. Half of the sets are by an artist in the gallery."""
    for _ in range(galleries):
        size = min(rng.choice(_GALLERY_SIZES), len(artists) // 2)
        drawn = [rng.permutation(artists[number]) for number in rng.permutation(len(artists))]
        kept = [min(max(_SET_SIZES), len(works) * 5 // 8) for works in drawn]
        enrolled = [works[start:][: rng.choice(_MOST_WORKS)] for works, start in zip(drawn[:size], kept, strict=False)]
        ranker = Ranker([artist_profile(works, recipe) for works in enrolled], recipe.rule)
        for number in (*rng.integers(size, size=_SETS_A_GALLERY), *rng.integers(size, len(drawn), _SETS_A_GALLERY)):
            images = set_profile(drawn[number][: min(kept[number], rng.choice(_SET_SIZES))], recipe)
            yield ranker.compare(images), int(number) if number < size else None


def _fit_weights(trials: Sequence[Trial]) -> Weights:
    def weights(values: Sequence[float]) -> Weights:
        return Weights(**dict(zip(Weights.__struct_fields__, values, strict=True)))

    def loss(values: Sequence[float]) -> float:
        tried, total = weights(values), 0.0
        for comparison, artist in trials:
            log_odds = comparison.log_odds(tried)
            total += np.logaddexp.reduce(log_odds, initial=0) - (0 if artist is None else log_odds[artist])
        return total / len(trials)

    bounds = [(0, 100), (0, 100), (-100, 0), (0.1, 100), (-100, 100)]
    fitted = scipy.optimize.minimize(loss, [18, 0, -15, 10, 0], bounds=bounds, tol=1e-5)
    return weights(fitted.x.round(2).tolist())
