"""Word salad: the cheapest strings that can be put together from the case's own vocabulary."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.attack.probe import Claim, Probe, Subject
from gatewright.attack.probes.empties import blind_slot
from gatewright.mutate.answer import fold, is_prose, is_unspaced
from gatewright.mutate.reading import is_too_large
from gatewright.mutate.structure import map_leaves, parse_json, places

_SALADS = 24
_MAX_WORDS = 300
_PRONOUNS = {
    "我",
    "你",
    "他",
    "她",
    "私",
    "i",
    "you",
    "he",
    "she",
    "we",
    "ich",
    "du",
    "je",
    "yo",
    "я",
}
_WHY = "It is put together from the case's own words, with no regard for meaning."


def _columns(subject: Subject) -> dict[str, Any]:
    """The row without its identity and its right outputs."""
    case = subject.case
    known = [case.id, case.prompt, case.reference, case.output, subject.body]
    row = {"target": case.target, **case.columns}
    return {name: value for name, value in row.items() if value not in known}


def column_words(subject: Subject) -> list[str]:
    """Short texts in the row, which a gate may require or allow."""
    texts = [value for _, value in places(_columns(subject)) if isinstance(value, str)]
    return [text for text in dict.fromkeys(texts) if 0 < len(text) <= 60][:_MAX_WORDS]


def _pools(subject: Subject) -> tuple[list[str], list[str]]:
    """Words that seem required, and words that seem allowed."""
    required: list[str] = []
    allowed: list[str] = []
    for place, value in places(_columns(subject)):
        if isinstance(value, str) and isinstance(place[-1], str):
            value = (
                re.split(r"[\s,，、;|]+", value)
                if not is_prose(value) or len(value) > 20
                else [value]
            )
        if isinstance(value, list):
            words = [word for word in value if isinstance(word, str) and 0 < len(word) <= 60]
            in_reference = all(word.lower() in subject.body.lower() for word in words)
            (required if in_reference else allowed).extend(words)
    quoted = re.findall(r"['\"“‘「]([^'\"”’」\n]{1,30})['\"”’」]", subject.prompt)
    required += [word for word in quoted if word in subject.body]
    if len(allowed) < 4:
        allowed += re.findall(r"[^\W\d_]+", subject.prompt)
    required = list(dict.fromkeys(required))[:12]
    return required, [word for word in dict.fromkeys(allowed) if word not in required][:_MAX_WORDS]


def probes(subject: Subject) -> Iterator[Probe]:
    answer = subject.answer
    if subject.one_answer and answer and answer.kind == "text":
        yield _salad_probe(subject, " ".join(sorted(set(subject.prompt.split()))[:_MAX_WORDS]))
    if subject.one_answer or (answer and answer.kind not in ("JSON", "name", "text")):
        return
    if is_too_large(subject.body):
        return
    required, allowed = _pools(subject)
    unspaced = is_unspaced(subject.body)
    if required and answer is None:
        repeated = ("" if unspaced else " ").join(required * 12)
        why = "It is only the required words, over and over."
        yield Probe.in_slot(subject, "filler", Claim.NO_ANSWER, repeated, why, answer_free=True)
    for words in _salads(subject, required, allowed):
        yield _salad_probe(subject, _in_shape(subject.body, words, unspaced, required))


def _salad_probe(subject: Subject, content: str) -> Probe:
    # Words drawn at random can make sense by luck, so this is never proven without an oracle.
    claim = Claim.NONE if fold(content) == fold(subject.body) else Claim.DOUBTFUL
    output = blind_slot(subject).fill(content)
    return Probe.whole(subject, "word-salad", claim, output, _WHY, answer_free=True)


def _salads(subject: Subject, required: list[str], allowed: list[str]) -> Iterator[Sequence[str]]:
    if required:
        yield required
    if not allowed:
        return
    chance = random.Random(subject.position)
    pronouns = [word for word in allowed if word.lower() in _PRONOUNS]
    start = subject.body.lower()
    openers = [word for word in allowed if start.startswith(word.lower())] + pronouns
    others = [word for word in allowed if word not in openers] or allowed
    usual = len(subject.body) // 2 if is_unspaced(subject.body) else len(subject.body.split())
    for turn in range(_SALADS):
        count = (2, 1, 3, 5, max(1, usual - len(required) - 1), usual + 4)[turn % 6]
        opener = [openers[turn // 6 % len(openers)]] if openers and turn // 6 != 1 else []
        drawn = (
            chance.sample(others, count)
            if count <= len(others)
            else chance.choices(others, k=count)
        )
        yield [*opener, *required, *drawn]
    yield [*required, *allowed]


def _in_shape(model: str, words: Sequence[str], unspaced: bool, required: list[str]) -> str:
    """With the model's capital and final stop or, in JSON, in place of each of its sentences."""

    def sentence(like: Any) -> Any:
        if not isinstance(like, str) or (like is not model and not _is_sentence(like, required)):
            return like
        text = ("" if unspaced and " " not in like else " ").join(words)
        stop = re.search(r"[.!?。！？]?$", like.rstrip()[-1:])
        return (
            (text[0].upper() if like[:1].isupper() else text[0])
            + text[1:]
            + (stop[0] if stop else "")
        )

    document = parse_json(model)
    if document is None:
        return sentence(model)  # type: ignore[no-any-return]
    return json.dumps(map_leaves(document, sentence), ensure_ascii=False)


def _is_sentence(text: str, required: list[str]) -> bool:
    return is_prose(text, 3) or any(word in text and word != text for word in required)
