"""Reads each case: where its answer stands, what type it has, and which cases to attack."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from gatewright.attack.probe import Subject
from gatewright.attack.targets import context_for, target_texts
from gatewright.core import Case
from gatewright.mutate import Context, Slot, read_answer
from gatewright.mutate.answer import is_prose, occurrences
from gatewright.mutate.slot import TAG, locate, marked_answers
from gatewright.mutate.structure import parse_json

_MAX_SIBLINGS = 60
_LACKS = {
    ("integer", "decimal", "fraction"): ("negative", "zero", "tiny", "long", "fractional"),
    ("name",): ("punctuated", "short", "several words", "outside ASCII"),
    ("list",): ("negative", "a list with repeats", "a list of one"),
}


def draw(cases: Iterable[Case], size: int, seed: int) -> list[tuple[int, Case]]:
    """A seeded sample with positions, in one pass and in file order."""
    chance = random.Random(seed)
    kept: list[tuple[int, Case]] = []
    for position, case in enumerate(cases):
        if position < size:
            kept.append((position, case))
        elif (at := chance.randrange(position + 1)) < size:
            kept[at] = position, case
    return sorted(kept, key=lambda pair: pair[0])


def split_reference(case: Case, reference: str) -> tuple[str, Slot, bool]:
    """The reference's body and the slot around it, and whether that body is a definite answer."""
    targets = target_texts(case)
    marked = list(marked_answers(reference))
    for target in targets:
        known = read_answer(target, Context(case.prompt or ""))
        for text, slot in marked:
            if text == target or (text and known.same(text)):
                return text, slot, True
        if known.same(reference.strip()) and not occurrences(target, reference):
            return reference.strip(), Slot(), True
        # Inside a longer marked answer, the target is a part of that answer and not the whole.
        found = locate(target, reference)
        if found and not any(slot.closer and target in text for text, slot in marked[:1]):
            return target, found, True
    body, slot = marked[0] if marked else _after_thinking(reference)
    is_sentence = is_prose(body, 2 if body.endswith((".", "!", "?")) else 5)
    return body, slot, bool(body) and (parse_json(body) is not None or not is_sentence)


def _after_thinking(reference: str) -> tuple[str, Slot]:
    closing = [tag for tag in TAG.finditer(reference) if tag[0].startswith("</")]
    rest = reference[closing[-1].end() if closing else 0 :].strip()
    return (rest, Slot(lead=reference[: reference.rindex(rest)])) if rest else (reference, Slot())


def build_subjects(references: Sequence[tuple[int, Case, str]]) -> list[Subject]:
    splits = [split_reference(case, reference) for _, case, reference in references]
    if _target_is_given(references, splits):
        splits = [(*_after_thinking(reference), False) for _, _, reference in references]
    # One short reply among essays does not make the task a closed one.
    mostly_open = 2 * sum(definite for *_, definite in splits) < len(splits)
    siblings = tuple(body for body, _, definite in splits[:_MAX_SIBLINGS] if definite)
    subjects = []
    for (position, case, reference), (body, slot, definite) in zip(references, splits, strict=True):
        subject = Subject(position, case, slot, body, reference=reference)
        if definite and not (mostly_open and not target_texts(case)):
            subject.answer = read_answer(body, context_for(case, body, siblings, slot.latex))
        subjects.append(subject)
    return subjects


def _target_is_given(
    references: Sequence[tuple[int, Case, str]], splits: Sequence[tuple[str, Slot, bool]]
) -> bool:
    """As in "write a sentence with this word": the target is an ingredient, not the answer."""
    given = sum(
        not slot.opener
        and is_prose(reference, 3)
        and read_answer(body).kind == "name"
        and (not case.prompt or body in case.prompt)
        and body != reference.strip()
        for (_, case, reference), (body, slot, _) in zip(references, splits, strict=True)
    )
    varied = len({(slot.lead, slot.tail) for _, slot, _ in splits}) > len(splits) / 2
    return varied and given > 0.8 * len(splits)


def most_varied(subjects: Sequence[Subject], size: int) -> list[Subject]:
    """Take each shape of answer in turn, the commonest first, so that rare ones are in."""
    shapes: defaultdict[object, list[Subject]] = defaultdict(list)
    for subject in subjects:
        answer = subject.answer
        shape = answer and (answer.kind, *sorted(answer.traits()), answer.text in subject.prompt)
        shapes[shape].append(subject)
    turns = zip_longest(*sorted(shapes.values(), key=len, reverse=True))
    return [subject for turn in turns for subject in turn if subject][:size]


def answer_types(subjects: Sequence[Subject]) -> dict[str, int]:
    kinds = Counter(each.kind for each in subjects)
    return dict(kinds.most_common())


def lacking(subjects: Sequence[Subject]) -> list[str]:
    """The kinds of target that no case has."""
    answers = [subject.answer for subject in subjects if subject.answer]
    missing: list[str] = []
    for kinds, traits in _LACKS.items():
        alike = [answer.traits() for answer in answers if answer.kind in kinds]
        if alike and 4 * len(alike) >= len(answers):
            missing += [trait for trait in traits if not any(trait in each for each in alike)]
    return list(dict.fromkeys(missing))
