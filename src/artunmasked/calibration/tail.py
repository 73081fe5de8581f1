"""The highest scores of unrelated pictures, which thin out exponentially."""

import math
from collections.abc import Sequence

import msgspec
from scipy.special import gammaincinv

from artunmasked.calibration.counting import RISK
from artunmasked.evaluation.rates import Rate

FEWEST_SCORES = 20  # for a tail to be fitted
_LONGEST_TAIL = 100
_FEWEST_ALIKE = 10  # high scores that, with no lower ones, are taken for chance on this encoder
_ASSUMED_WEIGHT = 10  # how many scores an assumed scale counts for
_UNLIKELY = 0.01  # that chance gives any score in the sample that is taken for a replica


class Estimate(msgspec.Struct, frozen=True):
    """A figure that comes from a model, with its interval."""

    value: float
    low: float
    high: float


class Tail(msgspec.Struct, frozen=True, kw_only=True):
    """A `share` of images score above `start`, and that share falls e-fold with each `scale`."""

    start: float
    share: Rate
    scale: Estimate
    fitted: bool  # or else the scores were too few, and the scale is assumed

    def rate_at(self, threshold: float) -> Estimate:
        """Return the share of images that reach a threshold beyond `start`."""
        share, scale, beyond = self.share, self.scale, max(0.0, threshold - self.start)
        ends = (share.value, scale.value), (share.low, scale.low), (share.high, scale.high)
        return Estimate(*(above * math.exp(-beyond / fall) for above, fall in ends))

    def threshold_for(self, rate: float) -> float:
        """Return the threshold at which the top of the interval is `rate`."""
        return self.start + self.scale.high * max(0.0, math.log(self.share.high / rate))


def fit_tail(scores: Sequence[float], total: int, assumed_scale: float) -> Tail:
    """Fit the upper half of the scores that `total` images gave. There must be at least one."""
    start, count, mean = _excess(sorted(scores))
    fitted = len(scores) >= FEWEST_SCORES and mean > 0
    if fitted:  # the sum of exponential excesses has a gamma distribution
        scale = Estimate(mean, *(float(count * mean / gammaincinv(count, end)) for end in (1 - RISK, RISK)))
    else:
        scale = Estimate(*[_steadied(count, mean, assumed_scale)] * 3)
    return Tail(start=start, share=Rate.of(count, total), scale=scale, fitted=fitted)


def highest_by_chance(scores: Sequence[float], trusted_below: float, assumed_scale: float) -> float:
    """Return the score beyond which the tail explains no match, so that it is probably a true replica.

    The tail is grown from below, since a fit to all the scores would stretch to take the replicas in.
    """
    ordered = sorted(scores)
    kept = max(sum(score < trusted_below for score in ordered), len(ordered) // 4 * (len(ordered) >= _FEWEST_ALIKE))
    limit = trusted_below
    while kept:
        start, count, mean = _excess(ordered[:kept])
        reach = _steadied(count, mean, assumed_scale) * math.log((count + 1) / _UNLIKELY)
        limit = max(limit, ordered[kept - 1], start + reach)
        if kept == len(ordered) or ordered[kept] > limit:
            break
        kept += 1
    return limit


def _steadied(count: int, mean: float, assumed: float) -> float:
    """Return a scale that is at least the assumed one, and that a score or two cannot stretch far."""
    return max(assumed, (count * mean + _ASSUMED_WEIGHT * assumed) / (count + _ASSUMED_WEIGHT))


def _excess(ordered: Sequence[float]) -> tuple[float, int, float]:
    """Return where the tail starts, how many scores lie beyond, and how far on average."""
    count = min(len(ordered) // 2, _LONGEST_TAIL)
    start, *beyond = ordered[-count - 1 :]
    return start, count, sum(score - start for score in beyond) / max(1, count)
