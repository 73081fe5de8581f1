"""Cosine reductions over pairs of patch grids. Tokens are unit length: [pairs, patches, width]."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class CosineSummary(NamedTuple):
    """One value for each pair."""

    minimum: Floats
    maximum: Floats
    mean: Floats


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
    )


def mutual_best_matches(query: Floats, reference: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return each query patch's most similar reference patch, or -1 where that one prefers another, and its cosine.

    `query` may hold a single grid, to be compared with every reference. Ties go to the lower index.
    """
    cosines = query @ reference.swapaxes(-1, -2)  # [pairs, query patches, reference patches]
    forward, backward = cosines.argmax(axis=2), cosines.argmax(axis=1)
    mutual = np.take_along_axis(backward, forward, axis=1) == np.arange(cosines.shape[1])
    return np.where(mutual, forward, -1), cosines.max(axis=2)
