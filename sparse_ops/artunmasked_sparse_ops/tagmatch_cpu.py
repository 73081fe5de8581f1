"""TagMatch scoring in numpy. Only the columns of a set's own compositions are read."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artunmasked_sparse_ops.arrays import NONE, Doubles, Integers
from artunmasked_sparse_ops.queries import Evidence, Queries
from artunmasked_sparse_ops.rule import Rule
from artunmasked_sparse_ops.signatures import ArtistMatrix

# These two change the speed of finding the top artists, never the result.
_GUESSES_A_PLACE = 3
_GUESSING_SHARE = 0.2

_ROUNDING = 1e-9


class _Overlap:
    """Every entry of the matrix that one set shares, in columns from the rarest to the commonest."""

    def __init__(self, matrix: ArtistMatrix, queries: Queries, span: slice, rule: Rule) -> None:
        self._matrix, self._queries, self._rule = matrix, queries, rule
        self._worst = rule.worst(matrix.artist_count)
        places = span.start + np.flatnonzero(queries.rarity[span])
        self._places = places[np.argsort(queries.rarity[places], kind="stable")]
        self._lengths, starts = queries.rarity[self._places], queries.starts[self._places]
        self._ends = self._lengths.cumsum()
        self._shifts = starts + self._lengths - self._ends  # from an index here to one in the matrix
        self._columns = list(map(slice, starts.tolist(), (starts + self._lengths).tolist()))
        self._artists = np.concatenate([np.empty(0, np.intp), *(matrix.artists[each] for each in self._columns)])

    def evidence(self, artists: Integers) -> Evidence:
        """Score the given artists, among whom may be NONE and repeats."""
        rule, queries = self._rule, self._queries
        distinct, rows = np.unique(artists, return_inverse=True)
        wanted = np.zeros(self._matrix.artist_count + 1, bool)
        wanted[distinct] = True
        hits = np.flatnonzero(wanted.take(self._artists))
        columns = np.repeat(np.arange(len(self._ends)), np.diff(np.searchsorted(hits, self._ends), prepend=0))
        places, theirs = self._places[columns], self._matrix.frequencies[hits + self._shifts[columns]]
        deviations = np.abs(theirs - queries.frequencies[places].astype(np.float64))
        scores = queries.floors[places] + (1 - rule.weight) * deviations

        owners = (wanted.cumsum() - wanted)[self._artists[hits]] + int(wanted[NONE])  # as indices of `distinct`
        order = np.lexsort((scores, owners.astype(np.min_scalar_type(len(distinct)))))  # narrow keys sort by radix
        shared = np.bincount(owners, minlength=len(distinct))
        firsts, ranks = (shared.cumsum() - shared)[rows, None], np.arange(rule.k)
        best = np.append(order, NONE)[np.where(ranks < shared[rows, None], firsts + ranks, NONE)]
        means = np.append(scores, self._worst)[best].cumsum(axis=1)[:, -1] / rule.k  # in the kernel's order
        return Evidence(
            np.where(shared[rows] >= rule.min_shared, means, np.inf),
            np.append(places, NONE)[best],
            np.append(theirs, np.float32(0))[best],
        )

    def contenders(self, top: int) -> Integers:
        """Return, in order, a few artists among whom the best `top` are sure to be."""
        count, rule, queries = self._matrix.artist_count, self._rule, self._queries
        if count <= (guesses := _GUESSES_A_PLACE * top):
            return np.arange(count)
        # Those who share the most rare compositions set a score to beat.
        rare = np.bincount(self._artists[: int(_GUESSING_SHARE * len(self._artists))], minlength=count)
        guessed = self.evidence(np.argpartition(-rare, guesses)[:guesses])
        last = np.argsort(guessed.scores)[top - 1]
        if np.isinf(to_beat := guessed.scores[last]):
            return np.flatnonzero(np.bincount(self._artists, minlength=count) >= rule.min_shared)

        # For any level, the mean of an artist's best k is at least that level less a kth of all that their scores
        # fall below it. That needs no sorting, and no column whose floor is above the level.
        level = self._worst
        if (place := guessed.places[last, -1]) != NONE:
            deviation = abs(float(guessed.frequencies[last, -1]) - float(queries.frequencies[place]))
            level = queries.floors[place] + (1 - rule.weight) * deviation
        used = np.searchsorted(queries.floors[self._places], level)
        places, lengths = self._places[:used], self._lengths[:used]
        theirs = np.concatenate([np.empty(0), *(self._matrix.frequencies[each] for each in self._columns[:used])])
        deviations = np.abs(theirs - np.repeat(queries.frequencies[places], lengths))
        below = np.repeat(level - queries.floors[places], lengths) - (1 - rule.weight) * deviations
        bounds = level - np.bincount(self._artists[: len(below)], below.clip(min=0), count) / rule.k
        return np.flatnonzero(bounds <= to_beat + _ROUNDING * self._worst)


def _overlaps(matrix: ArtistMatrix, queries: Queries, rule: Rule) -> Iterator[_Overlap]:
    return (_Overlap(matrix, queries, slice(*span), rule) for span in itertools.pairwise(queries.bounds))


def _blank(shape: tuple[int, ...], rule: Rule) -> Evidence:
    return Evidence(np.full(shape, np.inf), np.full((*shape, rule.k), NONE), np.zeros((*shape, rule.k), np.float32))


def score(matrix: ArtistMatrix, queries: Queries, rule: Rule) -> Doubles:
    scores, everyone = np.empty((len(queries.bounds) - 1, matrix.artist_count)), np.arange(matrix.artist_count)
    for row, overlap in enumerate(_overlaps(matrix, queries, rule)):
        scores[row] = overlap.evidence(everyone).scores
    return scores


def explain(matrix: ArtistMatrix, queries: Queries, rule: Rule, artists: Integers) -> Evidence:
    evidence = _blank(artists.shape, rule)
    for row, overlap in enumerate(_overlaps(matrix, queries, rule)):
        _fill(evidence, row, overlap.evidence(artists[row]), np.arange(artists.shape[1]))
    return evidence


def rank(matrix: ArtistMatrix, queries: Queries, rule: Rule, top: int) -> tuple[Integers, Evidence]:
    artists = np.full((len(queries.bounds) - 1, top), NONE)
    evidence = _blank(artists.shape, rule)
    for row, overlap in enumerate(_overlaps(matrix, queries, rule)):
        found = overlap.evidence(contenders := overlap.contenders(top))
        order = np.argsort(found.scores, kind="stable")[: min(top, np.isfinite(found.scores).sum())]
        _fill((artists, *evidence), row, (contenders, *found), order)
    return artists, evidence


def _fill(wholes: Sequence[NDArray[Any]], row: int, parts: Sequence[NDArray[Any]], order: Integers) -> None:
    for whole, part in zip(wholes, parts, strict=True):
        whole[row, : len(order)] = part[order]
