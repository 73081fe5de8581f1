"""A calibration, and how it turns a pair's metrics into a score and a band."""

from collections.abc import Mapping
from typing import Annotated, get_args

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from artunmasked_client.comparisons import Band, Channel, Index, Thresholds

CHANNELS: tuple[Channel, ...] = get_args(Channel)
BANDS: tuple[Band, ...] = get_args(Band)
_MOST_Z = 3.0  # so that no metric outweighs the rest by being far outside its usual range
_ODDS_FACTORS = (0.25, 0.5, 2, 4)

Doubles = NDArray[np.float64]


def logistic(log_odds: ArrayLike) -> Doubles:
    """The paper's exp(-softplus(-z))."""
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(log_odds))))


def z_scores(values: ArrayLike, means: ArrayLike, spreads: ArrayLike) -> Doubles:
    return np.asarray(np.clip(np.subtract(values, means) / np.asarray(spreads), -_MOST_Z, _MOST_Z))


def paper_index(semantic: ArrayLike, compositional: ArrayLike) -> Doubles:
    """Give meaning and form, each from 0 to 1, an equal voice."""
    return np.asarray(np.add(semantic, compositional) / 2)


def index_of(z: Doubles, channels: list[Channel]) -> Doubles:
    """Return the paper's index of [..., metrics] z-scores, with each channel's plain mean brought into 0 to 1."""
    means = (z[..., np.array(channels) == channel].mean(axis=-1) for channel in ("semantic", "compositional"))
    return paper_index(*map(logistic, means))


class _Fitted(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Term(_Fitted, frozen=True, kw_only=True):
    """A metric's frozen z-score and its weight. The `spread` of a distance is negative, so that higher is closer."""

    name: str
    channel: Channel
    mean: float
    spread: float
    weight: Annotated[float, msgspec.Meta(ge=0)]


class Familiar(_Fitted, frozen=True, kw_only=True):
    """The calibration's images: where their descriptors lie, how far from there is too far, and their hashes."""

    centre: list[float]
    spread: list[float]
    limit: float
    hashes: list[Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$")]]


class Fusion(_Fitted, frozen=True, kw_only=True):
    """All that is fitted on labelled pairs. `pairs` says in words which they were."""

    pairs: str
    embedder: str
    captioner: str | None
    terms: list[Term]
    intercept: float
    resamples: list[list[float]]  # the weights and then the intercept, from each bootstrap sample
    thresholds: Thresholds
    unrelated: float  # the median log-odds of the pairs that are not derived
    index_knots: list[tuple[float, float]]
    familiar: Familiar

    def __post_init__(self) -> None:
        if {term.channel for term in self.terms} != set(CHANNELS) or not all(term.spread for term in self.terms):
            raise ValueError("`terms` must hold every channel, and no `spread` of 0")
        if {len(row) for row in self.resamples} != {len(self.terms) + 1} or not self.index_knots:
            raise ValueError("`resamples` or `index_knots` do not go with `terms`")
        numbers = [self.intercept, self.unrelated, *(term.mean + term.spread + term.weight for term in self.terms)]
        if not all(np.isfinite(part).all() for part in (numbers, self.resamples, self.index_knots)):
            raise ValueError("a fitted value is not a finite number")
        influence, screening, referral = self.cuts
        if not 0 <= influence <= screening <= referral <= 1:
            raise ValueError("the thresholds must rise from `influence` to `screening` to `referral`, within 0 to 1")

    @property
    def cuts(self) -> Doubles:
        return np.array([each.value for each in msgspec.structs.astuple(self.thresholds)])

    @property
    def weights(self) -> Doubles:
        return np.array([term.weight for term in self.terms])

    def z(self, values: Mapping[str, float]) -> Doubles:
        """Return each term's z-score. A metric that is left out counts as average."""
        return z_scores(*np.transpose([(values.get(t.name, t.mean), t.mean, t.spread) for t in self.terms]))

    def log_odds(self, values: Mapping[str, float]) -> float:
        return float(self.z(values) @ self.weights + self.intercept)

    def interval(self, values: Mapping[str, float]) -> tuple[float, float]:
        """Return the 95% interval of the score, over the fits to resampled artists."""
        low, high = np.quantile(np.array(self.resamples) @ np.append(self.z(values), 1), [0.025, 0.975])
        own = self.log_odds(values)
        return score_of(min(low, own)), score_of(max(high, own))

    def channels(self, values: Mapping[str, float]) -> tuple[dict[Channel, float], dict[Channel, float]]:
        """Return each channel's weighted mean z-score, and what it adds to the log-odds."""
        z, weights, means, parts = self.z(values), self.weights, {}, {}
        for channel in CHANNELS:
            within = np.array([term.channel == channel for term in self.terms])
            means[channel] = round(float(np.average(z[within], weights=weights[within] + 1e-9)), 4)
            parts[channel] = round(float(z[within] @ weights[within]), 4)
        return means, parts

    def index(self, values: Mapping[str, float]) -> Index:
        value = float(index_of(self.z(values), [term.channel for term in self.terms]))
        return Index(
            value=round(value, 4), probability=round(float(np.interp(value, *np.transpose(self.index_knots))), 4)
        )

    def band(self, score: float, odds_factor: float = 1) -> Band:
        """Return a score's band. A threshold of 1 is never reached: no score was precise enough to refer."""
        cuts = self.cuts * odds_factor / (1 + self.cuts * (odds_factor - 1))
        return BANDS[np.count_nonzero((score >= cuts) & (self.cuts < 1))]

    def sensitivity(self, score: float) -> dict[str, Band]:
        return {f"{factor:g}": self.band(score, factor) for factor in _ODDS_FACTORS}


def score_of(log_odds: float) -> float:
    """Return the score as it is reported."""
    return round(float(logistic(log_odds)), 6)
