"""The compositions of a batch of sets, looked up in the artist matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from artunmasked_sparse_ops.arrays import Doubles, Floats, Integers
from artunmasked_sparse_ops.rule import Rule
from artunmasked_sparse_ops.signatures import ArtistMatrix, Signature


class Queries(NamedTuple):
    """One place for each composition of each set. A last, blank place is what NONE picks."""

    bounds: Integers  # [sets + 1] where each set's places start
    codes: Integers
    frequencies: Floats
    rarity: Integers  # 0 if no artist has the composition
    starts: Integers  # where its column starts among the matrix's entries
    floors: Doubles


class Evidence(NamedTuple):
    """Some artists' scores, and the best k compositions that each shares with a set."""

    scores: Doubles  # [..., artists]
    places: Integers  # [..., artists, k] in the queries, or NONE
    frequencies: Floats  # [..., artists, k] the artist's


def look_up(xp: Any, matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule) -> Queries:
    bounds = xp.asarray(np.cumsum([0, *(len(each.codes) for each in sets)], dtype=np.int64))
    codes = xp.asarray(np.concatenate([*(each.codes for each in sets), [0]], dtype=np.int64))
    frequencies = xp.asarray(np.concatenate([*(each.frequencies for each in sets), [0]], dtype=np.float32))
    rarity, starts = xp.zeros(len(codes), np.int32), xp.zeros(len(codes), np.int64)
    if len(matrix.vocabulary):
        columns = xp.minimum(xp.searchsorted(matrix.vocabulary, codes), len(matrix.vocabulary) - 1)
        rarity, starts = matrix.rarity[columns] * (matrix.vocabulary[columns] == codes), matrix.starts[columns]
    return Queries(bounds, codes, frequencies, rarity, starts, rule.floors(xp.maximum(rarity, 1), matrix.artist_count))
