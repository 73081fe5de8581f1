"""Search by cosine on a GPU, where reading every vector is quick enough to stay exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from artunmasked.arrays import Floats
from artunmasked.gallery.entries import Entries, Ints, best

_ROWS_A_PART = 2**18  # a change copies a part, and a search pays a little for each


@dataclass(frozen=True)
class _Part:
    keys: Ints
    groups: Any  # on the GPU, as the vectors are
    vectors: Any


@dataclass(frozen=True)
class GpuIndex:
    """Answers as `VectorIndex` does, and like it never changes."""

    parts: tuple[_Part, ...] = ()

    @property
    def size(self) -> int:
        return sum(len(part.keys) for part in self.parts)

    def extended(self, new: Entries) -> "GpuIndex":
        if not new:
            return self
        added = _Part(new.keys, cupy.asarray(new.groups), cupy.asarray(new.vectors, np.float32))
        if not self.parts or len(self.parts[-1].keys) >= _ROWS_A_PART:
            return GpuIndex((*self.parts, added))
        *full, last = self.parts
        groups, vectors = cupy.concatenate([last.groups, added.groups]), cupy.concatenate([last.vectors, added.vectors])
        return GpuIndex((*full, _Part(np.concatenate([last.keys, added.keys]), groups, vectors)))

    def without(self, keys: Ints) -> "GpuIndex":
        if not len(keys):
            return self
        parts = []
        for part in self.parts:
            kept = np.flatnonzero(~np.isin(part.keys, keys))
            if len(kept) == len(part.keys):
                parts.append(part)
            elif len(kept):
                rows = cupy.asarray(kept)
                parts.append(_Part(part.keys[kept], part.groups[rows], part.vectors[rows]))
        return GpuIndex(tuple(parts))

    def nearest(
        self, vector: Floats, count: int, *, apart: Sequence[int] | None = None, among: Sequence[int] | None = None
    ) -> list[int]:
        if among is not None and not among:
            return []
        query, found = cupy.asarray(vector, np.float32), []
        for part in self.parts:
            cosines = part.vectors @ query
            if among is not None:
                cosines[~cupy.isin(part.groups, cupy.asarray(among, np.int64))] = -np.inf
            sides = [cosines]
            if apart is not None:
                inside = cupy.isin(part.groups, cupy.asarray(apart, np.int64))
                sides = [cupy.where(inside, -np.inf, cosines), cupy.where(inside, cosines, -np.inf)]
            found.append([_highest(part.keys, side, count) for side in sides])
        return [key for side in zip(*found, strict=True) for key in best(side, count)[0].tolist()]


def _highest(keys: Ints, cosines: Any, count: int) -> tuple[Ints, Floats]:
    top = cupy.argsort(-cosines)[:count]
    rows, scores = cupy.asnumpy(top), cupy.asnumpy(cosines[top])
    allowed = scores > -np.inf
    return keys[rows[allowed]], scores[allowed]
