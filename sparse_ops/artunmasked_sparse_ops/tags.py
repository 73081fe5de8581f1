"""Atomic tags, and the codes of their compositions. A tag is the index of its concept."""

import numpy as np

from artunmasked_sparse_ops.arrays import NONE, Floats, Integers, blocks
from artunmasked_sparse_ops.devices import library_for

# From the paper, section 5.2.
Z_THRESHOLD = 1.5
INDEX_TAGS, QUERY_TAGS = 25, 15
LONGEST = 3

MAX_CONCEPTS = 1 << 15

# A composition's code is the sum of PLACE_VALUES[place, tag] over its tags, highest first: the combinatorial number
# system. Codes need no shared table, and lie so close together that they can index an array.
_numbers = np.arange(1, MAX_CONCEPTS + 1, dtype=np.int64)
PLACE_VALUES = np.stack([_numbers.cumsum().cumsum(), _numbers.cumsum(), _numbers])


def atomic_tags(
    scores: Floats, aspects: Integers, *, threshold: float = Z_THRESHOLD, top: int = INDEX_TAGS
) -> Integers:
    """Return each image's tags, strongest first and then NONE: [images, top].

    `scores` is [images, concepts], and `aspects` labels each concept with its aspect. A tag is a concept whose z-score
    among the image's scores in that aspect reaches `threshold`. An aspect whose scores are all equal gives none.
    """
    if scores.ndim != 2 or np.shape(aspects) != scores.shape[1:]:
        raise ValueError(f"expected scores [images, concepts] and aspects [concepts]: {scores.shape}, {len(aspects)}")
    if scores.shape[1] > MAX_CONCEPTS or top < 1:
        raise ValueError(f"expected at most {MAX_CONCEPTS} concepts and top >= 1: {scores.shape[1]}, {top}")
    _, aspect_of, sizes = np.unique(aspects, return_inverse=True, return_counts=True)
    by_aspect, firsts = np.argsort(aspect_of, kind="stable"), sizes.cumsum() - sizes
    tags = np.full((len(scores), top), NONE, np.int16)
    for block in blocks(*scores.shape):
        z = scores[block].astype(np.float64)
        if not np.isfinite(z).all():
            raise ValueError("concept scores must be finite")
        grouped = z[:, by_aspect]
        varied = np.maximum.reduceat(grouped, firsts, axis=1) > np.minimum.reduceat(grouped, firsts, axis=1)
        z -= (np.add.reduceat(grouped, firsts, axis=1) / sizes)[:, aspect_of]
        spreads = np.sqrt(np.add.reduceat(z[:, by_aspect] ** 2, firsts, axis=1) / sizes)
        z /= np.where(varied, spreads, np.nan)[:, aspect_of]
        order = np.argsort(-z, axis=1, kind="stable")[:, :top]
        tags[block, : order.shape[1]] = np.where(np.take_along_axis(z, order, axis=1) >= threshold, order, NONE)
    return tags


def tags_of(codes: Integers) -> Integers:
    """Return each composition's tags, highest first and then NONE: [..., LONGEST]. The code 0 has none."""
    with library_for(codes) as xp:
        tags = []
        for values in xp.asarray(PLACE_VALUES):
            tags.append(tag := xp.searchsorted(values, codes, side="right") - 1)
            codes = codes - values[tag] * (tag != NONE)
        stacked: Integers = xp.stack(tags, axis=-1)
        return stacked
