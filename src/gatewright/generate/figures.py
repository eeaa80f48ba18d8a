"""Where the candidates fell, what came through, and what that took."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from gatewright.core import Rate
from gatewright.generate.ladder import PASSED, Climb
from gatewright.generate.recipe import Candidate, kind_of
from gatewright.stats import rate

_REASONS_KEPT = 30
_EXAMPLE_KEPT = 160


def figures(climbs: Sequence[Climb], steps: Sequence[str], is_priced: bool) -> dict[str, Any]:
    usable = sum(each.is_usable for each in climbs)
    attempts = range(1, max((each.attempts for each in climbs), default=0) + 1)
    tokens = sum(each.tab.tokens for each in climbs)
    cost = sum(each.tab.cost for each in climbs)
    is_counted = all(each.tab.is_counted for each in climbs)
    reasons: defaultdict[tuple[str, str, str], list[Candidate]] = defaultdict(list)
    for each in (each for climb in climbs for each in climb.candidates):
        named = (
            map(kind_of, each.verdict.reasons) if each.verdict.rejected else each.verdict.reasons
        )
        for reason in dict.fromkeys(named):
            reasons[each.at, each.verdict.status, reason].append(each)
    commonest = sorted(reasons, key=lambda each: -len(reasons[each]))[:_REASONS_KEPT]
    return {
        "pass_rate": _yield(climbs, len(attempts)).to_json(),
        "first_attempt": _yield(climbs, 1).to_json(),
        "stages": list(steps[:-1]),
        "funnel": [_attempt(climbs, each) for each in attempts],
        "reasons": [
            {
                **dict(zip(("stage", "status", "reason"), each, strict=True)),
                "count": len(reasons[each]),
                "example": reasons[each][0].verdict.explanation[:_EXAMPLE_KEPT],
            }
            for each in commonest
        ],
        "tokens_per_usable": tokens / usable if usable and is_counted else None,
        "cost_per_usable": cost / usable if usable and is_priced else None,
    }


def _yield(climbs: Sequence[Climb], within: int) -> Rate:
    errors = sum(each.best is not None and each.best.verdict.status == "error" for each in climbs)
    count = sum(each.is_usable and each.attempts <= within for each in climbs)
    return rate(count, len(climbs) - errors, errors)


def _attempt(climbs: Sequence[Climb], attempt: int) -> dict[str, Any]:
    """A candidate counts once, where it ended up after any repairs."""
    candidates = [each for climb in climbs for each in climb.candidates if each.attempt == attempt]
    return {
        "attempt": attempt,
        "items": sum(max(each.attempts, 1) >= attempt for each in climbs),
        "nothing_to_try": sum(not each.candidates for each in climbs) if attempt == 1 else 0,
        "candidates": len(candidates),
        "refused": dict(Counter(each.at for each in candidates if each.verdict.rejected)),
        "errors": dict(Counter(each.at for each in candidates if each.verdict.status == "error")),
        "mends": dict(Counter(name for each in candidates for name in each.mends)),
        "passed": sum(each.at == PASSED for each in candidates),
        "chosen": sum(each.is_usable and each.attempts == attempt for each in climbs),
    }
