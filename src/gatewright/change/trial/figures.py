"""What became of each model's attempts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gatewright.change.reasons import MEANINGS
from gatewright.stats import rate
from gatewright.stats.paired import paired_test
from gatewright.store import Record

Trail = Sequence[Record]


def arm_figures(trails: Sequence[Trail], attempts: int) -> dict[str, Any]:
    """In the funnel an attempt counts once, under its first reason."""
    errors = sum(each[-1].verdict.status == "error" for each in trails)
    every = [record.verdict for trail in trails for record in trail]
    refused = Counter(each.reasons[0] for each in every if each.rejected)

    def survival(within: int) -> dict[str, Any]:
        count = sum(each[-1].verdict.accepted and len(each) <= within for each in trails)
        return rate(count, len(trails) - errors, errors).to_json()

    return {
        "pass_rate": survival(attempts),
        "by_attempt": [survival(each) for each in range(1, attempts + 1)],
        "attempts": len(every),
        "funnel": {name: refused[name] for name in MEANINGS if refused[name]},
        "errors": dict(Counter(each.reason for each in every if each.status == "error")),
        "tokens_read": sum(each.tokens[0] for each in every),
        "tokens_written": sum(each.tokens[1] for each in every),
        "cost": sum(each.cost for each in every),
    }


def contrast(worker: Sequence[Trail], control: Sequence[Trail]) -> Mapping[str, Any]:
    """On the tasks where both have a verdict."""
    ends = [(a[-1].verdict, b[-1].verdict) for a, b in zip(worker, control, strict=True)]
    leads = [a.accepted - b.accepted for a, b in ends if "error" not in (a.status, b.status)]
    return {
        "only_worker": leads.count(1),
        "only_control": leads.count(-1),
        "p_value": paired_test(enumerate(leads)),
    }
