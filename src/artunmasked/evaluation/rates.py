"""A measured share, with how far the truth may lie from it."""

import math

import msgspec
from scipy.special import betaincinv

CONFIDENCE = 0.95


class Rate(msgspec.Struct, frozen=True, kw_only=True):
    """`count` out of `total`, as a share `value` with an exact binomial (Clopper-Pearson) interval."""

    count: int
    total: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int, *, confidence: float = CONFIDENCE) -> "Rate":
        """The interval is two-sided: for a one-sided 95% bound, ask for 0.9."""
        count, total = int(count), int(total)  # numpy's integers are not JSON
        if total < 1 or not 0 <= count <= total:
            raise ValueError(f"{count} out of {total} is not a rate")
        if not 0 < confidence < 1:
            raise ValueError(f"the confidence must lie between 0 and 1, not {confidence}")
        tail = (1 - confidence) / 2
        low = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
        high = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
        return cls(count=count, total=total, value=count / total, low=low, high=high)

    def __str__(self) -> str:
        return f"{_percent(self.value)}% ({_percent(self.low)}-{_percent(self.high)})"


def _percent(share: float) -> str:
    """Keep two figures of the distance from 0 or 100, so that nothing rounds to never or always."""
    distance = round(100 * min(share, 1 - share), 12)
    decimals = max(1, 1 - math.floor(math.log10(distance))) if distance else 0
    return f"{100 * share:.{decimals}f}"
