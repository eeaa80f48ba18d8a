"""Which design, and which threshold, costs least: chosen on half the items, scored on the rest."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from gatewright.calibrate.figures import grouped, routes
from gatewright.calibrate.trial import Outcome, labelled_as, mistakes, share
from gatewright.core import InputError
from gatewright.verifiers import Scale

MIN_IN_EACH_HALF = 10


@dataclass(frozen=True)
class Costs:
    """Of each mistake, in the currency of the models' prices."""

    false_pass: float = 1.0
    false_reject: float = 1.0

    def __post_init__(self) -> None:
        if not all(0 < each < math.inf for each in (self.false_pass, self.false_reject)):
            raise InputError("The cost of a false pass or of a false rejection must be above zero.")

    def of_mistake(self, outcome: Outcome) -> float:
        return self.false_reject if outcome.trial.good else self.false_pass

    def expected(self, outcomes: Sequence[Outcome]) -> float:
        """For one item. An error is charged as a mistake, so that failing never pays."""
        lost = sum(self.of_mistake(each) for each in outcomes if not each.right)
        return (lost + sum(each.verdict.cost for each in outcomes)) / len(outcomes)


def is_graded(outcomes: Sequence[Outcome]) -> bool:
    """Could another threshold give other verdicts, short of all one way?"""
    rewards = {each.verdict.reward for each in outcomes} - {None}
    return len(rewards) > 2 or (
        len(rewards) == 2 and len({e.accepted for e in outcomes} - {None}) < 2
    )


def choose(
    designs: Mapping[str, Sequence[Outcome]], costs: Costs, pairs: bool, seed: int
) -> dict[str, Any] | None:
    """Each design has an outcome for the same items. None where they are too few to halve."""
    items = next(iter(designs.values()))
    clusters = list(grouped(items, lambda each: each.trial.cluster))
    for_choosing = set(random.Random(seed).sample(clusters, len(clusters) // 2))

    def half(outcomes: Sequence[Outcome], choosing: bool) -> list[Outcome]:
        return [each for each in outcomes if (each.trial.cluster in for_choosing) == choosing]

    halves = half(items, True), half(items, False)
    lack_a_label = not pairs and any(len({e.trial.good for e in each}) < 2 for each in halves)
    if min(map(len, halves)) < MIN_IN_EACH_HALF or lack_a_label:
        return None
    options: list[tuple[str, float | None, Sequence[Outcome]]] = []
    for name, outcomes in designs.items():
        options.append((name, None, outcomes))
        bar = _threshold(half(outcomes, True), costs) if is_graded(outcomes) and not pairs else None
        if bar is not None:
            scale = Scale(bar, basis="given")
            options.append(
                (name, bar, [replace(e, verdict=scale.apply(e.verdict)) for e in outcomes])
            )
    best = min(options, key=lambda option: costs.expected(half(option[2], True)))
    scoring = halves[1]
    return {
        "false_pass_cost": costs.false_pass,
        "false_reject_cost": costs.false_reject,
        "chosen_on": len(halves[0]),
        "scored_on": len(scoring),
        "recommended": {"verifier": best[0], "pass_at": best[1]},
        "designs": [
            {"verifier": name, "pass_at": bar, **_scored(half(outcomes, False), costs)}
            | {"all_items": {"accuracy": share(outcomes, lambda e: e.right), **routes(outcomes)}}
            for name, bar, outcomes in options
        ],
        "accept_all": costs.false_pass * len(labelled_as(False, scoring)) / len(scoring),
        "reject_all": costs.false_reject * len(labelled_as(True, scoring)) / len(scoring),
    }


def _scored(outcomes: Sequence[Outcome], costs: Costs) -> dict[str, Any]:
    return {
        "expected_cost": costs.expected(outcomes),
        "price": sum(each.verdict.cost for each in outcomes) / len(outcomes),
        "accuracy": share(outcomes, lambda each: each.right),
        "false_alarms": mistakes(labelled_as(True, outcomes)),
        "misses": mistakes(labelled_as(False, outcomes)),
        "escalated": routes(outcomes)["escalated"],
    }


def _threshold(outcomes: Sequence[Outcome], costs: Costs) -> float | None:
    """The cheapest cut between two rewards. Of equally cheap ones, that in the widest gap."""
    judged = [each for each in outcomes if each.verdict.reward is not None]
    by_reward = grouped(judged, lambda each: each.verdict.reward or 0.0)
    cost, cuts = 0.0, []
    for below, above in pairwise(sorted(by_reward)):
        for each in by_reward[below]:
            cost += costs.false_reject if each.trial.good else -costs.false_pass
        cuts.append((round(cost, 9), below - above, below, above))
    return _shortest_between(*min(cuts)[2:]) if cuts else None


def _shortest_between(below: float, above: float) -> float:
    """A number that is easy to type, in the middle half of the gap."""
    middle = (below + above) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((each for each in rounded if abs(each - middle) <= (above - below) / 4), middle)
