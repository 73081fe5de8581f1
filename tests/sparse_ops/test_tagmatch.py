import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from benchmarks import plain_tagmatch as plain
from hypothesis import given
from hypothesis import strategies as st

from artunmasked_sparse_ops import (
    NONE,
    PAPER_RULE,
    Rule,
    arrays,
    assemble,
    atomic_tags,
    count_signature,
    explain_artists,
    score_artists,
    tags_of,
    top_artists,
)

seeds = st.integers(0, 9999)
rules = st.just(PAPER_RULE) | st.integers(1, 12).flatmap(
    lambda k: st.builds(
        Rule,
        weight=st.sampled_from([0, 0.1, 0.5, 0.9, 1]),
        rarity=st.sampled_from(["count", "share", "log"]),
        k=st.just(k),
        min_shared=st.just(1) | st.integers(1, k),
    )
)


def paint(rng, works, concepts=12):
    """Return the tags of one artist's works. A row may have gaps, or a tag twice."""
    return rng.choice(np.arange(NONE, concepts), (works, 6), p=rng.dirichlet(np.full(concepts + 1, 0.6)))


def composition(tags):
    return tuple(tag for tag in tags.tolist() if tag != NONE)


def as_dictionary(signature):
    return dict(zip(map(composition, tags_of(signature.codes)), signature.frequencies.tolist(), strict=True))


@given(seed=seeds, concepts=st.integers(1, 40), threshold=st.sampled_from([-0.3, 0.7, 1.5]), top=st.integers(1, 8))
def test_atomic_tags_equal_the_plain_version(seed, concepts, threshold, top):
    rng = np.random.default_rng(seed)
    aspects, scores = rng.integers(0, 4, concepts) * 7, rng.normal(0.2, 0.01, (3, concepts)).astype(np.float32)
    scores[0, aspects == 0] = 0.1
    aspects[np.bincount(aspects)[aspects] == 2] = 0  # the z-scores of a pair are 1 and -1, which only rounding orders
    with patch.object(arrays, "WORKING_CELLS", 50):
        tags = atomic_tags(scores, aspects, threshold=threshold, top=top)
    expected = [plain.atomic_tags(row, aspects.tolist(), threshold, top) for row in scores.tolist()]
    assert tags.tolist() == [row + [NONE] * (top - len(row)) for row in expected]


@given(
    seed=seeds,
    works=st.integers(0, 20),
    min_works=st.integers(1, 4),
    longest=st.integers(1, 3),
    cells=st.sampled_from([40, 9999]),
)
def test_signatures_equal_the_plain_version(seed, works, min_works, longest, cells):
    rng = np.random.default_rng(seed)
    tags = np.array([0, *rng.integers(1, 32767, 10), 32767, NONE], np.int16)[paint(rng, works)]
    with patch.object(arrays, "WORKING_CELLS", cells):
        signature = count_signature(tags, min_works=min_works, longest=longest)
    assert as_dictionary(signature) == pytest.approx(plain.signature(plain.as_sets(tags), min_works, longest))
    assert (np.diff(signature.codes) > 0).all()


