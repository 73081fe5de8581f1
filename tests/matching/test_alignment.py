"""Uploads that are made with a known transform, so that the reported one can be checked."""

import cv2
import numpy as np
import pytest
from PIL import Image

from artunmasked import Screener
from artunmasked.evaluation.edits import edited, jpeg
from artunmasked.matching.geometry import CORNERS, move, to_unit_square

WORK, OTHER = "abstract-studio/1.jpg", "landscape-studio/1.jpg"
SIZE = (800, 640)


@pytest.fixture(scope="module")
def screener(bundle, gallery_path):
    with Screener(gallery_path, bundle) as screener:
        yield screener


def placed(path, corners):
    """Return an upload in which a work's corners land on these points, and the map from it back to the work."""
    work = np.asarray(Image.open(path))
    back = cv2.getPerspectiveTransform(np.float32(corners), CORNERS)
    warp = np.linalg.inv(back @ to_unit_square(*SIZE)) @ to_unit_square(*work.shape[1::-1])
    return jpeg(Image.fromarray(cv2.warpPerspective(work, warp, SIZE, borderValue=(205, 200, 190)))), back


def turned(degrees):
    angle = np.radians(degrees)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return ((CORNERS - 0.5) * (500, 375)) @ turn / SIZE + 0.5


@pytest.mark.parametrize(
    "corners",
    [
        pytest.param(2 * CORNERS - (0.3, 0.6), id="cropped"),
        pytest.param(CORNERS[[1, 0, 3, 2]], id="mirrored"),
        pytest.param(CORNERS[[1, 2, 3, 0]], id="a quarter turn"),
        pytest.param(turned(37), id="37 degrees"),
        pytest.param(turned(205), id="205 degrees"),
        pytest.param([(0.2, 0.15), (0.85, 0.27), (0.8, 0.75), (0.15, 0.88)], id="at an angle"),
        pytest.param(0.33 * CORNERS + (0.55, 0.1), id="a ninth of the picture"),
    ],
)
def test_a_match_says_where_the_work_lies(screener, paintings, corners):
    upload, back = placed(paintings / WORK, corners)
    [match] = screener.screen(upload).matches
    assert (match.work, match.relation) == (WORK, "copy")

    area, shared = cv2.intersectConvexConvex(np.float32(corners), CORNERS)
    shared = shared.reshape(-1, 2)
    assert move(shared, np.array(match.transform)) == pytest.approx(move(shared, back), abs=0.01)
    assert match.overlap.upload == pytest.approx(area, abs=0.02)
    assert match.overlap.reference == pytest.approx(cv2.contourArea(move(shared, back)), abs=0.02)
    assert match.patches.minimum <= match.patches.mean <= match.patches.maximum <= 1


def test_both_works_of_a_collage_are_found(screener, paintings):
    collage = edited(Image.open(paintings / WORK), "collage", 0, Image.open(paintings / OTHER))
    matches = screener.screen(collage).matches
    assert sorted((match.work, match.relation) for match in matches) == [(WORK, "copy"), (OTHER, "copy")]
    assert all(match.overlap.reference > 0.95 and 0.4 < match.overlap.upload < 0.6 for match in matches)


def test_a_repainting_has_less_alike_patches_than_a_copy(screener, paintings):
    copy, imitation = (
        screener.screen(edited(Image.open(paintings / WORK), edit, 0)).matches[0] for edit in ("recompress", "repaint")
    )
    assert (copy.relation, imitation.relation) == ("copy", "imitation")
    assert imitation.patches.mean < copy.patches.mean
