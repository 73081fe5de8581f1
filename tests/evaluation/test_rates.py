import pytest
from scipy.stats import binomtest

from artunmasked.evaluation.rates import Rate


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (13, 1000), (0, 30_000), (99_999, 100_000)])
@pytest.mark.parametrize("confidence", [0.9, 0.95])
def test_the_interval_is_the_exact_one(count, total, confidence):
    rate = Rate.of(count, total, confidence=confidence)
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(count, total).proportion_ci(confidence)))


def test_text_never_rounds_to_never_or_always():
    assert str(Rate.of(13, 1000)) == "1.3% (0.69-2.2)"
    assert str(Rate.of(0, 30_000)) == "0% (0-0.012)"
    assert str(Rate.of(9999, 10_000)).startswith("99.990% ")


@pytest.mark.parametrize(("count", "total"), [(0, 0), (3, 2), (-1, 2)])
def test_what_is_no_rate_is_refused(count, total):
    with pytest.raises(ValueError, match="not a rate"):
        Rate.of(count, total)
