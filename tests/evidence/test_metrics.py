import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from artunmasked.demo.painter import paint
from artunmasked.evidence import compositional, perceptual
from artunmasked.evidence.canvas import SIDE, Canvas, earth_movers, shares

GAUGES = perceptual.GAUGES | compositional.GAUGES


def read(name, first, second):
    gauge = GAUGES[name]
    return gauge.relate(gauge.read(first), gauge.read(second))


def grey(values):
    return Canvas(np.repeat(np.asarray(values).clip(0, 255).astype(np.uint8)[..., None], 3, axis=-1))


def hue(degrees):
    return Canvas(cv2.cvtColor(np.full((8, 8, 3), (degrees // 2, 255, 255), np.uint8), cv2.COLOR_HSV2RGB))


def spot(x, y):
    return grey(cv2.circle(np.full((SIDE, SIDE), 200, np.uint8), (int(x * SIDE), int(y * SIDE)), 9, 20, -1))


@pytest.fixture(scope="module")
def canvases():
    first = paint(1, 256, 192)
    noisy = (first + np.random.default_rng(0).normal(0, 2, first.shape)).clip(0, 255).astype(np.uint8)
    return Canvas(first), Canvas(noisy), Canvas(paint(2, 256, 192))


@pytest.mark.parametrize("name", GAUGES)
def test_each_metric_is_at_its_best_for_a_twin_and_points_the_way_that_it_says(canvases, name):
    itself, near, far = (read(name, canvases[0], other) for other in canvases)
    assert itself == pytest.approx(0 if GAUGES[name].distance else 1, abs=0.01)
    assert near < far if GAUGES[name].distance else near > far


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_earth_movers_agrees_with_scipy_on_a_line(seed):
    first, second = map(shares, np.random.default_rng(seed).random((2, 12)) ** 3)
    places = np.arange(12)
    expected = wasserstein_distance(places, places, first, second)
    assert earth_movers(first, second, np.abs(places[:, None] - places)) == pytest.approx(expected, abs=5e-3)


def test_hue_wraps_round():
    assert read("hue_emd", hue(354), hue(4)) == pytest.approx(10 / 180, abs=1e-3)
    assert read("hue_emd", hue(4), hue(184)) == pytest.approx(1, abs=1e-3)
    assert read("palette_emd", hue(354), hue(4)) < read("palette_emd", hue(4), hue(64))


def test_a_colour_scheme_is_named_whatever_its_turn():
    halves = Canvas(np.hstack([hue(44).pixels, hue(224).pixels]))
    assert [compositional.colour_scheme(one) for one in (hue(124), halves)] == ["one hue", "complementary"]


def test_known_pictures_have_their_known_values():
    noise = grey(np.random.default_rng(0).normal(128, 40, (SIDE, SIDE)))
    stripes, horizon = grey(128 + 100 * np.sin(np.indices((SIDE, SIDE))[1] / 3)), grey(255 * np.tri(SIDE))
    assert compositional.spectral_slope(noise) == pytest.approx(0, abs=0.2)
    assert compositional.fractal_dimension(horizon) == pytest.approx(1, abs=0.15)
    assert compositional.flow_coherence(stripes) > 0.95 > 0.5 > compositional.flow_coherence(noise)
    assert compositional.orientation_entropy(stripes) < 0.05 < 0.95 < compositional.orientation_entropy(noise)
    assert compositional.symmetry(spot(0.5, 0.2))[:2] == pytest.approx([1, 0], abs=0.05)
    assert np.divmod(spot(0.25, 0.7).saliency.argmax(), SIDE) == pytest.approx((0.7 * SIDE, 0.25 * SIDE), abs=10)
