"""TagMatch scoring by the kernels of tagmatch.cu. The functions are those of tagmatch_cpu."""

from typing import Any

import cupy
import numpy as np

from artunmasked_sparse_ops.arrays import Doubles, Integers
from artunmasked_sparse_ops.devices import THREADS, launch
from artunmasked_sparse_ops.queries import Evidence, Queries
from artunmasked_sparse_ops.rule import Rule
from artunmasked_sparse_ops.signatures import ArtistMatrix


def _launch(name: str, blocks: int, matrix: ArtistMatrix, queries: Queries, rule: Rule, *rest: Any) -> None:
    columns = matrix.artists, matrix.frequencies, queries.starts, queries.rarity
    sets = queries.bounds, queries.frequencies, queries.floors
    terms = float(1 - rule.weight), float(rule.worst(matrix.artist_count)), int(rule.k), int(rule.min_shared)
    launch(cupy, "tagmatch.cu", name, blocks, *columns, *sets, *terms, *rest)


def score(matrix: ArtistMatrix, queries: Queries, rule: Rule) -> Doubles:
    sets, count = len(queries.bounds) - 1, matrix.artist_count
    scores: Doubles = cupy.empty((sets, count), np.float64)
    _launch("score_artists", sets * -(-count // THREADS), matrix, queries, rule, count, scores)
    return scores


def explain(matrix: ArtistMatrix, queries: Queries, rule: Rule, artists: Integers) -> Evidence:
    shape = (*artists.shape, rule.k)
    evidence = Evidence(cupy.empty(shape[:2], np.float64), cupy.empty(shape, np.int64), cupy.empty(shape, np.float32))
    chosen = cupy.ascontiguousarray(artists, np.int64)
    _launch("explain_artists", artists.size, matrix, queries, rule, chosen, shape[1], *evidence)
    return evidence


def rank(matrix: ArtistMatrix, queries: Queries, rule: Rule, top: int) -> tuple[Integers, Evidence]:
    scores = score(matrix, queries, rule)
    artists = cupy.empty((len(scores), top), np.int64)
    launch(cupy, "tagmatch.cu", "lowest_scores", len(scores), scores, matrix.artist_count, int(top), artists)
    return artists, explain(matrix, queries, rule, artists)
