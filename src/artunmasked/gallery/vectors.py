"""Exact search by cosine."""

from collections.abc import Collection

import numpy as np

from artunmasked.arrays import Floats

_FIRST_CAPACITY = 64


class ExactIndex:
    """Unit vectors under integer keys, in one dense matrix. The caller keeps threads apart."""

    def __init__(self) -> None:
        self._matrix: Floats = np.empty((0, 0), np.float32)  # [capacity, dimensions]
        self._keys: list[int] = []
        self._rows: dict[int, int] = {}

    def add(self, key: int, vector: Floats) -> None:
        """Add a vector under a key that is not in the index."""
        row = len(self._keys)
        if row == len(self._matrix):
            grown = np.empty((max(_FIRST_CAPACITY, 2 * row), len(vector)), np.float32)
            if row:
                grown[:row] = self._matrix
            self._matrix = grown
        self._matrix[row] = vector
        self._keys.append(key)
        self._rows[key] = row

    def remove(self, key: int) -> None:
        """Remove a vector, and fill its row with the last one."""
        row, last = self._rows.pop(key), self._keys.pop()
        if last != key:
            self._matrix[row] = self._matrix[len(self._keys)]
            self._keys[row], self._rows[last] = last, row

    def nearest(self, vector: Floats, k: int, *, apart: Collection[int] = ()) -> list[tuple[int, float]]:
        """Return (key, cosine), best first, for the best k of the keys in `apart` and the best k of the rest."""
        if not self._keys or k <= 0:
            return []
        cosines = self._matrix[: len(self._keys)] @ vector.astype(np.float32, copy=False)
        is_apart = np.zeros(len(cosines), bool)
        is_apart[[self._rows[key] for key in apart]] = True
        found: list[tuple[int, float]] = []
        for rows in (np.flatnonzero(is_apart), np.flatnonzero(~is_apart)):
            best = rows[np.argpartition(-cosines[rows], k)[:k]] if len(rows) > k else rows
            found += [(self._keys[row], float(cosines[row])) for row in best]
        return sorted(found, key=lambda pair: (-pair[1], pair[0]))
