"""Fit a calibration to measured pairs. Whatever is chosen or reported comes from artists whom the fit had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

from artunmasked.arrays import Mask
from artunmasked.calibration.errors import CalibrationError
from artunmasked.evidence.examples import Example
from artunmasked.evidence.familiarity import fit_familiar
from artunmasked.evidence.fusion import Doubles, Fusion, Term, index_of, logistic, z_scores
from artunmasked.evidence.metrics import CHANNEL_OF, GAUGES
from artunmasked_client.comparisons import Threshold, Thresholds

FOLDS = 5
_LEAST_OF_EACH = 20
_RESAMPLES = 200
# How hard a channel's weights are pulled towards each other. The last is the paper's rule: a plain mean.
TIES = (1.0, 10.0, 100.0, 1e5)
_RIDGE = 0.1
_SCREENING_RECALL, _REFERRAL_PRECISION = 0.95, 0.9
# Labelled sets hold far more derivations than a review queue does, and precision falls with their share.
_DERIVED_IN_PRACTICE = 0.05
_INFLUENCE_QUANTILE = 0.75


class Quality(msgspec.Struct, frozen=True, kw_only=True):
    """How well scores tell labelled pairs apart. `calibration_error` is the expected one, over ten bins."""

    auc: float
    pr_auc: float
    calibration_error: float

    @classmethod
    def of(cls, derived: Mask, scores: Doubles) -> "Quality":
        bins = np.minimum(9, (10 * scores).astype(int))
        return cls(
            auc=round(float(roc_auc_score(derived, scores)), 4),
            pr_auc=round(float(average_precision_score(derived, scores)), 4),
            calibration_error=round(float(np.abs(np.bincount(bins, scores - derived)).sum() / len(scores)), 4),
        )


def require_enough(derived: Sequence[bool], artists: Sequence[str]) -> None:
    """Refuse pairs that are too few to fit on."""
    for label, words in ((True, "derived"), (False, "not derived")):
        theirs = [artist for artist, given in zip(artists, derived, strict=True) if given == label]
        if len(theirs) < _LEAST_OF_EACH or len(set(theirs)) < FOLDS:
            raise CalibrationError(
                f"fitting takes {_LEAST_OF_EACH} pairs that are {words}, of {FOLDS} artists or more; "
                f"there are {len(theirs)}, of {len(set(theirs))}: label more pairs"
            )


def fit_fusion(
    examples: Sequence[Example],
    *,
    pairs: str,
    embedder: str,
    captioner: str | None = None,
    ties: Sequence[float] = TIES,
    resamples: int = _RESAMPLES,
    seed: int = 0,
) -> tuple[Fusion, Quality]:
    """Return the calibration, and the quality of its scores on the held-out folds."""
    require_enough([one.derived for one in examples], [one.artist for one in examples])
    names = list(examples[0].values)
    table = _Table(
        names,
        np.array([[one.values[name] for name in names] for one in examples]),
        np.array([one.derived for one in examples]),
        np.unique([one.artist for one in examples], return_inverse=True)[1],
    )
    everything, samples = np.arange(len(examples)), table.resamples(resamples, seed)
    means, spreads = table.scale(everything)
    z = z_scores(table.values, means, spreads)
    with threadpool_limits(1, "blas"):  # the products are so small that more threads only wait for each other
        held_out = {tie: table.held_out(tie, seed) for tie in ties}
        tie = min(held_out, key=lambda one: log_loss(table.derived, logistic(held_out[one])))
        *weights, intercept = table.regress(z, everything, tie).round(4).tolist()
        refits = [table.regress(z, rows, tie).round(2).tolist() for rows in samples]

    scores = logistic(held_out[tie])
    cuts = _cuts(table.derived, scores)
    lows, highs = np.quantile([_cuts(table.derived[rows], scores[rows]) for rows in samples], [0.025, 0.975], axis=0)
    influence, screening, referral = (
        Threshold(value=round(value, 6), interval=(round(min(low, value), 6), round(max(high, value), 6)))
        for value, low, high in zip(cuts, lows.tolist(), highs.tolist(), strict=True)
    )
    isotonic = IsotonicRegression().fit(index_of(z, [CHANNEL_OF[name] for name in names]), table.derived)
    fusion = Fusion(
        pairs=pairs,
        embedder=embedder,
        captioner=captioner,
        terms=[
            Term(name=name, channel=CHANNEL_OF[name], mean=mean, spread=spread, weight=weight)
            for name, mean, spread, weight in zip(names, means.tolist(), spreads.tolist(), weights, strict=True)
        ],
        intercept=intercept,
        resamples=refits,
        thresholds=Thresholds(influence=influence, screening=screening, referral=referral),
        unrelated=round(float(np.median(held_out[tie][~table.derived])), 4),
        index_knots=list(
            zip(isotonic.X_thresholds_.round(5).tolist(), isotonic.y_thresholds_.round(5).tolist(), strict=True)
        ),
        familiar=fit_familiar([trace for one in examples for trace in one.traces]),
    )
    return fusion, Quality.of(table.derived, scores)


Rows = NDArray[np.int64]


@dataclass(frozen=True)
class _Table:
    names: list[str]
    values: Doubles  # [pairs, metrics]
    derived: Mask
    artists: Rows

    def scale(self, rows: Rows) -> tuple[Doubles, Doubles]:
        signs = np.array([-1 if GAUGES[name].distance else 1 for name in self.names])
        return self.values[rows].mean(axis=0).round(6), (signs * (self.values[rows].std(axis=0) + 1e-4)).round(6)

    def regress(self, z: Doubles, rows: Rows, tie: float) -> Doubles:
        """Return logistic weights and then the intercept. None is negative: being more alike never lowers a score."""
        channels = np.array([CHANNEL_OF[name] for name in self.names])
        together = channels[:, None] == channels
        apart = np.eye(len(channels)) - together / together.sum(axis=1)
        penalty = np.pad(tie * apart + _RIDGE * np.eye(len(channels)), (0, 1))
        inputs, labels = np.column_stack([z[rows], np.ones(len(rows))]), self.derived[rows]

        def loss(weights: Doubles) -> tuple[float, Doubles]:
            log_odds, pull = inputs @ weights, penalty @ weights
            value = np.logaddexp(0, log_odds).sum() - log_odds[labels].sum() + weights @ pull / 2
            return value, inputs.T @ (logistic(log_odds) - labels) + pull

        bounds = [(0, None)] * len(channels) + [(None, None)]
        return np.asarray(minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x)

    def held_out(self, tie: float, seed: int) -> Doubles:
        """Return each pair's log-odds, with the scale and the weights from the other folds' artists."""
        log_odds = np.empty(len(self.derived))
        folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed % 2**32)
        for train, test in folds.split(self.values, self.derived, self.artists):
            z = z_scores(self.values, *self.scale(train))
            fitted = self.regress(z, train, tie)
            log_odds[test] = z[test] @ fitted[:-1] + fitted[-1]
        return log_odds

    def resamples(self, wanted: int, seed: int) -> list[Rows]:
        """Draw whole artists, since the pairs of one are not independent."""
        rng, count, samples = np.random.default_rng(seed), self.artists.max() + 1, list[Rows]()
        while len(samples) < wanted:
            times = np.bincount(rng.integers(count, size=count), minlength=count)
            rows = np.repeat(np.arange(len(self.artists)), times[self.artists])
            if 0 < self.derived[rows].sum() < len(rows):
                samples.append(rows)
        return samples


def _cuts(derived: Mask, scores: Doubles) -> tuple[float, float, float]:
    """Return the thresholds of influence, screening and referral.

    Where the labels separate cleanly, any cut in the gap would meet both aims. So screening starts at even odds or
    sooner, and a pair is referred only if its own score reaches the precision asked of all.
    """
    false_rate, recall, cuts = roc_curve(derived, scores, drop_intermediate=False)
    share = min(_DERIVED_IN_PRACTICE, derived.mean())
    precise = share * recall * (1 - _REFERRAL_PRECISION) >= (1 - share) * false_rate * _REFERRAL_PRECISION
    referral = np.clip(cuts[precise].min(), _REFERRAL_PRECISION, 1)
    screening = min(0.5, cuts[recall >= _SCREENING_RECALL].max())
    return float(min(screening, np.quantile(scores[~derived], _INFLUENCE_QUANTILE))), float(screening), float(referral)
