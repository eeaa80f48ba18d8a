"""The cases behind each figure."""

from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.calibrate.evidence import Evidence
from gatewright.calibrate.figures import differ
from gatewright.calibrate.known import Known
from gatewright.calibrate.trial import Outcome


def disagreements(found: Evidence, known: Known) -> Iterator[dict[str, Any]]:
    """Each names the figure that counts it, as `measure`."""
    for each in [*found.choices, *found.controls, *found.planted, *found.bait]:
        if each.wrong:
            trial = each.trial
            yield each.listed(
                trial.measure, known=known.covers(trial.measure, trial), basis=trial.basis
            )
    changes: dict[str, Sequence[Sequence[Outcome]]] = {
        "flips": found.repeats,
        "position": found.orders,
        "moved": found.restyled,
    }
    for measure, groups in changes.items():
        for outcomes in filter(differ, groups):
            shown = outcomes[-1] if measure == "moved" else outcomes[0]
            verdicts = [each.verdict.status for each in outcomes]
            yield shown.listed(measure, known=False, verdicts=verdicts)
    varied = (each for groups in changes.values() for outcomes in groups for each in outcomes[1:])
    for each in [*found.given, *found.controls, *found.planted, *found.bait, *varied]:
        if each.accepted is None:
            yield each.listed("errors", known=False, call=each.trial.mode)
    for each in found.given or found.controls:
        if each.verdict.route == "escalated":
            yield each.listed("escalated", known=False)
