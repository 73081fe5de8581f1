"""Set the score that an imitation needs, from the scores of pictures that should match nothing."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec

from artunmasked.calibration.counting import STEP, counted_threshold, images_needed, rounded_up, share_reaching
from artunmasked.calibration.errors import CalibrationError
from artunmasked.calibration.tail import Estimate, Tail, fit_tail, highest_by_chance
from artunmasked.evaluation.rates import Rate
from artunmasked.policy import MatchingPolicy

COPY = math.inf  # stands for a copy's score: no threshold on imitations turns it away
_LEAST_SCALE = 0.005  # for a policy that does not rise at all


class Imitations(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of the share of images that are flagged at the new threshold."""

    basis: Literal["counted", "extrapolated", "too_little_data"]
    scored: int  # images that had a score by chance
    set_aside_above: float | None  # higher scores were taken for true replicas; None if all flags count
    counted: Rate
    counted_with_set_aside: Rate
    extrapolated: Estimate | None
    tail: Tail | None


def fit_imitations(
    scores: Sequence[float],
    total: int,
    rate: float,
    start: MatchingPolicy,
    works: int,
    *,
    searched: float = 1.0,
    all_flags: bool = False,
) -> tuple[MatchingPolicy, Imitations]:
    """Return a policy that flags at most `rate` of images in a gallery of `works`, and the evidence.

    `scores` are the best of each of the `total` images that matched at all, against a share `searched` of the
    gallery. Copies and replicas count towards the rate only with `all_flags`.
    """
    before, assumed = start.imitation_threshold(works), max(start.tenfold_rise / math.log(10), _LEAST_SCALE)
    limit = highest_by_chance([score for score in scores if score != COPY], before, assumed)
    chance = [score for score in scores if score <= limit]
    flaggable, images = (scores, total) if all_flags else (chance, total - len(scores) + len(chance))
    if not images:
        raise CalibrationError("every image matched a work, so none shows what chance does: give unrelated uploads")
    aim = rate * searched
    tail = fit_tail(chance, images, assumed) if chance else None
    threshold = counted_threshold(flaggable, images, aim)
    if all_flags and threshold in (None, COPY):
        raise CalibrationError(_out_of_reach(scores, total, rate))
    if threshold is None:
        threshold = max(tail.threshold_for(aim), max(chance) + STEP) if tail else 0.0

    if tail and tail.fitted:
        # Short of the tail the scores thin out more slowly, so no rise would hold the rate as the gallery grows.
        policy = _steady(start, max(threshold, tail.start), works, tail.scale.high * math.log(10))
    elif threshold > before:
        policy = _steady(start, threshold, works, start.tenfold_rise)
    else:
        policy = start
    threshold = policy.imitation_threshold(works)
    counted = share_reaching(flaggable, images, threshold)
    modelled = tail.rate_at(threshold) if tail and tail.fitted and counted.high > aim else None
    return policy, Imitations(
        basis="counted" if counted.high <= aim else "extrapolated" if modelled else "too_little_data",
        scored=len(chance),
        set_aside_above=None if all_flags else round(limit, 4),
        counted=counted,
        counted_with_set_aside=share_reaching(scores, total, threshold),
        extrapolated=modelled and Estimate(*(share / searched for share in msgspec.structs.astuple(modelled))),
        tail=tail,
    )


def _steady(start: MatchingPolicy, threshold: float, works: int, rise: float) -> MatchingPolicy:
    return msgspec.structs.replace(
        start, imitation_from=rounded_up(min(1, threshold)), steady_up_to=works, tenfold_rise=rounded_up(min(1, rise))
    )


def _out_of_reach(scores: Sequence[float], total: int, rate: float) -> str:
    copies = share_reaching(scores, total, COPY)
    if copies.value >= rate:
        return (
            f"no threshold flags as few as {100 * rate:g}% of this traffic, since {copies} of it is copies of the "
            "gallery's works: allow more flags, or set a rate of false flags alone"
        )
    needed = "more" if copies.count else f"at least {images_needed(rate):,}"
    return (
        f"{total:,} uploads, of which {copies.count:,} are copies, cannot show that at most {100 * rate:g}% are "
        f"flagged: give {needed}, or set a rate of false flags alone"
    )
