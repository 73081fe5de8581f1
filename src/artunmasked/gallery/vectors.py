"""Search by cosine: exact while there are few vectors, and through compressed blocks when there are more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.gallery.entries import NO_ENTRIES, Entries, Ints, best

if TYPE_CHECKING:
    # Otherwise imported on first use, so that a small gallery loads neither FAISS nor its OpenMP runtime.
    from artunmasked.gallery.blocks import Block

EXACT_UP_TO = 16_384  # at 256 dimensions, 17 MB and under 2 ms a search
_FILLS_A_BLOCK = 8  # a change copies a block, and a search pays a little for each


@dataclass(frozen=True)
class VectorIndex:
    """Unit vectors under keys. A change gives a new index that shares most of this one, so searches need no lock.

    New vectors are kept as they are. Whenever there are more than `exact_up_to` of those, they are compressed.
    """

    exact_up_to: int = EXACT_UP_TO
    plain: Entries = NO_ENTRIES
    blocks: tuple["Block", ...] = ()

    @cached_property
    def size(self) -> int:
        return len(self.plain) + sum(int(np.count_nonzero(block.alive)) for block in self.blocks)

    def extended(self, new: Entries) -> "VectorIndex":
        """Add entries whose keys are not in the index."""
        plain = self.plain + new
        if len(plain) <= self.exact_up_to:
            return replace(self, plain=plain)
        from artunmasked.gallery.blocks import Block

        if self.blocks and len(self.blocks[-1].entries) < _FILLS_A_BLOCK * self.exact_up_to:
            blocks = (*self.blocks[:-1], Block.of(plain, after=self.blocks[-1]))
        else:
            blocks = (*self.blocks, Block.of(plain))
        return replace(self, plain=NO_ENTRIES, blocks=blocks)

    def without(self, keys: Ints) -> "VectorIndex":
        """Remove those of the keys that are in the index."""
        if not len(keys):
            return self
        blocks = (block.without(keys) for block in self.blocks)
        plain = self.plain[~np.isin(self.plain.keys, keys)]
        return replace(self, plain=plain, blocks=tuple(block for block in blocks if block.entries))

    def nearest(
        self, vector: Floats, count: int, *, apart: Sequence[int] | None = None, among: Sequence[int] | None = None
    ) -> list[int]:
        """Return the keys of the nearest `count` outside the groups `apart`, and then of the nearest `count` in them.

        Given `among`, only those groups are searched.
        """
        cosines = self.plain.vectors @ vector if self.plain else np.empty(0, np.float32)
        keys: list[int] = []
        sides = [self.plain.split(apart, among), *(block.split(apart, among) for block in self.blocks)]
        for rows, *allowed in zip(*sides, strict=True):
            found = [(self.plain.keys[rows], cosines[rows])]
            if any(mask.any() for mask in allowed):
                from artunmasked.gallery.blocks import nearest_in

                found.append(nearest_in(self.blocks, allowed, vector, count, exhaustive=self.size <= self.exact_up_to))
            keys += best(found, count)[0].tolist()
        return keys
