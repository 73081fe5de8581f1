"""Compressed vectors: a small code to shortlist each by, and a byte an axis to score the shortlist."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artunmasked.arrays import Floats, Mask
from artunmasked.gallery.codes import Codes, rotate, standard_error
from artunmasked.gallery.entries import NO_ENTRIES, Entries, Ints, Scored, best

_STEPS_A_DEVIATION = 28  # so that a byte spans 4.5 standard deviations of a turned axis, either way
# A row is scored if its estimate is within this many standard errors of the worst result. That finds 98.6% of the
# rows that only just belong, and more of those above them.
_MARGIN = 2.2
_FIRST_SHARE = 1 / 80  # of a block: as a rule, enough to reach below the margin with one scan
_ROWS_A_PIECE = 1024
_WIDENING = 4
_WORTH_A_SCAN = 4  # with no more rows than this many shortlists hold, it is quicker to score them all
_PROBES_A_RESULT = 4  # scored first, to learn how near the worst result is at least


def _scale(dimensions: int) -> float:
    return _STEPS_A_DEVIATION * math.sqrt(dimensions)


def _rounded(turned: Floats) -> NDArray[np.int8]:
    return np.asarray(np.rint(turned * _scale(turned.shape[1])).clip(-127, 127), np.int8)


def _pieces(rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Split rows up: a process keeps the memory that large temporary arrays have used."""
    return [rows[start : start + _ROWS_A_PIECE] for start in range(0, len(rows), _ROWS_A_PIECE)]


@dataclass(frozen=True)
class Block:
    """Entries whose vectors are turned and rounded, their codes, and which have not been removed."""

    entries: Entries
    codes: Codes
    alive: Mask

    @classmethod
    def of(cls, new: Entries, *, after: "Block | None" = None) -> "Block":
        """Compress entries, on their own or as the continuation of another block."""
        rounded = np.concatenate([_rounded(rotate(piece)) for piece in _pieces(new.vectors)])
        dimensions = rounded.shape[1]
        after = after or cls(NO_ENTRIES, Codes.empty(dimensions), np.empty(0, bool))
        codes = after.codes.extended(piece / np.float32(_scale(dimensions)) for piece in _pieces(rounded))
        alive = np.concatenate([after.alive, np.ones(len(new), bool)])
        return cls(after.entries + replace(new, vectors=rounded), codes, alive)

    def split(self, apart: Sequence[int] | None, among: Sequence[int] | None) -> tuple[Mask, ...]:
        """Like `Entries.split`, leaving out what was removed."""
        return tuple(rows & self.alive for rows in self.entries.split(apart, among))

    def without(self, keys: Ints) -> "Block":
        """Mark rows as removed, and drop them once they are the greater part."""
        alive = self.alive & ~np.isin(self.entries.keys, keys)
        if alive.mean() >= 0.5:
            return replace(self, alive=alive)
        return Block(self.entries[alive], self.codes.without(~alive), alive[alive])


class _Shortlist:
    """A block's most promising rows for one query, best first."""

    def __init__(self, block: Block, query: Floats, allowed: Mask, count: int, *, exhaustive: bool) -> None:
        self._block, self._query, self._allowed, self._count = block, query, allowed, count
        first = max(2 * _PROBES_A_RESULT * count, int(_FIRST_SHARE * len(allowed)))
        self._draw(len(allowed) if exhaustive else first)

    def probe(self, count: int) -> tuple[Scored, Scored]:
        """Return the first rows' keys with their cosines, and with their estimates."""
        keys, cosines = self._scored(self._rows[:count])
        return (keys, cosines), (keys, self._estimates[:count])

    def down_to(self, floor: float) -> Scored:
        """Return the keys and cosines of the rows whose estimates reach a floor."""
        # Among many works that are alike, the codes cannot tell which are nearest, and all have to be scored.
        while not self._complete and self._estimates[-1] >= floor:
            self._draw(_WIDENING * len(self._rows))
        return self._scored(self._rows[self._estimates >= floor])

    def _draw(self, width: int) -> None:
        self._complete = np.count_nonzero(self._allowed) <= _WORTH_A_SCAN * width
        if self._complete:
            rows = np.flatnonzero(self._allowed)
            self._rows, self._estimates = best([(rows, self._cosines(rows))], self._count)
        else:
            self._rows, self._estimates = self._block.codes.scan(self._query, self._allowed, width)

    def _scored(self, rows: Ints) -> Scored:
        return self._block.entries.keys[rows], self._cosines(rows)

    def _cosines(self, rows: Ints) -> Floats:
        cosines: Floats = np.einsum("rd,d->r", self._block.entries.vectors.take(rows, axis=0), self._query)
        return cosines / _scale(len(self._query))


def nearest_in(
    blocks: Sequence[Block], allowed: Sequence[Mask], vector: Floats, count: int, *, exhaustive: bool
) -> Scored:
    """Return the keys and cosines of the nearest allowed rows, of which there must be some.

    `exhaustive` scores every row, and uses no codes.
    """
    query = rotate(vector[None])[0]
    shortlists = [
        _Shortlist(block, query, rows, count, exhaustive=exhaustive)
        for block, rows in zip(blocks, allowed, strict=True)
    ]
    probes = _PROBES_A_RESULT * count
    scored, estimated = zip(*(each.probe(probes) for each in shortlists), strict=True)
    # Works that are much alike share much of their error, and all their estimates may be too low.
    bar = np.concatenate([best(scored, count)[1], best(estimated, probes)[1]]).min()
    floor = bar - _MARGIN * standard_error(len(query))
    return best([each.down_to(floor) for each in shortlists], count)
