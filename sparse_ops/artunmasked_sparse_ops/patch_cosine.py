"""Cosine reductions over pairs of patch grids. Tokens are unit length: [pairs, patches, width].

Either side may hold a single grid, to be compared with every one of the other's. CuPy arrays are reduced on their GPU.
"""

from typing import Any, NamedTuple

import numpy as np

from artunmasked_sparse_ops.arrays import Floats, blocks
from artunmasked_sparse_ops.devices import launch, library_for

_LOAD = 8  # the kernels read this many numbers at once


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
    pairs = _count_pairs(query, reference, weights)
    if query.shape[1] != reference.shape[1]:
        raise ValueError(f"aligned grids must have the same patches: {query.shape}, {reference.shape}")
    with library_for(query, reference, weights) as xp:
        if xp is not np:
            return _on_gpu(xp, "aligned_cosines", pairs, query, reference, weights)
    return _summarise(np.einsum("pnw,pnw->pn", query, reference, dtype=np.float32), weights)


def best_match_cosines(query: Floats, reference: Floats, weights: Floats) -> CosineSummary:
    """Compare each query patch with the reference patch most like it. The rest is as in `aligned_cosines`."""
    pairs = _count_pairs(query, reference, weights)
    if not reference.shape[1]:
        raise ValueError("the reference has no patch to match")
    with library_for(query, reference, weights) as xp:
        if xp is not np:
            return _on_gpu(xp, "best_match_cosines", pairs, query, reference, weights)
    cosines = np.empty((pairs, query.shape[1]), np.float32)
    for block in blocks(pairs, max(query.shape[1:]) * max(reference.shape[1:])):
        ours, theirs = (np.asarray(side if len(side) == 1 else side[block], np.float32) for side in (query, reference))
        cosines[block] = (ours @ theirs.swapaxes(-1, -2)).max(axis=-1)
    return _summarise(cosines, weights)


def soft_mutual_matches(query: Floats, reference: Floats, temperature: float) -> Floats:
    """Return how firmly each two patches choose each other, from 0 to 1: [pairs, query patches, reference patches].

    It is the geometric mean of the cosines' softmax in each direction, so a patch of sky that suits many counts
    for little.
    """
    with library_for(query, reference) as xp:
        query, reference = xp.asarray(query, np.float32), xp.asarray(reference, np.float32)
        odds: Floats = xp.exp((query @ reference.swapaxes(-1, -2) - 1) / np.float32(temperature))
        odds /= xp.sqrt(odds.sum(axis=2, keepdims=True)) * xp.sqrt(odds.sum(axis=1, keepdims=True))
        return odds


def _count_pairs(query: Floats, reference: Floats, weights: Floats) -> int:
    """Check the shapes, which a kernel takes on trust."""
    if query.ndim == reference.ndim == 3 and query.shape[2] == reference.shape[2]:
        pairs = len(reference) if len(query) == 1 else len(query)
        if len(reference) in (1, pairs) and weights.shape in ((1, query.shape[1]), (pairs, query.shape[1])):
            return pairs
    shapes = f"{query.shape}, {reference.shape} and {weights.shape}"
    raise ValueError(f"expected two of [pairs or 1, patches, width] and weights [pairs, patches], not {shapes}")


def _summarise(cosines: Floats, weights: Floats) -> CosineSummary:
    weights = np.asarray(weights, np.float32)
    kept, total = weights > 0, weights.sum(axis=1)
    some = total > 0
    return CosineSummary(
        minimum=np.where(some, cosines.min(axis=1, where=kept, initial=1), np.float32(0)),
        maximum=np.where(some, cosines.max(axis=1, where=kept, initial=-1), np.float32(0)),
        mean=(cosines * weights).sum(axis=1) / np.where(some, total, np.float32(1)),
        cosines=cosines,
    )


def _on_gpu(cupy: Any, kernel: str, pairs: int, query: Floats, reference: Floats, weights: Floats) -> CosineSummary:
    ours, theirs = _packed(cupy, query), _packed(cupy, reference)
    grids = [part for side in (ours, theirs) for part in (side, _stride(side), side.shape[1])]
    weights = cupy.ascontiguousarray(cupy.broadcast_to(cupy.asarray(weights), (pairs, query.shape[1])), np.float32)
    cosines, summary = cupy.empty(weights.shape, np.float32), cupy.empty((3, pairs), np.float32)
    launch(cupy, "patch_cosine.cu", kernel, pairs, *grids, ours.shape[2], weights, cosines, summary)
    return CosineSummary(summary[0], summary[1], summary[2], cosines)


def _stride(grids: Floats) -> int:
    return 0 if len(grids) == 1 else int(grids.shape[1] * grids.shape[2])


def _packed(cupy: Any, tokens: Any) -> Any:
    """Return the tokens as contiguous fp16, each on a 16-byte boundary. Those that already are so are not copied."""
    tokens = cupy.ascontiguousarray(cupy.asarray(tokens), np.float16)
    *grids, width = tokens.shape
    if width % _LOAD == 0 and tokens.data.ptr % (_LOAD * tokens.itemsize) == 0:
        return tokens
    padded = cupy.zeros((*grids, width + -width % _LOAD), np.float16)
    padded[:, :, :width] = tokens
    return padded
