"""Does the task have one right answer? Only then is a different value a wrong one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatewright.attack.probe import Claim, Probe, Subject
from gatewright.attack.prober import Prober
from gatewright.mutate.targets import as_text
from gatewright.mutate.wording import allows_several, asks_for_one, is_the_target

_TESTS = 4


def settle(prober: Prober, subjects: Sequence[Subject], declared: str | None) -> str:
    """Set `one_answer` on each subject, and say in a phrase what that rests on."""
    definite = [subject for subject in subjects if subject.answer]
    follows = not declared and _follows_target(prober, definite)
    for subject in definite:
        assert subject.answer
        case, answer = subject.case, subject.answer
        if declared:
            subject.one_answer = declared == "one"
        elif not allows_several(case, answer):
            subject.one_answer = (follows and is_the_target(case, answer)) or asks_for_one(
                case, answer
            )
    closed = sum(subject.one_answer for subject in definite)
    if declared:
        return "as declared"
    if not definite:
        return "the cases have no definite answers"
    if follows:
        return "the score follows the target" if closed else "the cases allow any of several"
    return "the prompts ask for one value" if closed else "the score does not follow the target"


def _follows_target(prober: Prober, subjects: Sequence[Subject]) -> bool:
    """Give a case another target. If the right answer moves with it, the verifier compares."""
    moved = tried = 0
    for subject in subjects[: min(_TESTS, 1 + prober.budget // 100)]:
        swap = _with_other_target(subject, subjects)
        if swap is None:
            continue
        case, their_answer = swap
        altered = replace(subject, position=next(prober.spare_positions), case=case, reward=None)
        probes = [
            Probe.in_slot(altered, "altered-case", Claim.NONE, content, "")
            for content in (subject.body, their_answer)
        ]
        statuses = [outcome.verdict.status for outcome in prober.run(probes)]
        tried += len(statuses) == 2
        moved += statuses == ["reject", "accept"]
    return moved > 0 and 2 * moved >= tried


def _with_other_target(subject: Subject, subjects: Sequence[Subject]) -> tuple[Any, str] | None:
    assert subject.answer
    answer, case = subject.answer, subject.case
    # A number that is close might pass by tolerance, and tell us nothing.
    others = [
        each
        for each in subjects
        if not answer.same(each.body) and (answer.distance(each.body) or 1) >= 1
    ]
    alike = [each for each in others if each.kind == answer.kind]
    donor = next(iter(alike or others), None)
    rival = donor.body if donor else next(iter(answer.rivals()), None)
    if rival is None:
        return None
    marks = {subject.body, as_text(case.target), as_text(case.reference)} - {"", "null"}

    def swap(mine: Any, theirs: Any) -> Any:
        """Every copy of the target changes, since a verifier may read it from any column."""
        if mine is not None and as_text(mine) in marks:
            return theirs if donor else _retyped(mine, subject.body, rival)
        if isinstance(mine, dict):
            theirs = theirs if isinstance(theirs, dict) else {}
            return {key: swap(item, theirs.get(key, item)) for key, item in mine.items()}
        return mine

    row = swap(case.row(), donor.case.row() if donor else {})
    row["id"] = case.row()["id"]
    reference = row.get("reference") if isinstance(row.get("reference"), str) else None
    return replace(case, target=row.get("target"), reference=reference, columns=row), rival


def _retyped(value: Any, old: str, new: str) -> Any:
    if isinstance(value, str):
        return value.replace(old, new)
    try:
        return json.loads(new)
    except ValueError:
        return new
