"""How far several raters agree on the same pairs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import msgspec
import numpy as np
from sklearn.metrics import cohen_kappa_score

Ratings = Mapping[str, str]  # one pair's labels, by rater


class Kappa(msgspec.Struct, frozen=True, kw_only=True):
    """Agreement beyond chance over so many `pairs`. It has no value where only one label was ever given."""

    raters: list[str]
    pairs: int
    value: float | None


class Agreement(msgspec.Struct, frozen=True, kw_only=True):
    """Cohen's kappa for every two raters, and Fleiss' for all."""

    cohen: list[Kappa]
    fleiss: Kappa


def agreement(pairs: Sequence[Ratings]) -> Agreement | None:
    """Return the agreement on the pairs that several have rated, if there are any."""
    if not (shared := [ratings for ratings in pairs if len(ratings) > 1]):
        return None
    both = defaultdict(list)
    for ratings in shared:
        for first, second in combinations(sorted(ratings), 2):
            both[first, second].append((ratings[first], ratings[second]))
    cohen = [Kappa(raters=list(two), pairs=len(given), value=_cohen(given)) for two, given in sorted(both.items())]
    raters = sorted({rater for ratings in shared for rater in ratings})
    return Agreement(cohen=cohen, fleiss=Kappa(raters=raters, pairs=len(shared), value=_fleiss(shared)))


def _cohen(given: list[tuple[str, str]]) -> float | None:
    return round(float(cohen_kappa_score(*np.transpose(given))), 4) if len(np.unique(given)) > 1 else None


def _fleiss(pairs: Sequence[Ratings]) -> float | None:
    """Pairs may have different numbers of raters."""
    tallies = [Counter(ratings.values()) for ratings in pairs]
    if len(labels := set().union(*tallies)) < 2:
        return None
    counts = np.array([[tally[label] for label in labels] for tally in tallies])
    raters = counts.sum(axis=1)
    observed = ((counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1))).mean()
    chance = np.square((counts / raters[:, None]).mean(axis=0)).sum()
    return round(float((observed - chance) / (1 - chance)), 4)
