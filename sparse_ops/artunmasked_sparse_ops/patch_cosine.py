"""Cosine reductions over pairs of patch grids. Tokens are unit length: [pairs, patches, width]."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class CosineSummary(NamedTuple):
    """One value for each pair, and the cosines that they sum up."""

    minimum: Floats
    maximum: Floats
    mean: Floats
    cosines: Floats  # [pairs, patches], those of weight 0 included


def aligned_cosines(query: Floats, reference: Floats, weights: Floats) -> CosineSummary:
    """Compare patches in the same position. `weights` is [pairs, patches]; a patch of weight 0 is left out.

    A pair with no patch left scores 0 throughout.
    """
    cosines = np.einsum("pnw,pnw->pn", query, reference, dtype=np.float32)
    kept, total = weights > 0, weights.sum(axis=1)
    some = total > 0
    return CosineSummary(
        minimum=np.where(some, cosines.min(axis=1, where=kept, initial=1), np.float32(0)),
        maximum=np.where(some, cosines.max(axis=1, where=kept, initial=-1), np.float32(0)),
        mean=(cosines * weights).sum(axis=1) / np.where(some, total, np.float32(1)),
        cosines=cosines,
    )


def soft_mutual_matches(query: Floats, reference: Floats, temperature: float) -> Floats:
    """Return how firmly each two patches choose each other, from 0 to 1: [pairs, query patches, reference patches].

    It is the geometric mean of the cosines' softmax in each direction, so a patch of sky that suits many counts
    for little. Either side may hold a single grid, to be compared with every one of the other's.
    """
    odds = np.exp((query @ reference.swapaxes(-1, -2) - 1) / np.float32(temperature))
    odds /= np.sqrt(odds.sum(axis=2, keepdims=True)) * np.sqrt(odds.sum(axis=1, keepdims=True))
    return np.asarray(odds, np.float32)
