"""The thresholds that verdicts depend on, and the values that each may take."""

from typing import Annotated

import msgspec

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

    candidates: Annotated[int, msgspec.Meta(ge=1, le=1000)]  # nearest works to look at
    min_support: Share  # of the patches for their best layout
    min_correlation: Agreement  # of the two images once lined up, at the coarsest scale
    min_structure: Agreement  # agreement in shading
    copy_from: Agreement  # agreement in fine detail
    imitation_from: Agreement  # structure and mean patch cosine together


class Policy(_Thresholds, frozen=True, kw_only=True):
    """Every threshold that a verdict depends on."""

    detection: DetectionPolicy
    matching: MatchingPolicy
