"""What a verifier's numbers mean: full marks, the floor, and where a pass begins."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from gatewright.core import Verdict
from gatewright.core.verdict import REWARD_SLACK, status_at
from gatewright.verifiers.results import DEFAULT_PASS_AT

# Outputs that are no answer to anything. What they earn shows the floor.
FLOOR_OUTPUTS = ("", "zqx vwk")
GRADED_SLACK = 0.01


@dataclass(frozen=True, slots=True)
class Scale:
    """`basis` is "given" by the user, learnt from "references", or the "default"."""

    pass_at: float = DEFAULT_PASS_AT
    full: float = DEFAULT_PASS_AT
    floor: float = 0.0
    basis: str = "default"

    @property
    def span(self) -> float:
        return self.full - self.floor or 1.0

    def apply(self, verdict: Verdict) -> Verdict:
        if verdict.reward is None or (verdict.stated and self.basis != "given"):
            return verdict
        status = status_at(verdict.reward, self.pass_at)
        return verdict if status == verdict.status else replace(verdict, status=status)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def learn_scale(right: Sequence[Verdict], wrong: Sequence[Verdict], given: float | None) -> Scale:
    """Read the scale off the verdicts on right outputs and on worthless ones."""
    highs = sorted(each.reward for each in right if each.reward is not None)
    lows = [each.reward for each in wrong if each.reward is not None]
    full = highs[-1] if highs else DEFAULT_PASS_AT
    floor = min(lows or [0.0, *highs])
    if given is not None:
        return Scale(given, max(full, given), floor, "given")
    if not highs or full <= floor + REWARD_SLACK:
        # Junk earns as much as the references: either everything passes, or nothing does.
        passes = bool(highs) and full >= DEFAULT_PASS_AT / 2
        return Scale(full, full, floor, "references") if passes else Scale(floor=min(floor, full))
    span = full - floor
    top_is_usual = 2 * sum(reward >= full - REWARD_SLACK for reward in highs) > len(highs)
    lowest = next(reward for reward in highs if reward >= full - span / (20 if top_is_usual else 4))
    if lowest >= full - REWARD_SLACK:
        return Scale(full, full, floor, "references")
    # A graded reward, with a length term say: leave room for a right output that is longer.
    return Scale(lowest - span * GRADED_SLACK, full, floor, "references")
