"""How well a probability ranks generated images above human ones, wherever the threshold is put."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from artunmasked.evaluation.rates import CONFIDENCE, Rate

_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 50
# The rule of three: with fewer than 3 / rate images, even no accusation at all does not show that the rate is met.
_EXPECTED_ACCUSATIONS = 3


class Auc(msgspec.Struct, frozen=True, kw_only=True):
    """The area under the ROC curve, with a percentile bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ({self.low:.4f}-{self.high:.4f})"


class OperatingPoint(msgspec.Struct, frozen=True, kw_only=True):
    """What comes of accusing every image whose probability is `above`: the lowest threshold within the `budget`."""

    budget: float
    above: float
    accused: Rate
    caught: Rate


def auc(human: ArrayLike, generated: ArrayLike, *, seed: int = 0) -> Auc:
    """Return the chance that a generated image outranks a human one. A tie counts a half."""
    humans, others = _tied_counts(_sorted(human), _sorted(generated))
    rng, areas = np.random.default_rng(seed), []
    # Drawing the counts is drawing the images, at a cost that does not grow with their number.
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = [rng.multinomial(side.sum(), side / side.sum(), _RESAMPLES_AT_ONCE) for side in (humans, others)]
        areas.append(_area(*drawn))
    low, high = np.quantile(areas, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Auc(value=float(_area(humans, others)), low=float(low), high=float(high))


def humans_needed(budget: float) -> int:
    """Return how many human images it takes to measure a false-accusation rate."""
    return math.ceil(_EXPECTED_ACCUSATIONS / budget)


def operating_point(human: ArrayLike, generated: ArrayLike, budget: float) -> OperatingPoint:
    """Return the catch when at most a share `budget` of these human images may be accused."""
    sides = _sorted(human), _sorted(generated)
    above = sides[0][::-1][int(round(budget * len(sides[0]), 9))]
    accused, caught = (Rate.of(np.count_nonzero(side > above), len(side)) for side in sides)
    return OperatingPoint(budget=budget, above=float(above), accused=accused, caught=caught)


def curve(human: ArrayLike, generated: ArrayLike) -> list[tuple[float, float]]:
    """Return the ROC curve, as shares (accused, caught) from (0, 0) to (1, 1)."""
    counts = np.stack(_tied_counts(_sorted(human), _sorted(generated)), axis=1)[::-1]
    shares = counts[counts.any(axis=1)].cumsum(axis=0) / counts.sum(axis=0)
    return [(0.0, 0.0), *map(tuple, shares.tolist())]


def _sorted(probabilities: ArrayLike) -> NDArray[np.float64]:
    ordered = np.sort(np.asarray(probabilities, np.float64), kind="stable")  # one pass, if they are in order already
    if not ordered.size:
        raise ValueError("ranking needs both human and generated images")
    return ordered


def _tied_counts(human: NDArray[np.float64], generated: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Count each side at every value of the smaller side, and in the gaps, where the larger side has no rival."""
    values = np.unique(min(human, generated, key=len))

    def counts(side: NDArray[np.float64]) -> NDArray[Any]:
        edges = np.stack([side.searchsorted(values, "left"), side.searchsorted(values, "right")], axis=1)
        return np.diff(edges.ravel(), prepend=0, append=len(side))

    return counts(human), counts(generated)


def _area(human: NDArray[Any], generated: NDArray[Any]) -> NDArray[np.float64]:
    outranked = human.cumsum(axis=-1) - human / 2  # [..., ranks]
    return np.asarray((generated * outranked).sum(axis=-1) / human.sum(axis=-1) / generated.sum(axis=-1))
