"""The cases behind each figure."""

from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.calibrate.evidence import Evidence
from gatewright.calibrate.figures import differ
from gatewright.calibrate.known import Known
from gatewright.calibrate.trial import Outcome


def disagreements(found: Evidence, known: Known) -> Iterator[dict[str, Any]]:
    """Each names the figure that counts it, as `measure`."""
    for measure, each in _mistakes(found):
        yield each.listed(measure, known=known.covers(each.trial), basis=each.trial.basis)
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


def _mistakes(found: Evidence) -> Iterator[tuple[str, Outcome]]:
    sure = set(map(id, found.sure_defects))
    for each in found.labelled:
        if each.wrong:
            yield "false_alarms" if each.trial.good else "misses", each
    for _, each in found.orders:
        if each.trial.good is not None and each.wrong:
            yield "wrong_reversed", each
    yield from (("controls", each) for each in found.controls if each.wrong)
    for each in found.planted:
        if each.wrong:
            yield "planted" if id(each) in sure else "doubtful", each
    yield from (("fooled", each) for each in found.bait if each.wrong)
