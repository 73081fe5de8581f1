import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from artunmasked.demo.painter import paint
from artunmasked.matching.geometry import CORNERS, MIRROR, move
from artunmasked.matching.keypoints import guesses_by_keypoints
from artunmasked.matching.panels import find_panels


def test_a_picture_on_a_wall_is_one_panel():
    wall = np.full((384, 512, 3), 235, np.uint8)
    wall[60:210, 250:450] = paint(2, 200, 150) // 2
    expected = (CORNERS * (200, 150) + (250, 60)) / (512, 384)
    [panel] = find_panels(wall, 3)
    assert move(CORNERS, panel) == pytest.approx(expected, abs=0.01)
    assert find_panels(wall, 0) == []


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 9))
def test_noise_of_any_shape_has_no_panels(width, height, seed):
    assert find_panels(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8), 3) == []


def test_keypoints_place_a_mirrored_crop_and_nothing_else():
    def clouds(seed):
        coarse = np.random.default_rng(seed).integers(0, 256, (40, 40, 3), np.uint8)
        return cv2.resize(coarse, (400, 400), interpolation=cv2.INTER_CUBIC)

    work = clouds(0)
    expected = np.array([[0.5, 0, 0.25], [0, 0.5, 0.1], [0, 0, 1]]) @ MIRROR
    *_, guess = guesses_by_keypoints(np.ascontiguousarray(work[40:240, 100:300][:, ::-1]), work)
    assert move(CORNERS, guess) == pytest.approx(move(CORNERS, expected), abs=0.01)
    assert list(guesses_by_keypoints(clouds(1), work)) == []


def test_an_imitation_needs_more_only_in_a_large_gallery(bundle):
    policy = bundle.manifest.policy.matching
    assert policy.imitation_threshold(1) == policy.imitation_threshold(policy.steady_up_to) == policy.imitation_from
    assert policy.imitation_threshold(100 * policy.steady_up_to) == pytest.approx(
        policy.imitation_from + 2 * policy.tenfold_rise
    )
