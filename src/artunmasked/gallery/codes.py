"""Small codes that estimate cosines, scanned with FAISS. All that is particular to FAISS is here.

Whitened vectors spread evenly in every direction, which leaves inverted lists and graphs little to go by, so every
code is scanned. After a random rotation any unit vector looks like Gaussian noise. One codebook therefore suits
every gallery, whichever works come first, and the error of its estimates is known.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import faiss
import numpy as np

from artunmasked.arrays import Floats, Mask
from artunmasked.gallery.entries import Scored

_BITS = 4  # what FAISS scans quickly
_AXES_A_CODE = 3  # with two the scan takes half as long again, and four need far longer shortlists
_TRAINING_POINTS = 16_384


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep OpenMP from starting threads that spin on the networks' cores. The setting is the calling thread's own."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


@cache
def _rotation(dimensions: int) -> Any:
    return faiss.HadamardRotation(dimensions, 0)


@_one_thread()
def rotate(vectors: Floats) -> Floats:
    """Turn [rows, dimensions] vectors, keeping their cosines. Everything else here takes turned vectors."""
    turned = _rotation(vectors.shape[1]).apply(vectors)
    return np.pad(turned, [(0, 0), (0, -turned.shape[1] % _AXES_A_CODE)])


@cache
@_one_thread()
def _codebook() -> tuple[Floats, float]:
    """Return centroids for standard Gaussian axes, and the share of the variance that they keep."""
    noise = np.random.default_rng(0).standard_normal((_TRAINING_POINTS, _AXES_A_CODE), np.float32)
    clusters = faiss.Kmeans(_AXES_A_CODE, 2**_BITS, niter=50, seed=0, max_points_per_centroid=_TRAINING_POINTS)
    lost = clusters.train(noise) / noise.size
    return np.asarray(clusters.centroids), float(1 - lost)


def standard_error(dimensions: int) -> float:
    """Return the standard deviation of an estimate around the true cosine."""
    _, kept = _codebook()
    return math.sqrt((1 - kept) / kept / dimensions)


class Codes:
    """A code for each row. It never changes, so threads may share it."""

    def __init__(self, index: Any) -> None:
        self._index = index

    @classmethod
    def empty(cls, dimensions: int) -> "Codes":
        centroids, _ = _codebook()
        parts = dimensions // _AXES_A_CODE
        index = faiss.IndexPQFastScan(dimensions, parts, _BITS, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(np.tile(centroids.ravel() / math.sqrt(dimensions), parts), index.pq.centroids)
        index.is_trained = True
        return cls(index)

    @_one_thread()
    def extended(self, pieces: Iterable[Floats]) -> "Codes":
        index = faiss.clone_index(self._index)
        for vectors in pieces:
            index.add(vectors)
        return Codes(index)

    @_one_thread()
    def without(self, rows: Mask) -> "Codes":
        index = faiss.clone_index(self._index)
        index.remove_ids(_selector(rows))
        return Codes(index)

    @_one_thread()
    def scan(self, vector: Floats, allowed: Mask, count: int) -> Scored:
        """Return the `count` allowed rows with the highest estimated cosines, and those estimates, highest first."""
        only = faiss.SearchParameters()
        if not allowed.all():
            only.sel = _selector(allowed)
        scores, rows = self._index.search(vector[None], count, params=only)
        # A centroid is shorter than the points that it stands for, which shrinks every score alike.
        _, kept = _codebook()
        found = rows[0] >= 0
        return rows[0][found], scores[0][found] / kept


def _selector(rows: Mask) -> Any:
    # FAISS's type stubs leave out this form, which keeps the array alive.
    return faiss.IDSelectorBitmap(np.packbits(rows, bitorder="little"))  # type: ignore[call-arg, arg-type]
