"""Decide what one upload is to one reference. Each step is dearer than the last, and most pairs fail the first."""

import math

import numpy as np

from artunmasked.arrays import Pixels, Transform
from artunmasked.matching.agreement import by_cell, detail_agreement, same_colour_field, structure_agreement
from artunmasked.matching.align import refine
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.matching.overlay import Overlay, overlay
from artunmasked.policy import MatchingPolicy
from artunmasked_client.results import Relation
from artunmasked_sparse_ops import aligned_cosines

# Sides of the canvas, in pixels. Shapes survive repainting at the first two; only the same pixels agree at the last.
_COARSE, _STRUCTURE, _DETAIL = 48, 96, 200


def line_up(upload: Pixels, reference: Pixels, guess: Transform, min_correlation: float) -> Transform | None:
    """Return the transform that lines two images up, or None if they do not correlate near the guess."""
    if (coarse := overlay(upload, reference, guess, _COARSE)) is None:
        return None
    transform, correlation = refine(coarse, guess, perspective=False)
    if correlation < min_correlation or (finer := overlay(upload, reference, transform, _STRUCTURE)) is None:
        return None
    return refine(finer, transform, perspective=True)[0]


def detail(upload: Pixels, reference: Pixels, transform: Transform, native: float) -> float:
    """Return the agreement in fine detail, at the finest scale that both images hold."""
    side = max(_COARSE, round(min(_DETAIL, native)))
    if (pair := overlay(upload, reference, transform, side)) is None:
        return 0.0
    exact = overlay(upload, reference, refine(pair, transform, perspective=True)[0], side)
    return max(detail_agreement(candidate) for candidate in (pair, exact) if candidate)


def patch_cosine(pair: Overlay, encoder: WorkEncoder) -> float:
    """Return the mean cosine of patches in the same place, once the images are lined up."""
    upload, reference = encoder.tokens([pair.upload, pair.reference])
    weights = by_cell(pair.shared.astype(np.float32), math.isqrt(len(upload))).reshape(1, -1)
    return float(aligned_cosines(upload[None], reference[None], weights).mean[0])


def verify(
    upload: Pixels, reference: Pixels, guess: Transform, encoder: WorkEncoder, policy: MatchingPolicy
) -> tuple[Relation, float] | None:
    """Return the relation between two overviews and the agreement that it rests on, or None if they have none."""
    if same_colour_field(upload, reference):
        return "copy", 1.0
    transform = line_up(upload, reference, guess, policy.min_correlation)
    if transform is None or (pair := overlay(upload, reference, transform, _STRUCTURE)) is None:
        return None
    structure = structure_agreement(pair)
    if structure < policy.min_structure:
        return None
    if (pixels := detail(upload, reference, transform, pair.native)) >= policy.copy_from:
        return "copy", pixels
    patches = patch_cosine(overlay(upload, reference, transform, _DETAIL) or pair, encoder)
    likeness = (structure + patches) / 2
    return ("imitation", likeness) if likeness >= policy.imitation_from else None
