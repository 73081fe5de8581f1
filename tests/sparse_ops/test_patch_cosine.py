import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from artunmasked_sparse_ops import aligned_cosines, arrays, best_match_cosines, soft_mutual_matches


def tokens(rng, *shape):
    values = rng.normal(size=(*shape, 8)).astype(np.float32)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


@given(seed=st.integers(0, 999), pairs=st.integers(1, 3), patches=st.integers(1, 9))
def test_aligned_cosines_equal_a_plain_loop(seed, pairs, patches):
    rng = np.random.default_rng(seed)
    query, reference = tokens(rng, pairs, patches), tokens(rng, pairs, patches)
    weights = rng.integers(0, 3, (pairs, patches)).astype(np.float32)
    summary = aligned_cosines(query, reference, weights)
    for pair in range(pairs):
        rows = zip(query[pair], reference[pair], weights[pair], strict=True)
        kept = [a @ b for a, b, weight in rows for _ in range(int(weight))] or [0]
        assert [part[pair] for part in summary[:3]] == pytest.approx([min(kept), max(kept), np.mean(kept)], abs=1e-5)
        assert summary.cosines[pair] == pytest.approx(np.diag(query[pair] @ reference[pair].T), abs=1e-5)


@given(seed=st.integers(0, 999), ours=st.integers(1, 9), theirs=st.integers(1, 9))
def test_mutual_matches_equal_a_plain_loop(seed, ours, theirs):
    rng = np.random.default_rng(seed)
    query, references = tokens(rng, ours), tokens(rng, 2, theirs)
    matches = soft_mutual_matches(query[None], references, 0.05)
    for pair, reference in enumerate(references):
        odds = np.exp(query.astype(float) @ reference.T / 0.05)
        for (row, column), value in np.ndenumerate(odds):
            expected = (value / odds[row].sum() * value / odds[:, column].sum()) ** 0.5
            assert matches[pair, row, column] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("queries", "references"), [(3, 3), (1, 3), (3, 1)])
def test_best_match_cosines_equal_a_plain_loop(queries, references, monkeypatch):
    monkeypatch.setattr(arrays, "WORKING_CELLS", 130)  # two pairs at a time
    rng = np.random.default_rng(0)
    query, reference = tokens(rng, queries, 5).astype(np.float16), tokens(rng, references, 7).astype(np.float16)
    summary = best_match_cosines(query, reference, np.array([[1, 1, 1, 1, 1], [0, 2, 0, 1, 0], [0, 0, 0, 0, 0]]))
    for pair, kept in enumerate([range(5), [1, 1, 3], []]):
        best = [max(a.astype(float) @ b for b in reference[pair % references]) for a in query[pair % queries]]
        values = [best[patch] for patch in kept] or [0]
        assert summary.cosines[pair] == pytest.approx(best, abs=1e-6)
        assert [part[pair] for part in summary[:3]] == pytest.approx(
            [min(values), max(values), np.mean(values)], abs=1e-6
        )


@pytest.mark.parametrize(
    ("reduce", "shapes"),
    [
        (aligned_cosines, [(2, 5, 8), (2, 6, 8), (2, 5)]),
        (aligned_cosines, [(2, 5, 8), (3, 5, 8), (2, 5)]),
        (aligned_cosines, [(5, 8), (5, 8), (5,)]),
        (best_match_cosines, [(2, 5, 8), (2, 6, 9), (2, 5)]),
        (best_match_cosines, [(2, 5, 8), (2, 6, 8), (2, 6)]),
        (best_match_cosines, [(2, 5, 8), (2, 0, 8), (2, 5)]),
    ],
)
def test_shapes_that_do_not_fit_are_refused(reduce, shapes):
    with pytest.raises(ValueError, match="patch"):
        reduce(*(np.ones(shape, np.float32) for shape in shapes))
