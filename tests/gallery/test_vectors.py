import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from artunmasked.gallery.entries import Entries
from artunmasked.gallery.vectors import VectorIndex
from artunmasked.matching.projections import unit


def draw(random, count, dimensions=256, *, around=0):
    return unit(unit(random.standard_normal((count, dimensions), np.float32)) + around)


def filled(vectors, groups, exact_up_to):
    index = VectorIndex(exact_up_to)
    for keys in np.array_split(np.arange(len(vectors)), 8):
        index = index.extended(Entries(keys, groups[keys], vectors[keys]))
    return index


def recall(index, vectors, queries, among, *, apart=None):
    """The share of the nearest 10 of the keys `among` that are in the index's 18: a gallery asks for 8 to spare."""
    exact = among[np.argsort(-queries @ vectors[among].T)[:, :10]]
    return np.mean(
        [np.isin(keys, index.nearest(query, 18, apart=apart)) for query, keys in zip(queries, exact, strict=True)]
    )


STEPS = st.tuples(st.integers(0, 900), st.sampled_from([0, 0.01, 0.4, 0.9, 1]), st.sampled_from([None, 0, 1, 7]))


@settings(max_examples=40)
@given(st.lists(STEPS, min_size=1, max_size=6), st.sampled_from([0, 40, 300, 2000]), st.sampled_from([17, 64]))
def test_searches_agree_with_brute_force_through_additions_and_removals(steps, exact_up_to, dimensions):
    random = np.random.default_rng(0)
    total = sum(added for added, *_ in steps)
    vectors, groups = draw(random, total, dimensions), (random.random(total) < 0.2).astype(np.int64)
    index, held, used = VectorIndex(exact_up_to), np.zeros(total, bool), 0
    for added, removed_share, apart in steps:
        new, used = np.arange(used, used + added), used + added
        held[new] = True
        gone = np.flatnonzero(random.random(used) < removed_share)  # some for the second time
        held[gone] = False
        index = index.extended(Entries(new, groups[new], vectors[new])).without(gone)
        assert index.size == held.sum()

        query = draw(random, 1, dimensions)[0]
        found, cosines = (
            np.array(index.nearest(query, 5, apart=None if apart is None else [apart]), int),
            vectors @ query,
        )
        assert len(set(found)) == len(found)
        assert held[found].all()
        for side in (groups == apart, groups != apart):
            exact = np.sort(cosines[held & side])[::-1][:5]
            assert cosines[found[side[found]]] == pytest.approx(exact, abs=1e-6 if used <= exact_up_to else 0.02)


@pytest.fixture(scope="module")
def collection():
    """5,000 works by artist 1 that are much alike, then 15,000 that are spread evenly; and uploads like each."""
    random = np.random.default_rng(0)
    style = 2 * draw(random, 1)
    vectors = np.concatenate([draw(random, 5000, around=style), draw(random, 15_000)])
    return vectors, (np.arange(20_000) < 5000).astype(np.int64), (draw(random, 30, around=style), draw(random, 30))


@pytest.mark.parametrize("order", ["artist first", "artist last", "mixed"])
def test_recall_is_high_in_any_order_and_on_both_sides(collection, order):
    vectors, groups, uploads = collection
    keys = np.arange(len(vectors))
    rows = {"artist first": keys, "artist last": keys[::-1], "mixed": np.random.default_rng(0).permutation(keys)}[order]
    vectors, groups = vectors[rows], groups[rows]
    index = filled(vectors, groups, 2000)
    assert len(index.blocks) == 2
    for queries in uploads:
        assert recall(index, vectors, queries, keys) >= 0.98
        for group in (0, 1):
            assert recall(index, vectors, queries, keys[groups == group], apart=[1]) >= 0.98


def test_recall_is_high_among_works_that_are_much_alike_whatever_their_style():
    random, keys = np.random.default_rng(1), np.arange(3000)
    for style in 2 * draw(random, 12):
        vectors = draw(random, len(keys), around=style)
        index = VectorIndex(0).extended(Entries(keys, keys, vectors))
        assert recall(index, vectors, draw(random, 20, around=style), keys) >= 0.98


def test_removed_neighbours_hide_nothing_and_are_freed_in_the_end(collection):
    vectors, groups, (_, queries) = collection
    whole, keys = filled(vectors, groups, 2000), np.arange(len(vectors))
    neighbours = np.argsort(-queries @ vectors.T)[:, :100]
    for gone in (np.unique(neighbours), np.union1d(neighbours, keys[keys % 3 > 0])):
        kept = np.setdiff1d(keys, gone)
        index = whole.without(gone)
        assert not np.isin([index.nearest(query, 18) for query in queries], gone).any()
        assert recall(index, vectors, queries, kept) >= 0.98
    assert sum(len(block.entries) for block in index.blocks) == len(kept)
    assert recall(whole, vectors, queries, keys) >= 0.98  # as a search that began before the removals sees it


THREADS = """
import sys, numpy as np, psutil
from artunmasked.gallery.entries import Entries
from artunmasked.gallery.vectors import VectorIndex
keys, vectors = np.arange(6000), np.random.default_rng(0).standard_normal((6000, 64), np.float32) / 8
VectorIndex(6000).extended(Entries(keys, keys, vectors)).nearest(vectors[0], 5)
assert "faiss" not in sys.modules
import faiss
faiss.omp_set_num_threads(4)
before = psutil.Process().num_threads()
VectorIndex(100).extended(Entries(keys, keys, vectors)).without(keys[2000:]).nearest(vectors[0], 5)
assert (psutil.Process().num_threads(), faiss.omp_get_max_threads()) == (before, 4)
"""


def test_faiss_is_loaded_only_when_needed_and_starts_no_threads():
    subprocess.run([sys.executable, "-c", THREADS], check=True)
