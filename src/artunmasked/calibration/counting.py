"""Thresholds that rest on counts alone, and so hold whatever the scores' distribution."""

import math
from bisect import bisect_right
from collections.abc import Iterable

from artunmasked.calibration.errors import CalibrationError
from artunmasked.evaluation.rates import CONFIDENCE, Rate

STEP = 1e-4  # results round scores and probabilities to this
RISK = (1 - CONFIDENCE) / 2  # that a true value lies above its interval


def check_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise CalibrationError(f"a rate must lie between 0 and 1, not {rate:g}")


def images_needed(rate: float) -> int:
    """Return how many images must all pass to show that a rate is met."""
    return math.ceil(math.log(RISK) / math.log1p(-rate))


def counted_threshold(scores: Iterable[float], total: int, rate: float) -> float | None:
    """Return the lowest threshold at which the whole interval of the share that reaches it is within `rate`.

    Of `total` images, those without a score never reach it. None means that they are too few to tell.
    """
    allowed = bisect_right(range(total), rate, key=lambda count: Rate.of(count, total).high) - 1
    if allowed < 0:
        return None
    highest = sorted(scores, reverse=True)
    return highest[allowed] + STEP if allowed < len(highest) else 0.0


def rounded_up(threshold: float) -> float:
    return math.ceil(round(threshold / STEP, 6)) / round(1 / STEP)


def share_reaching(scores: Iterable[float], total: int, threshold: float) -> Rate:
    return Rate.of(sum(score >= threshold for score in scores), total)
