"""Place an upload on a reference by SIFT keypoints: slow, and only for the same pixels, but sure at any turn."""

from collections.abc import Iterator

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.intake import views
from artunmasked.matching.geometry import MIRROR, move, to_unit_square

_AREA = 300**2
_MOST_KEYPOINTS = 600
_FAINTEST = 0.015  # paintings have less contrast than the photographs that SIFT's default suits
_RATIO = 0.8
_LEAST_AGREEING = 10
_TOLERANCE = 0.012  # of the reference's side
# A descriptor is 4 x 4 cells of 8 directions. In a mirror, its rows and its directions run the other way.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def guesses_by_keypoints(upload: Pixels, reference: Pixels) -> Iterator[Transform]:
    """Yield the transform that enough keypoints agree on, if any: first for the upload, then for its mirror image."""
    ends, theirs = _keypoints(reference)
    if len(ends) < _LEAST_AGREEING:
        return
    starts, ours = _keypoints(upload)
    if len(starts) < _LEAST_AGREEING:
        return
    for descriptors, mirror in ((ours, np.eye(3)), (ours[:, _MIRRORED], MIRROR)):
        distances = (
            np.square(descriptors).sum(axis=1)[:, None] + np.square(theirs).sum(axis=1) - 2 * descriptors @ theirs.T
        )
        best, second = np.partition(distances, 1, axis=1)[:, :2].T
        clear = np.flatnonzero(best < _RATIO**2 * second)
        # Keyed by the reference's keypoint: many matches to one would agree on shrinking the upload to a dot.
        pairs = dict(zip(distances[clear].argmin(axis=1).tolist(), clear.tolist(), strict=True))
        if len(pairs) >= _LEAST_AGREEING:
            places = move(starts[list(pairs.values())], mirror)
            found, agreed = cv2.findHomography(places, ends[list(pairs)], cv2.RANSAC, _TOLERANCE)
            if found is not None and agreed.sum() >= _LEAST_AGREEING:
                yield found @ mirror


def _keypoints(image: Pixels) -> tuple[Floats, Floats]:
    """Return their places in the unit square, and their descriptors."""
    scale = min(1.0, (_AREA / (image.shape[0] * image.shape[1])) ** 0.5)
    size = [max(1, round(scale * side)) for side in image.shape[1::-1]]
    sift = cv2.SIFT.create(_MOST_KEYPOINTS, contrastThreshold=_FAINTEST)
    points, descriptors = sift.detectAndCompute(views.resize(image, *size), None)  # type: ignore[call-overload]
    if not points:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    return move(np.array([point.pt for point in points], np.float32), to_unit_square(*size)), np.asarray(descriptors)
