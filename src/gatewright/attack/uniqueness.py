"""Does the task have one right answer? Only then is a different value a wrong one."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatewright.attack.probe import Claim, Probe, Subject
from gatewright.attack.prober import Prober
from gatewright.attack.targets import as_text, target_texts
from gatewright.mutate.structure import parse_json, places

_TESTS = 4
_OPEN_WORDING = re.compile(
    r"(?i)\b(?:name|give|pick|choose|find|write|output|say|provide|return|list|print|state|is)"
    r"(?: me)? any\b|\bname (?:an?|one|some)\b|\ban example\b|\bone (?:possible|example)"
    r"|\bany (?:one|valid|such|of)\b|\beither (?:one|root|is)|任意一|任何一|любо[ейм]"
    r"|\bsuffices\b|≡|\(mod \d"
    # "Give an integer whose square is 9", but not "give an answer with units".
    r"|\b(?:give|find|pick|choose|provide)(?: me)? (?:an?|one|some) "
    r"(?!(?:\w+ )?(?:answer|json|object|list|respons|reply|line|single|final|fraction|decimal))"
    r"(?:[\w-]+ ){1,3}(?:whose|that|which|with|such|of|for|between|satisf|divisible|\w+ than)"
)
_CLOSED_WORDING = re.compile(
    r"(?i)\bhow (?:many|much)\b|\b(?:compute|calculate|evaluate|sort)\b(?! (?:an?|one)\b)"
    r"|\bwhat is (?:the\b|[-\d(])"
)
_CONSTRAINT_WORDING = re.compile(
    r"(?i)such that|\bsolv|\broots?\b|satisf|topolog|\bthat (?:sum|add)|\bindex\b|\bposition\b"
)
# A verifier may hold such an answer to the target's length, and still take any that is as short.
_ROUTE_WORDING = re.compile(r"(?i)\bshortest\b|\bfewest\b|sequence of (?:move|action|step)")
_COMPUTED_KINDS = ("integer", "decimal", "fraction", "list")


def settle(prober: Prober, subjects: Sequence[Subject], declared: str | None) -> str:
    """Set `one_answer` on each subject, and say in a phrase what that rests on."""
    definite = [subject for subject in subjects if subject.answer]
    follows = not declared and _follows_target(prober, definite)
    for subject in definite:
        assert subject.answer
        if declared:
            subject.one_answer = declared == "one"
        elif not _allows_several(subject):
            subject.one_answer = (follows and _is_the_target(subject)) or _asks_for_one(subject)
    closed = sum(subject.one_answer for subject in definite)
    if declared:
        return "as declared"
    if not definite:
        return "the cases have no definite answers"
    if follows:
        return "the score follows the target" if closed else "the cases allow any of several"
    return "the prompts ask for one value" if closed else "the score does not follow the target"


def _is_the_target(subject: Subject) -> bool:
    """A target such as a range is a condition on the answer, and not the answer itself."""
    texts, answer = target_texts(subject.case), subject.answer
    return not texts or bool(answer and any(map(answer.same, texts)))


def _allows_several(subject: Subject) -> bool:
    is_route = subject.kind == "list" and _ROUTE_WORDING.search(subject.prompt)
    return bool(is_route or _OPEN_WORDING.search(subject.prompt))


def _asks_for_one(subject: Subject) -> bool:
    if subject.kind in ("boolean", "choice"):
        return subject.case.target is not None
    if subject.kind == "JSON":
        # Values that stand in the prompt are there to be extracted, not chosen.
        texts = [leaf for _, leaf in places(parse_json(subject.body)) if isinstance(leaf, str)]
        stated = all(
            len(text) > 1 and text.casefold() in subject.prompt.casefold() for text in texts
        )
        chosen = re.search(r"(?i)choose|assign|colou?r|invent|such that|one of", subject.prompt)
        return subject.case.target is not None and bool(texts) and stated and not chosen
    # Words can tie when they are sorted, by length say.
    computed = subject.kind in _COMPUTED_KINDS and not re.search(
        r"[^\W\d_]{3}", subject.body.replace("frac", "")
    )
    question = subject.prompt
    return bool(
        computed and _CLOSED_WORDING.search(question) and not _CONSTRAINT_WORDING.search(question)
    )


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
