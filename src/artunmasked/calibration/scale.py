"""Set the thresholds that are in an encoder's own units, from how it sees unrelated works and edits of one work."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from artunmasked.matching.encoder import View
from artunmasked.matching.layout import find_layouts
from artunmasked.policy import MatchingPolicy

FEWEST_TO_TIGHTEN = 10  # works
FEWEST_TO_LOOSEN = 50
COPY_EDIT = "recompress"  # leaves every patch where it was

# Each ratio is what the `compact` preset's tuned threshold is to the same statistic of its encoder, on paintings.
# Medians and deciles of random pairs depend neither on a gallery's size nor on a few duplicates in it.
_CHANCE = 2.85  # times the way from the median similarity to the top decile
_KEYPOINTS = 0.7  # likewise
_PROMISE = 3.75  # times the median support


def fit_scale(
    works: Sequence[View], edits: Mapping[str, Sequence[tuple[View, View]]], start: MatchingPolicy
) -> MatchingPolicy:
    """Return a policy for the encoder that saw `works`, in random order, and each edit's (result, source) pairs."""
    if len(works) < FEWEST_TO_TIGHTEN or not edits.get(COPY_EDIT):
        return start
    vectors = np.stack([work.vector for work in works])
    median, decile = np.quantile((vectors @ vectors.T)[np.triu_indices(len(works), 1)], [0.5, 0.9])
    unrelated = list(zip(works, [*works[1:], works[0]], strict=True))
    fitted = {
        "chance_similarity": median + _CHANCE * (decile - median),
        "keypoints_from": _KEYPOINTS * (decile - median),
        # Where works are much alike, the bar must still let each kind of edit through.
        "min_promise": max(0, min(_PROMISE * _support(unrelated), *map(_support, filter(None, edits.values())))),
        "copy_patches_from": (_patch_cosine(unrelated) + _patch_cosine(edits[COPY_EDIT])) / 2,
    }
    fitted = {name: round(min(1, float(value)), 5) for name, value in fitted.items()}
    if len(works) < FEWEST_TO_LOOSEN:
        fitted = {name: max(value, getattr(start, name)) for name, value in fitted.items()}
    return msgspec.structs.replace(start, **fitted)


def _support(pairs: Sequence[tuple[View, View]]) -> float:
    return float(np.median([find_layouts(one.tokens, other.tokens[None])[0].support for one, other in pairs]))


def _patch_cosine(pairs: Sequence[tuple[View, View]]) -> float:
    return float(np.median([(one.tokens * other.tokens).sum(axis=-1).mean() for one, other in pairs]))
