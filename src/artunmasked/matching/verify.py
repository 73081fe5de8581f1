"""Decide what one picture is to one reference. Each step is dearer than the last, and most pairs fail the first."""

import math
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.matching.agreement import detail_agreement, only_a_pattern, same_colours, structure_agreement
from artunmasked.matching.align import COARSE, DETAIL, STRUCTURE, bend, line_up, refine
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.matching.overlay import Overlay, overlay
from artunmasked.matching.patches import PatchEvidence, compare_patches, compare_tokens
from artunmasked.policy import MatchingPolicy
from artunmasked_client.results import GlobalCosines, Relation

# Shares of anchored cells. Below the first, the two have only a plain design in common, such as a plank or an oval
# portrait, which is nobody's. Below the second, next to nothing but their colours can tell them apart.
PLAIN, _BARE = 0.24, 0.08


@dataclass(frozen=True)
class Finding:
    """A relation that holds, and the evidence for it."""

    relation: Relation
    score: float
    transform: Transform
    patches: PatchEvidence
    cosines: GlobalCosines | None = None


def same_picture(upload: Floats, reference: Floats) -> Finding:
    """Return the finding for two images that are known to be one, from their tokens."""
    return Finding("copy", 1.0, np.eye(3), in_place(upload, reference))


def in_place(upload: Floats, reference: Floats) -> PatchEvidence:
    """Compare two images' tokens as they lie, with no alignment."""
    everywhere = np.ones((math.isqrt(len(upload)),) * 2, np.float32)
    return compare_tokens(upload, reference, everywhere, (0.0, 0.0, 1.0, 1.0))


@dataclass(frozen=True)
class Verifier:
    """The cascade, with its thresholds for a gallery of `works`."""

    encoder: WorkEncoder
    policy: MatchingPolicy
    works: int

    def verify(self, upload: Pixels, reference: Pixels, guess: Transform, lead: float) -> Finding | None:
        """Return what holds near a guessed transform. `lead` is how far the reference stood out in the search."""
        policy = self.policy
        transform = line_up(upload, reference, guess, policy.min_correlation)
        if transform is None or (pair := overlay(upload, reference, transform, STRUCTURE)) is None:
            return None
        structure = structure_agreement(bent := bend(pair))
        if structure.widespread < policy.min_structure:
            return None
        detail, transform, fine = _detail(upload, reference, transform, pair)
        if structure.anchored < PLAIN:
            return self._plain_copy(detail, transform, fine, bare=structure.anchored < _BARE)
        patches = compare_patches(fine, self.encoder)
        if detail >= policy.copy_from and patches.cosines.mean >= policy.copy_patches_from:
            return Finding("copy", detail, transform, patches)
        likeness = structure.mean / 2 + patches.firmness / 3 + lead / 6
        if likeness >= policy.imitation_threshold(self.works) and not only_a_pattern(bent):
            return Finding("imitation", likeness, transform, patches)
        return None

    def _plain_copy(self, detail: float, transform: Transform, fine: Overlay, *, bare: bool) -> Finding | None:
        """A plain design cannot be imitated, and a copy of it has to come two or four times as near to perfect."""
        if 1 - detail > (1 - self.policy.copy_from) / (4 if bare else 2) or (bare and not same_colours(fine)):
            return None
        patches = compare_patches(fine, self.encoder)
        if patches.cosines.mean < (1 + self.policy.copy_patches_from) / 2:
            return None
        return Finding("copy", detail, transform, patches)


def _detail(upload: Pixels, reference: Pixels, transform: Transform, pair: Overlay) -> tuple[float, Transform, Overlay]:
    """Return the agreement in fine detail at the finest scale that both images hold, and the alignment that gave it."""
    side = max(COARSE, round(min(DETAIL, pair.native)))
    fine = overlay(upload, reference, transform, side) or pair
    tries = [(detail_agreement(fine), transform, fine)]
    exact = refine(fine, transform, perspective=True)[0]
    if closer := overlay(upload, reference, exact, side):
        tries.append((detail_agreement(closer), exact, closer))
    return max(tries, key=lambda one: one[0])
