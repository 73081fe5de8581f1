"""Synthetic scores, shaped like the shipped encoder's: few images have one, and its tail is exponential."""

import math

import numpy as np
import pytest

from artunmasked.calibration.errors import CalibrationError
from artunmasked.calibration.imitation import COPY, fit_imitations

SHARE, FLOOR, SCALE, WORKS = 0.025, 0.27, 0.012, 8500


@pytest.fixture
def start(bundle):
    return bundle.manifest.policy.matching


def draw(seed, total, floor=FLOOR, scale=SCALE):
    rng = np.random.default_rng(seed)
    return (floor + rng.exponential(scale, rng.binomial(total, SHARE))).round(4).tolist()


def true_rate(policy, works=WORKS):
    return SHARE * works / WORKS * math.exp(-(policy.imitation_threshold(works) - FLOOR) / SCALE)


@pytest.mark.parametrize(("rate", "basis"), [(0.005, "counted"), (1e-4, "extrapolated"), (1e-6, "extrapolated")])
def test_the_rate_holds_now_and_in_a_gallery_a_hundred_times_larger(start, rate, basis):
    fits = [fit_imitations(draw(seed, 2500), 2500, rate, start, WORKS) for seed in range(200)]
    assert {found.basis for _, found in fits} == {basis}
    for works in (WORKS, 100 * WORKS):
        assert np.mean([true_rate(policy, works) <= rate for policy, _ in fits]) >= 0.95
    exact = FLOOR + SCALE * math.log(SHARE / rate)
    assert np.median([policy.imitation_from for policy, _ in fits]) < exact + 0.6 * (exact - FLOOR)
    if basis == "extrapolated":
        covered = [found.extrapolated.low <= true_rate(policy) <= found.extrapolated.high for policy, found in fits]
        assert np.mean(covered) >= 0.95


@pytest.mark.parametrize("shape", ["normal", "gumbel"])
def test_the_rate_holds_on_fresh_draws_of_other_shapes(start, shape):
    sample = getattr(np.random.default_rng(0), shape)
    fresh = sample(0.28, 0.015, 500_000)
    policies = [fit_imitations(sample(0.28, 0.015, 62).tolist(), 2500, 1e-4, start, WORKS)[0] for _ in range(100)]
    assert np.mean([SHARE * (fresh >= policy.imitation_from).mean() <= 1e-4 for policy in policies]) >= 0.95


@pytest.mark.parametrize("total", [200, 2500])
def test_duplicates_and_replicas_do_not_raise_the_threshold(start, total):
    clean = draw(1, total)
    true = [COPY] * (total // 50) + np.linspace(0.45, 0.8, total // 50).tolist()
    policy, found = fit_imitations(clean + true, total + len(true), 1e-4, start, WORKS)
    assert policy == fit_imitations(clean, total, 1e-4, start, WORKS)[0]
    assert (found.counted.count, found.counted_with_set_aside.count) == (0, len(true))


@pytest.mark.parametrize("total", [600, 2500])
def test_an_encoder_that_scores_high_by_chance_is_not_taken_to_find_replicas(start, total):
    scores = draw(2, total, floor=0.55, scale=0.02)
    policy, found = fit_imitations(scores, total, 1e-4, start, WORKS)
    assert found.scored == len(scores)
    assert policy.imitation_from > max(scores)


@pytest.mark.parametrize("scores", [[], [0.2], [0.2, 0.21, 0.22]])
def test_too_little_data_loosens_nothing(start, scores):
    policy, found = fit_imitations(scores, 100, 1e-3, start, 100)
    assert (policy, found.basis) == (start, "too_little_data")
    assert fit_imitations(scores, 100, 0.2, start, 100)[0] == start


def test_too_little_data_may_tighten(start):
    near = [start.imitation_from + step for step in (-0.02, -0.01, 0.01)]
    assert fit_imitations(near, 100, 1e-3, start, 100)[0].imitation_from > max(near)


def test_searching_part_of_the_gallery_is_made_up_for(start):
    half, found = fit_imitations(draw(3, 2500), 2500, 1e-4, start, WORKS, searched=0.5)
    assert half == fit_imitations(draw(3, 2500), 2500, 5e-5, start, WORKS)[0]
    assert found.extrapolated.high == pytest.approx(1e-4, rel=0.02)


def test_in_traffic_true_matches_count(start):
    scores = draw(4, 5000) + [COPY] * 20 + np.linspace(0.5, 0.8, 60).tolist()
    policy, found = fit_imitations(scores, 5000, 0.01, start, WORKS, all_flags=True)
    assert policy.imitation_from > 0.5
    assert found.counted.count > 20
    assert found.counted.high <= 0.01
    with pytest.raises(CalibrationError, match="of it is copies"):
        fit_imitations(scores, 5000, 0.002, start, WORKS, all_flags=True)
    with pytest.raises(CalibrationError, match="at least 3,688"):
        fit_imitations([], 100, 0.001, start, WORKS, all_flags=True)
