import numpy as np
import pytest
from scipy.special import expit

from artunmasked.calibration.detection import Reading, detection_policy, fit_accusations
from artunmasked.calibration.errors import CalibrationError

START = detection_policy(human_below=0.3, ai_from=0.85)


def draw(rng, count, mean=-1):
    first = rng.normal(mean, 1.5, count)
    return expit([first, first + rng.normal(0.3, 0.4, count)])  # further tiles raise the score on the whole


def readings(probabilities):
    return [Reading(*pair) for pair in probabilities.round(4).T.tolist()]


def test_the_rate_holds_on_fresh_draws_though_the_band_moves():
    rng = np.random.default_rng(0)
    first, full = draw(rng, 100_000)
    rates = []
    for _ in range(100):
        policy = fit_accusations(readings(draw(rng, 300)), 0.05, START)
        assert policy.more_tiles_from < policy.ai_from < policy.more_tiles_below
        close = (policy.more_tiles_from <= first) & (first < policy.more_tiles_below)
        rates.append((np.where(close, full, first) >= policy.ai_from).mean())
    assert np.mean(np.array(rates) <= 0.05) >= 0.95
    assert np.median(rates) > 0.02


def test_a_rate_that_the_images_cannot_show_is_refused():
    human = readings(draw(np.random.default_rng(0), 368))
    policy = fit_accusations(human, 0.01, START)
    assert all(reading.probability(policy) < policy.ai_from for reading in human)
    with pytest.raises(CalibrationError, match="at least 368"):
        fit_accusations(human[1:], 0.01, START)
    with pytest.raises(CalibrationError, match="certainly generated"):
        fit_accusations([Reading(1, 1), *human], 0.01, START)


def test_nobody_is_accused_against_the_odds():
    assert fit_accusations(readings(draw(np.random.default_rng(0), 100, mean=-9)), 0.1, START).ai_from == 0.5
