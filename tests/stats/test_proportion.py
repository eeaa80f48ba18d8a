import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from gatewright.stats import rate


@pytest.mark.parametrize(
    ("count", "total"),
    [(0, 5), (1, 3), (9, 10), (36, 36), (137, 816), (1, 10**6), (400_000, 10**6)],
)
def test_interval_matches_statsmodels(count, total):
    found = rate(count, total)
    assert (found.low, found.high) == pytest.approx(
        proportion_confint(count, total, method="beta"), rel=1e-8
    )


@pytest.mark.parametrize("truth", [0.01, 0.3, 0.5, 0.97])
@pytest.mark.parametrize("total", [5, 20, 200])
def test_simulated_coverage_is_at_least_nominal(truth, total):
    intervals = [rate(count, total) for count in range(total + 1)]
    covers = np.array([found.low <= truth <= found.high for found in intervals])
    draws = np.random.default_rng(0).binomial(total, truth, 20_000)
    assert covers[draws].mean() >= 0.945


def test_no_verdicts_give_no_value():
    found = rate(0, 0, errors=4)
    assert (found.value, found.low, found.high) == (None, 0.0, 1.0)
    assert str(found) == "0 of 0, and 4 errors"


def test_a_rate_is_never_shown_bare():
    assert str(rate(1, 3, errors=1)) == "1 of 3 (33.3%, 95% interval 0.8% to 90.6%), and 1 error"