@given(seed=seeds, artists=st.integers(0, 40), rule=rules, top=st.integers(1, 4), spacing=st.sampled_from([1, 900]))
def test_scores_and_their_reasons_equal_the_plain_version(seed, artists, rule, top, spacing):
    rng = np.random.default_rng(seed)
    works = [paint(rng, size) for size in [*rng.integers(0, 16, artists), 10, 0, 6]]
    works = [np.where(tags == NONE, NONE, tags * spacing) for tags in works]
    gallery, sets = works[:artists] + works[: artists // 8], works[artists:]  # the repeated artists tie
    matrix, signatures = assemble([*map(count_signature, gallery)]), [*map(count_signature, sets)]
    with patch.object(arrays, "WORKING_CELLS", 80):
        scores, ranking = score_artists(matrix, signatures, rule), top_artists(matrix, signatures, rule, top=top)
        np.testing.assert_equal(explain_artists(matrix, signatures, rule, ranking.artists), ranking)

    paper = plain.Artists(plain.signature(plain.as_sets(tags)) for tags in gallery)
    assert dict(zip(map(composition, tags_of(matrix.vocabulary)), matrix.rarity, strict=True)) == paper.rarity
    for row, query in enumerate(plain.signature(plain.as_sets(tags)) for tags in sets):
        expected = paper.scores(query, rule)
        assert scores[row] == pytest.approx([expected.get(each, np.inf) for each in range(len(gallery))], abs=1e-6)
        best = sorted(expected, key=lambda artist: scores[row, artist])[:top]
        assert ranking.artists[row].tolist() == best + [NONE] * (top - len(best))
        for place, artist in enumerate(best):
            _, score, tags, rarity, ours, theirs = (part[row, place] for part in ranking)
            shared = paper.tag_scores(query, rule)(artist)
            used, unused = [*filter(None, map(composition, tags))], [0] * max(0, rule.k - len(shared))
            assert score == scores[row, artist]
            assert len(set(used)) == len(used)
            assert [shared[tag] for tag in used] == pytest.approx(sorted(shared.values())[: rule.k], abs=1e-6)
            assert rarity.tolist() == [paper.rarity[tag] for tag in used] + unused
            assert ours == pytest.approx([query[tag] for tag in used] + unused)
            assert theirs == pytest.approx([paper.signatures[artist][tag] for tag in used] + unused)


def test_the_papers_formula_by_hand():
    matrix = assemble([count_signature(np.array(tags)) for tags in ([[0, 1]] * 3 + [[2, 3]], [[0]] * 3)])
    query = count_signature(np.array([[0, 1]] * 3))
    scores = score_artists(matrix, [query], Rule(weight=0.25, rarity="count", k=3, min_shared=3))
    # Tag 0 has two artists, tag 1 and the pair have one, and each deviates by 1 - 3/4. Artist 1 shares too few.
    assert scores[0] == pytest.approx([0.25 * (2 + 1 + 1) / 3 + 0.75 * 0.25, np.inf])


@pytest.mark.parametrize("weight", [0, 0.5, 1])
def test_one_image_finds_an_artist_with_two_works_and_no_stranger(weight):
    gallery = [np.array([[7, 8], [7, 9]]), np.array([[1, 2], [1, 3]]), np.empty((0, 2), int)]
    matrix = assemble([count_signature(tags, min_works=1) for tags in gallery])
    ranking = top_artists(matrix, [count_signature(np.array([[3, 5]]), min_works=1)], Rule(weight=weight), top=3)
    assert ranking.artists.tolist() == [[1, NONE, NONE]]


def test_chosen_artists_are_explained_in_the_order_given():
    matrix = assemble([count_signature(np.full((3, 1), tag)) for tag in (4, 5, 6)])
    query = count_signature(np.array([[4, 6]] * 3))
    ranking = explain_artists(matrix, [query], Rule(k=1), np.array([[2, NONE, 1, 0, 2]]))
    assert ranking.scores.tolist() == [[0, np.inf, np.inf, 0, 0]]
    assert ranking.tags[0, :, 0, 0].tolist() == [6, NONE, NONE, 4, 6]


def test_no_sets_give_empty_results():
    matrix = assemble([count_signature(np.zeros((3, 1), int))])
    assert score_artists(matrix, [], Rule()).shape == (0, 1)
    assert top_artists(matrix, [], Rule()).tags.shape == (0, 10, 10, 3)


def test_a_prolific_artist_is_counted_in_bounded_memory():
    tags = np.random.default_rng(0).integers(0, 64, (50_000, 25), np.int16)
    tracemalloc.start()
    signature = count_signature(tags)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(signature.codes) == 64 + 64 * 63 // 2 + 64 * 63 * 62 // 6
    assert peak < 64e6  # a list of every work's triples would take 500 MB


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: atomic_tags(np.ones((2, 3)), np.zeros(4, int)), "aspects"),
        (lambda: atomic_tags(np.array([[1, np.nan]]), np.zeros(2, int)), "finite"),
        (lambda: count_signature(np.ones((2, 3))), "integers"),
        (lambda: count_signature(np.array([[-2]])), "integers"),
        (lambda: count_signature(np.array([[1]]), min_works=0), "min_works"),
        (lambda: Rule(weight=1.5), "weight"),
        (lambda: Rule(rarity="idf"), "rarity"),
        (lambda: Rule(min_shared=0), "min_shared"),
        (lambda: top_artists(assemble([]), [], Rule(), top=0), "top"),
        (lambda: explain_artists(assemble([]), [count_signature(np.array([[1]]))], Rule(), np.array([[0]])), "numbers"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
