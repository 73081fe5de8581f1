"""TagMatch: score sets of images against every artist, and say which tags decided."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from artunmasked_sparse_ops import tagmatch_cpu
from artunmasked_sparse_ops.arrays import NONE, Doubles, Floats, Integers, blocks
from artunmasked_sparse_ops.devices import library_for
from artunmasked_sparse_ops.queries import Evidence, Queries, look_up
from artunmasked_sparse_ops.rule import Rule
from artunmasked_sparse_ops.signatures import ArtistMatrix, Signature
from artunmasked_sparse_ops.tags import tags_of


class Ranking(NamedTuple):
    """Artists for each set, with the tags that scored, best first. Unused places hold NONE, infinity or 0."""

    artists: Integers  # [sets, artists]
    scores: Doubles  # [sets, artists]
    tags: Integers  # [sets, artists, k, 3]: a single tag or a pair ends in NONE
    rarity: Integers  # [sets, artists, k]: how many artists have the composition
    set_frequencies: Floats  # [sets, artists, k]
    artist_frequencies: Floats  # [sets, artists, k]


def score_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule) -> Doubles:
    """Return [sets, artists] scores. Lower is closer, and an artist whom the rule leaves out has infinity."""
    with library_for(matrix.artists) as xp:
        scores: Doubles = xp.empty((len(sets), matrix.artist_count), np.float64)
        for block, queries in _batches(xp, matrix, sets, rule):
            scores[block] = _backend(xp).score(matrix, queries, rule)
        return scores


def top_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule, *, top: int = 10) -> Ranking:
    """Return each set's closest artists, best first. Equal scores go to the lower artist."""
    if top < 1:
        raise ValueError(f"top must be at least 1, not {top}")
    with library_for(matrix.artists) as xp:
        batches = _batches(xp, matrix, sets, rule)
        return _joined(xp, [_ranking(each, *_backend(xp).rank(matrix, each, rule, top)) for _, each in batches])


def explain_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule, artists: Integers) -> Ranking:
    """Return the scores and tags of the given [sets, artists], in that order. NONE may fill a place."""
    with library_for(matrix.artists) as xp:
        artists = xp.asarray(artists)
        if artists.ndim != 2 or len(artists) != len(sets) or artists.dtype.kind not in "iu":
            raise ValueError(f"expected a row of artists' numbers for each of the {len(sets)} sets")
        if ((artists < NONE) | (artists >= matrix.artist_count)).any():
            raise ValueError(f"artists' numbers must be from {NONE} to {matrix.artist_count - 1}")
        parts = [
            _ranking(queries, artists[block], _backend(xp).explain(matrix, queries, rule, artists[block]))
            for block, queries in _batches(xp, matrix, sets, rule)
        ]
        return _joined(xp, parts)


def _backend(xp: Any) -> Any:
    return tagmatch_cpu if xp is np else import_module("artunmasked_sparse_ops.tagmatch_gpu")  # which imports CuPy


def _batches(xp: Any, matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule) -> Iterator[tuple[slice, Queries]]:
    width = max([matrix.artist_count, *(len(each.codes) for each in sets)])
    for block in blocks(max(1, len(sets)), width):  # no sets make one empty batch, which gives the result its shape
        yield block, look_up(xp, matrix, sets[block], rule)


def _ranking(queries: Queries, artists: Integers, evidence: Evidence) -> Ranking:
    scores, places, theirs = evidence
    tags = tags_of(queries.codes[places])
    return Ranking(artists, scores, tags, queries.rarity[places], queries.frequencies[places], theirs)


def _joined(xp: Any, parts: list[Ranking]) -> Ranking:
    return Ranking(*map(xp.concatenate, zip(*parts, strict=True)))
