import msgspec
import numpy as np
import pytest

from artunmasked.calibration.errors import CalibrationError
from artunmasked.evidence.examples import Example
from artunmasked.evidence.familiarity import Trace
from artunmasked.evidence.fitting import TIES, Quality, fit_fusion
from artunmasked.evidence.fusion import BANDS, Fusion, logistic, paper_index
from artunmasked.evidence.raters import agreement


def examples(count, seed, apart=1.0):
    """`shading` and the distance `balance` tell the label, `symmetry` points the wrong way, and the rest are noise."""
    rng, shifts = (
        np.random.default_rng(seed),
        {"shading": 2.5, "balance": -1.5, "symmetry": 1, "gram": 0, "shared_tags": 0},
    )
    trace = Trace(np.zeros(2), "00")
    return [
        Example(
            {name: rng.normal(apart * shift * derived) for name, shift in shifts.items()},
            derived,
            str(at % 50),
            (trace,) * 2,
        )
        for at, derived in enumerate(rng.random(count) < 0.3)
    ]


def fit(pairs, **options):
    return fit_fusion(pairs, pairs="made up", embedder="none", **options)


@pytest.fixture(scope="module")
def fusion():
    return fit(examples(600, seed=0))[0]


def test_the_papers_table_5_follows_from_its_channel_values():
    clip, blip = [0.88, 0.62, 0.91, 0.55, 0.77], [0.86, 0.65, 0.89, 0.58, 0.74]
    index = paper_index(np.mean([clip, blip], axis=0), [0.90, 0.68, 0.91, 0.48, 0.78])
    assert index == pytest.approx([0.885, 0.657, 0.905, 0.523, 0.767], abs=0.00051)


def test_a_fit_finds_what_tells_and_is_calibrated_on_new_pairs(fusion):
    weights = {term.name: term.weight for term in fusion.terms}
    assert weights["shading"] > weights["balance"] > 1 > 0.4 > weights["gram"] >= weights["symmetry"] == 0
    fresh = examples(3000, seed=1)
    labels, scores = np.array([one.derived for one in fresh]), logistic([fusion.log_odds(one.values) for one in fresh])
    quality = Quality.of(labels, scores)
    assert quality.auc > 0.96
    assert quality.calibration_error < 0.03
    assert labels[scores >= fusion.thresholds.referral.value].mean() >= 0.9
    assert (scores[labels] >= fusion.thresholds.screening.value).mean() >= 0.9


def test_intervals_narrow_with_more_pairs(fusion):
    values = {"shading": 1.5, "balance": -0.7}
    assert np.ptp(fit(examples(100, seed=0))[0].interval(values)) > np.ptp(fusion.interval(values)) > 0


def test_the_papers_rule_gives_a_channel_one_weight():
    weights = {term.name: term.weight for term in fit(examples(200, seed=0), ties=TIES[-1:])[0].terms}
    assert weights["shading"] == pytest.approx(weights["gram"], abs=0.01)


def test_labels_that_tell_nothing_refer_nobody():
    fusion, quality = fit(examples(200, seed=0, apart=0))
    assert quality.auc < 0.6
    assert fusion.band(0.89) != "probable_derivation"


def test_bands_rise_with_the_score_and_a_close_call_shows(fusion):
    assert [fusion.band(score) for score in (0, *fusion.cuts)] == list(BANDS)
    sensitivity = fusion.sensitivity(fusion.cuts[2])
    assert (sensitivity["0.5"], sensitivity["2"]) == ("probable_derivation", "potential_derivative")


def test_too_few_pairs_are_refused():
    with pytest.raises(CalibrationError, match="20 pairs that are derived"):
        fit(examples(40, seed=0))


@pytest.mark.parametrize("change", [{"resamples": [[1.0]]}, {"intercept": float("nan")}, {"terms": []}])
def test_a_damaged_calibration_is_refused(fusion, change):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(msgspec.to_builtins(fusion) | change, Fusion)


def test_kappas_match_a_table_worked_out_by_formula():
    # 20 + 15 of 50 agree, and chance gives 0.5 * 0.6 + 0.5 * 0.4 to Cohen and 0.55 ** 2 + 0.45 ** 2 to Fleiss.
    table = {("yes", "yes"): 20, ("yes", "no"): 5, ("no", "yes"): 10, ("no", "no"): 15}
    found = agreement([{"a": a, "b": b} for (a, b), count in table.items() for _ in range(count)] + [{"c": "yes"}])
    assert [(one.raters, one.pairs, one.value) for one in found.cohen] == [(["a", "b"], 50, 0.4)]
    assert found.fleiss.value == pytest.approx((0.7 - 0.505) / (1 - 0.505), abs=1e-4)
    assert agreement([{"a": "yes", "b": "yes"}]).fleiss.value is None
    assert agreement([{"a": "yes"}]) is None
