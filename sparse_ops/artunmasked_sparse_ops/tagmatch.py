"""TagMatch: score sets of images against every artist, and say which tags decided."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from artunmasked_sparse_ops.arrays import NONE, Doubles, Floats, Integers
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


def _best(matrix: ArtistMatrix, query: Signature, rule: Rule) -> tuple[Doubles, Integers, Integers]:
    _, columns, places = np.intersect1d(matrix.vocabulary, query.codes, assume_unique=True, return_indices=True)
    lengths = matrix.rarity[columns]
    tags = np.repeat(np.arange(len(columns)), lengths)
    entries = np.arange(len(tags)) + (matrix.starts[columns] - lengths.cumsum() + lengths)[tags]
    deviation = np.abs(matrix.frequencies[entries] - query.frequencies[places][tags].astype(np.float64))
    scores = rule.floors(lengths, matrix.artist_count)[tags] + (1 - rule.weight) * deviation
    order = np.lexsort((scores, matrix.artists[entries]))
    artists = matrix.artists[entries[order]]
    shared = np.bincount(artists, minlength=matrix.artist_count)
    rank = np.arange(len(order)) - (shared.cumsum() - shared)[artists]
    kept = rank < rule.k
    cells, order = (artists[kept], rank[kept]), order[kept]
    best = np.full((matrix.artist_count + 1, rule.k), rule.worst(matrix.artist_count), np.float64)
    found = np.full((2, *best.shape), NONE)
    best[cells], found[0][cells], found[1][cells] = scores[order], entries[order], places[tags[order]]
    return np.where(np.append(shared, 0) >= rule.min_shared, best.mean(axis=1), np.inf), found[0], found[1]


def score_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule) -> Doubles:
    """Return [sets, artists] scores. Lower is closer, and an artist whom the rule leaves out has infinity."""
    return np.reshape([_best(matrix, query, rule)[0][:-1] for query in sets], (len(sets), matrix.artist_count))


def top_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule, *, top: int = 10) -> Ranking:
    """Return each set's closest artists, best first. Equal scores go to the lower artist."""
    artists = np.full((len(sets), top), NONE)
    for row, query in zip(artists, sets, strict=True):
        scores = score_artists(matrix, [query], rule)[0]
        order = np.argsort(scores, kind="stable")[:top]
        row[: len(order)] = np.where(np.isfinite(scores[order]), order, NONE)
    return explain_artists(matrix, sets, rule, artists)


def explain_artists(matrix: ArtistMatrix, sets: Sequence[Signature], rule: Rule, artists: Integers) -> Ranking:
    """Return the scores and tags of the given [sets, artists], in that order. NONE may fill a place."""
    shape = (*artists.shape, rule.k)
    scores, codes, rarity = np.empty(artists.shape), np.zeros(shape, np.int64), np.zeros(shape, np.int32)
    ours, theirs = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for row, query in enumerate(sets):
        scores[row], entries, places = (part[artists[row]] for part in _best(matrix, query, rule))
        used = entries != NONE
        codes[row][used], ours[row][used] = query.codes[places[used]], query.frequencies[places[used]]
        rarity[row][used] = matrix.rarity[np.searchsorted(matrix.vocabulary, codes[row][used])]
        theirs[row][used] = matrix.frequencies[entries[used]]
    return Ranking(artists, scores, tags_of(codes), rarity, ours, theirs)
