import random

import pytest
from support import counts, recorded

import gatewright


def overlapping(count, gap, seed=0):
    """Normal scores of spread 1, with the good ones `gap` above the bad."""
    chance = random.Random(seed)
    return [{"label": at % 2, "score": chance.gauss(gap * (at % 2), 1)} for at in range(count)]


def choice(verifier, rows, false_pass=1, false_reject=1, **options):
    costs = {"false_pass_cost": false_pass, "false_reject_cost": false_reject}
    return gatewright.calibrate(verifier, rows, **costs, **options).run.result["choice"]


@pytest.mark.parametrize(("false_pass", "best"), [(1, 1.5), (10, 2.27), (0.1, 0.73)])
def test_the_threshold_is_near_the_one_that_theory_gives(false_pass, best):
    # Where the two densities, weighted by their costs, cross: gap / 2 + ln(ratio) / gap.
    found = choice("column:score", overlapping(6000, 3), false_pass, pass_at=9)
    assert found["recommended"]["pass_at"] == pytest.approx(best, abs=0.3)


def test_a_threshold_fitted_to_noise_is_not_flattered():
    """On the items that chose it, the best cut through noise costs about 0.40."""
    found = [choice("column:score", overlapping(60, 0, seed), seed=seed) for seed in range(40)]
    costs = [each["designs"][1]["expected_cost"] for each in found]
    assert sum(costs) / len(costs) == pytest.approx(0.5, abs=0.04)


def test_no_question_is_in_both_halves():
    rows = [{**row, "group": at // 10} for at, row in enumerate(overlapping(210, 2))]
    found = choice("column:score", rows)
    assert (found["chosen_on"], found["scored_on"]) == (100, 110)


@pytest.fixture
def designs(write):
    write(
        "gatewright.toml",
        """
        verifiers.cheap = { use = "column:a", price = 0.001 }
        verifiers.other = { use = "column:b", price = 0.001 }
        verifiers.strong = { use = "column:label", price = 0.1 }
        verifiers.two = { pair = ["cheap", "other"], adjudicator = "strong" }
        """,
    )
    chance = random.Random(0)
    return [
        {"label": good, "a": good != (chance.random() < 0.1), "b": good != (chance.random() < 0.1)}
        for good in [True, False] * 1000
    ]


@pytest.mark.parametrize(("mistake", "best"), [(0.01, "cheap"), (1, "two"), (100, "strong")])
def test_the_dearer_a_mistake_the_dearer_the_design(designs, mistake, best):
    found = choice("cheap", designs, mistake, mistake, designs=["two", "strong"])
    assert found["recommended"] == {"verifier": best, "pass_at": None}
    two = found["designs"][1]
    assert two["price"] == pytest.approx(0.002 + 0.1 * two["escalated"]["value"])
    assert two["escalated"]["total"] == found["scored_on"]
    wrong_twice = sum(row["a"] == row["b"] != row["label"] for row in designs)
    assert counts(two["all_items"]["agreed_wrong"]) == (wrong_twice, 2000, 0)


def test_a_design_that_errs_when_unsure_gains_nothing():
    rows = [{**row, "shy": row["said"] or None} for row in recorded(45, 5, 5, 45)]
    found = choice("column:shy", rows, designs=["column:said"])
    assert found["recommended"]["verifier"] == "column:said"


def test_too_few_items_recommend_nothing():
    run = gatewright.calibrate("column:said", recorded(4, 1, 1, 4), designs=["column:label"]).run
    assert run.result["choice"] is None
    assert any("Nothing is recommended" in note for note in run.result["notes"])
