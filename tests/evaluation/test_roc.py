import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from artunmasked.evaluation import roc


def scores(humans, generated, decimals=2):
    rng = np.random.default_rng(0)
    return rng.beta(2, 4, humans).round(decimals), rng.beta(4, 2, generated).round(decimals)


def reference(human, generated):
    return roc_auc_score([0] * len(human) + [1] * len(generated), [*human, *generated])


@pytest.mark.parametrize("sizes", [(1, 1), (300, 20), (20, 300), (500, 500)])
@pytest.mark.parametrize("decimals", [0, 1, 4])
def test_the_area_and_the_curve_agree_with_scikit_learn_whatever_the_ties(sizes, decimals):
    sides = scores(*sizes, decimals)
    accused, caught = np.transpose(roc.curve(*sides))
    assert roc.auc(*sides).value == pytest.approx(reference(*sides))
    assert np.diff(accused) @ (caught[1:] + caught[:-1]) / 2 == pytest.approx(reference(*sides))


def test_the_interval_is_seeded_and_is_that_of_resampling_the_images():
    sides, rng = scores(150, 60), np.random.default_rng(1)
    drawn = ([rng.choice(side, len(side)) for side in sides] for _ in range(2000))
    areas = [(np.sign(generated[:, None] - human).mean() + 1) / 2 for human, generated in drawn]
    found = roc.auc(*sides, seed=3)
    assert (found.low, found.high) == pytest.approx(tuple(np.quantile(areas, [0.025, 0.975])), abs=0.006)
    assert found == roc.auc(*sides, seed=3) != roc.auc(*sides, seed=4)


def test_an_operating_point_spends_its_budget_and_ties_never_overspend_it():
    point = roc.operating_point(np.arange(300) / 300, [0.5, 296 / 300, 0.995], 0.01)
    assert (point.accused.count, point.caught.count) == (3, 1)
    point = roc.operating_point([0.1] * 296 + [0.9] * 4, [0.9, 0.95], 0.01)
    assert (point.above, point.accused.count, point.caught.count) == (0.9, 0, 1)
