"""The thresholds that verdicts depend on, and the values that each may take."""

import math
from typing import Annotated

import msgspec

from artunmasked.evidence.fusion import Fusion

# A range also keeps out NaN, which would fail every comparison and so switch its check off.
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Agreement = Annotated[float, msgspec.Meta(ge=-1, le=1)]  # a cosine or a correlation


class _Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def _check_order(self, lower: str, upper: str) -> None:
        if getattr(self, lower) > getattr(self, upper):
            raise ValueError(f"`{lower}` ({getattr(self, lower)}) is above `{upper}` ({getattr(self, upper)})")


class DetectionPolicy(_Thresholds, frozen=True, kw_only=True):
    """Thresholds on the probability that an image was generated."""

    human_below: Share
    ai_from: Share
    more_tiles_from: Share  # a first tile that scores between these two is a close call
    more_tiles_below: Share

    def __post_init__(self) -> None:
        self._check_order("human_below", "ai_from")
        self._check_order("more_tiles_from", "more_tiles_below")


class MatchingPolicy(_Thresholds, frozen=True, kw_only=True):
    """Thresholds of the matching cascade, in the order that a candidate meets them."""

    panels: Annotated[int, msgspec.Meta(ge=0, le=16)]  # pictures within an upload to search for on their own
    candidates: Annotated[int, msgspec.Meta(ge=1, le=1000)]  # nearest works to look at
    chance_similarity: Agreement  # what unrelated works reach in a search; a candidate's lead is counted from here up
    min_promise: Share  # the patches' support for their best layout, and the lead
    keypoints_from: Share  # the lead that earns a second try, by keypoints
    min_correlation: Agreement  # of the two images once lined up, at the coarsest scale
    min_structure: Agreement  # agreement in shading
    copy_from: Agreement  # agreement in fine detail
    copy_patches_from: Agreement  # mean patch cosine; below it the edges were kept, but the surface was made again
    imitation_from: Share  # shading, patches and lead together
    # More works hold more chance likenesses, so beyond this many, `imitation_from` rises with each tenfold growth.
    steady_up_to: Annotated[int, msgspec.Meta(ge=1)]
    tenfold_rise: Share
    # The gate: in a bundle that has CLIP, the cosines of the class tokens that an imitation needs as well.
    dino_from: Agreement = -1.0
    clip_from: Agreement = -1.0

    def imitation_threshold(self, works: int) -> float:
        """Return the score that an imitation needs in a gallery of this size."""
        return self.imitation_from + self.tenfold_rise * math.log10(max(1, works / self.steady_up_to))


class ErrorRate(_Thresholds, frozen=True, kw_only=True):
    """How many human images were labelled `ai` from their pixels at one threshold, and which `images` they were."""

    ai_from: Share
    accused: Annotated[int, msgspec.Meta(ge=0)]
    humans: Annotated[int, msgspec.Meta(ge=1)]
    images: str

    def __post_init__(self) -> None:
        self._check_order("accused", "humans")


class PublishedRules(_Thresholds, frozen=True, kw_only=True):
    """The paper's thresholds, from its sections 5.4 and 5.5. It names none for detection."""

    ai_from: Share = 0.5
    dino_from: Agreement = 0.85
    clip_from: Agreement = 0.75
    patch_max_from: Agreement = 0.985
    patch_min_from: Agreement = 0.975


class Policy(_Thresholds, frozen=True, kw_only=True, omit_defaults=True):
    """Every threshold that a verdict depends on. Without `evidence`, comparisons use the shipped calibration."""

    detection: DetectionPolicy
    matching: MatchingPolicy
    evidence: Fusion | None = None
    published: PublishedRules | None = None  # if given, these decide in place of `detection` and `matching`
    error_rate: ErrorRate | None = None  # decides nothing: dossiers quote it
