"""Vectors with what a search needs to know of them."""

import mmap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artunmasked.arrays import Floats, Mask

Ints = NDArray[np.int64]
Scored = tuple[Ints, Floats]  # keys or rows, and their cosines


@dataclass(frozen=True)
class Entries:
    """Rows of a key, a group (the artist, as a number) and a vector."""

    keys: Ints
    groups: Ints
    vectors: NDArray[Any]  # [rows, dimensions]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Mask) -> "Entries":
        return Entries(self.keys[rows], self.groups[rows], self.vectors[rows])

    def __add__(self, more: "Entries") -> "Entries":
        if not self or not more:
            return self or more
        pairs = (self.keys, more.keys), (self.groups, more.groups), (self.vectors, more.vectors)
        return Entries(*(_joined(*pair) for pair in pairs))

    def split(self, apart: Sequence[int] | None, among: Sequence[int] | None) -> tuple[Mask, ...]:
        """Return the rows outside the groups `apart` and those in them, or without any, all rows as one side.

        Given `among`, only the rows of those groups count.
        """
        rows = np.ones(len(self), bool) if among is None else self._within(among)
        if apart is None:
            return (rows,)
        inside = self._within(apart)
        return rows & ~inside, rows & inside

    def _within(self, groups: Sequence[int]) -> Mask:
        # For a few groups this kind only compares, where the default may build a table.
        return np.isin(self.groups, np.array(groups, np.int64), kind="sort")


NO_ENTRIES = Entries(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.float32))


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    # In pages of its own, which go back to the system. Each size of a growing array would leave a hole in the heap.
    pages = np.frombuffer(mmap.mmap(-1, first.nbytes + second.nbytes, access=mmap.ACCESS_COPY), first.dtype)
    return np.concatenate([first, second], out=pages.reshape(-1, *first.shape[1:]))


def best(parts: Iterable[Scored], count: int) -> Scored:
    """Return the `count` highest scores of all the parts, highest first."""
    labels, scores = map(np.concatenate, zip(*parts, strict=True))
    top = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    top = top[np.argsort(-scores[top])]
    return labels[top], scores[top]
