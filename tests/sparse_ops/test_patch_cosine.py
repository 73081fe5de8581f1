import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from artunmasked_sparse_ops import aligned_cosines, soft_mutual_matches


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
