"""Lay an upload over a reference before measuring, so that a crop, a mirror or a frame hides no likeness."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from artunmasked.arrays import Transform
from artunmasked.evidence.canvas import SIDE
from artunmasked.evidence.semantic import Observer, Sight
from artunmasked.matching.agreement import by_cell, detail_agreement, structure_agreement
from artunmasked.matching.align import STRUCTURE, bend, line_up
from artunmasked.matching.encoder import View
from artunmasked.matching.geometry import CORNERS, move, shared_outline
from artunmasked.matching.keypoints import guesses_by_keypoints
from artunmasked.matching.layout import find_layouts, settle
from artunmasked.matching.overlay import cut_out, overlay
from artunmasked.matching.panels import find_panels
from artunmasked.matching.patches import compare_tokens
from artunmasked.matching.verify import PLAIN
from artunmasked.policy import MatchingPolicy
from artunmasked_client.comparisons import Alignment
from artunmasked_client.results import Overlap

_IN_PLACE = 0.01  # of a side: corners that move less are where they belong
_CONVINCING = 0.5  # the agreement in shading that ends the search


@dataclass(frozen=True)
class Pair:
    """The part that two images share or, if they do not line up, both of them whole."""

    upload: Sight
    reference: Sight
    alignment: Alignment


def pair_up(upload: Sight, reference: Sight, observer: Observer, policy: MatchingPolicy) -> Pair:
    """Search as the matcher does, and keep the alignment under which the shading agrees best."""
    images = upload.view.pixels, reference.view.pixels
    transform, best = None, policy.min_structure
    for guess in _guesses(upload.view, reference.view, observer, policy):
        lined_up = line_up(*images, guess, policy.min_correlation)
        if lined_up is not None and (shared := overlay(*images, lined_up, STRUCTURE)) is not None:
            if (agreement := structure_agreement(bend(shared)).widespread) >= best:
                transform, best = lined_up, agreement
            if agreement >= _CONVINCING:
                break

    found, box, reached = transform is not None, (0.0, 0.0, 1.0, 1.0), np.ones((SIDE, SIDE), bool)
    moved = transform is not None and np.abs(move(CORNERS, transform) - CORNERS).max() > _IN_PLACE
    if transform is not None and moved and (shared := overlay(*images, transform, SIDE)) is not None:
        upload, reference = observer.look([shared.upload, shared.reference])
        box, reached = shared.box, shared.shared
    else:
        transform = np.eye(3)
    covered = by_cell(reached.astype(np.float32), round(len(upload.patches) ** 0.5)) >= 0.5
    outline = shared_outline(transform)
    ours, theirs = (
        round(min(1, cv2.contourArea(one)), 4) for one in (move(outline, np.linalg.inv(transform)), outline)
    )
    alignment = Alignment(
        found=found,
        transform=(np.round(transform / transform[2, 2], 5) + 0.0).tolist(),
        overlap=Overlap(upload=ours, reference=theirs),
        heat_map=compare_tokens(upload.view.tokens, reference.view.tokens, covered.astype(np.float32), box).heat_map,
    )
    return Pair(upload, reference, alignment)


def share_only_a_plain_design(pair: Pair, policy: MatchingPolicy) -> bool:
    """Apply the matcher's rule: a field, a stripe or a plank is nobody's, and only its very pixels can be taken."""
    images = pair.upload.canvas.pixels, pair.reference.canvas.pixels
    coarse, fine = (overlay(*images, np.eye(3), side) for side in (STRUCTURE, SIDE))
    if coarse is None or fine is None:
        return True
    same_pixels = np.array_equal(*images) or detail_agreement(fine) >= (1 + policy.copy_from) / 2
    return not same_pixels and structure_agreement(bend(coarse)).anchored < PLAIN


def _guesses(upload: View, reference: View, observer: Observer, policy: MatchingPolicy) -> Iterator[Transform]:
    """The cheapest come first."""
    yield np.eye(3)
    yield settle(find_layouts(upload.tokens, reference.tokens[None])[0])
    yield from guesses_by_keypoints(upload.pixels, reference.pixels)
    for panel in find_panels(upload.pixels, policy.panels):
        (inner,) = observer.encoder.look([cut_out(upload.pixels, panel)])
        yield settle(find_layouts(inner.tokens, reference.tokens[None])[0]) @ np.linalg.inv(panel)
