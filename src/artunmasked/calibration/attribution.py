"""Fit the weights of attribution's evidence, and the threshold for naming an artist, on trials among known artists."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.optimize

from artunmasked.attribution.profiles import artist_profile, set_profile
from artunmasked.attribution.ranking import Comparison, Ranker, probabilities
from artunmasked.attribution.recipe import Recipe, Weights
from artunmasked.attribution.styles import Styles
from artunmasked.matching.projections import unit

Trial = tuple[Comparison, int | None]  # a set against a gallery, and the number of its artist if they are there

FALSE_ATTRIBUTIONS = 0.05  # of the sets by nobody in the gallery
_GALLERY_SIZES, _SET_SIZES, _MOST_WORKS = (1, 2, 6, 6, 20, 60), (1, 2, 5, 10, 30), (2, 10, 100, 100)
_SETS_A_GALLERY = 6
_ALIKE_UP_TO = 6  # artists; half of such galleries, and their strangers, are all of one school
_THEMED = 0.4  # the share of the sets that keep to one subject or period


def fit_weights(artists: Sequence[Styles], recipe: Recipe, *, seed: int, galleries: int) -> tuple[Weights, float]:
    """Return the weights, and the probability from which a set is to be called that of someone in the gallery."""
    trials = list(_trials(artists, recipe, galleries, np.random.default_rng(seed)))
    weights = _fit_weights(trials)
    strangers = [probabilities(each.log_odds(weights)).sum() for each, artist in trials if artist is None]
    # Where no stranger comes close, the quantile is next to 0, and would name someone for any set.
    return weights, max(0.5, round(float(np.quantile(strangers, 1 - FALSE_ATTRIBUTIONS)), 3))


def _trials(artists: Sequence[Styles], recipe: Recipe, galleries: int, rng: np.random.Generator) -> Iterator[Trial]:
    """Draw galleries and sets of many sizes. Half of the sets are by an artist in the gallery."""
    means = unit(np.stack([works["vector"].mean(axis=0, dtype=np.float32) for works in artists]))
    for _ in range(galleries):
        size = min(rng.choice(_GALLERY_SIZES), len(artists) // 2)
        order = rng.permutation(len(artists))
        if size <= _ALIKE_UP_TO and rng.random() < 0.5:
            order = rng.permutation(np.argsort(-means @ means[order[0]])[: 2 * size])
        drawn = [rng.permutation(artists[number]) for number in order]
        kept = [min(max(_SET_SIZES), len(works) * 5 // 8) for works in drawn]
        enrolled = [works[start:][: rng.choice(_MOST_WORKS)] for works, start in zip(drawn[:size], kept, strict=False)]
        ranker = Ranker([artist_profile(works, recipe) for works in enrolled], recipe.rule)
        for number in (*rng.integers(size, size=_SETS_A_GALLERY), *rng.integers(size, len(drawn), _SETS_A_GALLERY)):
            spare = drawn[number][: kept[number]]
            if rng.random() < _THEMED:
                vectors = spare["vector"].astype(np.float32)
                spare = spare[np.argsort(-vectors @ vectors[0])]
            images = set_profile(spare[: rng.choice(_SET_SIZES)], recipe)
            yield ranker.compare(images), int(number) if number < size else None


def _fit_weights(trials: Sequence[Trial]) -> Weights:
    def weights(values: Sequence[float]) -> Weights:
        return Weights(**dict(zip(Weights.__struct_fields__, values, strict=True)))

    def loss(values: Sequence[float]) -> float:
        tried, total = weights(values), 0.0
        for comparison, artist in trials:
            log_odds = comparison.log_odds(tried)
            total += np.logaddexp.reduce(log_odds, initial=0) - (0 if artist is None else log_odds[artist])
        return total / len(trials)

    bounds = [(0, 100), (-100, 0), (0, 100), (-100, 0), (0.1, 100), (-100, 100)]
    fitted = scipy.optimize.minimize(loss, [14, -6, 1, -15, 10, 2], bounds=bounds, tol=1e-5)
    return weights(fitted.x.round(2).tolist())
