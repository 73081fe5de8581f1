"""Guess where an upload lies on a reference, from patch tokens alone."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from artunmasked.arrays import Floats
from artunmasked_sparse_ops import mutual_best_matches

_TOLERANCE_PATCHES = 0.75
_RANSAC_ROUNDS = 300
_LEAST_MATCHES = 6


@dataclass(frozen=True)
class Layout:
    """A map from the upload to the reference, both as unit squares, and the share of patches that bear it out."""

    transform: np.ndarray  # [3, 3]
    support: float


def find_layouts(upload: Floats, references: Floats) -> list[Layout | None]:
    """Fit an affine map to the patches that choose each other, for each of [references, patches, width]."""
    grid = math.isqrt(len(upload))
    rows, columns = np.divmod(np.arange(len(upload)), grid)
    centres = (np.stack([columns, rows], axis=1).astype(np.float32) + 0.5) / grid
    partners, _ = mutual_best_matches(upload[None], references)

    def fit(partner: np.ndarray) -> Layout | None:
        matched = partner >= 0
        if matched.sum() < _LEAST_MATCHES:
            return None
        affine, inliers = cv2.estimateAffine2D(
            centres[matched],
            centres[partner[matched]],
            ransacReprojThreshold=_TOLERANCE_PATCHES / grid,
            maxIters=_RANSAC_ROUNDS,
        )
        return None if affine is None else Layout(np.vstack([affine, [0, 0, 1]]), float(inliers.sum() / len(upload)))

    return [fit(partner) for partner in partners]
