from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar

from gatewright.stats.paired import paired_test


def items(nets):
    return [
        (cluster, 1 if net > 0 else -1) for cluster, net in enumerate(nets) for _ in range(abs(net))
    ]


def exact_mcnemar(wins, losses):
    return mcnemar([[0, wins], [losses, 0]], exact=True).pvalue


def convolved(nets):
    chances = np.ones(1)
    for size in np.abs(nets):
        chances = (np.pad(chances, (0, 2 * size)) + np.pad(chances, (2 * size, 0))) / 2
    sums = np.arange(len(chances)) - np.abs(nets).sum()
    return chances[np.abs(sums) >= abs(sum(nets))].sum()


def simulate(sizes, discordance, correlation, trials):
    """Each cluster's wins and losses for each trial, when neither verifier is better."""
    random, shape = np.random.default_rng(0), (trials, len(sizes))
    if correlation == 0:
        leanings = 0.5
    elif correlation == 1:
        leanings = random.binomial(1, 0.5, shape)
    else:
        leanings = random.beta(*[(1 / correlation - 1) / 2] * 2, shape)
    discordant = random.binomial(sizes, discordance, shape)
    wins = random.binomial(discordant, leanings)
    return wins, discordant - wins


@pytest.mark.parametrize(
    ("wins", "losses"), [(1, 0), (0, 6), (5, 5), (4, 5), (3, 12), (200, 10), (20_300, 20_000)]
)
def test_one_item_a_cluster_is_exact_mcnemar(wins, losses):
    found = paired_test(enumerate([1] * wins + [0] * 9 + [-1] * losses))
    assert found == pytest.approx(exact_mcnemar(wins, losses), rel=1e-9, abs=0)
    assert type(found) is float


@pytest.mark.parametrize("rows", [[], [("a", 0), ("b", 0)], [("a", 1), ("a", -1)], [("a", 1)] * 99])
def test_no_evidence_gives_one(rows):
    assert paired_test(rows) == 1.0


@settings(deadline=None)
@given(st.lists(st.integers(-9, 9), max_size=9))
def test_it_matches_enumeration(nets):
    flipped = [sum(signed) for signed in product(*[(net, -net) for net in nets])]
    expected = np.mean(np.abs(flipped) >= abs(sum(nets)))
    assert paired_test(items(nets)) == pytest.approx(expected)


def test_it_stays_exact_with_500_clusters_above_the_smallest():
    nets = [1] * 900 + [-1] * 800 + [2, -3, 5, -4, 1, 2] * 100
    assert paired_test(items(nets)) == pytest.approx(convolved(nets), rel=1e-9, abs=0)


@pytest.mark.parametrize(("scale", "giants"), [(1, []), (3, []), (1, [2000])])
def test_the_approximation_is_close(scale, giants):
    nets = [scale * net for net in [1, -1, 2, -2, 3, -3] * 250 + [2] * 80] + giants
    assert paired_test(items(nets)) == pytest.approx(convolved(nets), rel=2e-3)


def test_very_large_clusters():
    assert paired_test(items([50_000 + index for index in range(6)])) == pytest.approx(2 / 2**6)


@pytest.mark.parametrize(("discordance", "correlation"), [(0.5, 0), (0.1, 0.3), (0.5, 1)])
@pytest.mark.parametrize("shape", ["equal", "unequal"])
@pytest.mark.parametrize("clusters", [8, 40, 300])
def test_simulated_false_positives(clusters, shape, discordance, correlation):
    sizes = [4 if shape == "equal" else 1 if index % 10 else 25 for index in range(clusters)]
    wins, losses = simulate(sizes, discordance, correlation, trials=200)
    assert np.mean([paired_test(items(nets)) <= 0.05 for nets in (wins - losses).tolist()]) <= 0.08


def test_ignoring_clusters_finds_differences_that_are_not_there():
    wins, losses = simulate([4] * 40, 0.5, 1, trials=200)
    pairs = zip(wins.sum(axis=1), losses.sum(axis=1), strict=True)
    assert np.mean([exact_mcnemar(*pair) <= 0.05 for pair in pairs]) > 0.12
