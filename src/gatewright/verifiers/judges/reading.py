"""What every form of reply shares: a decision, and the text that is left after the reasoning."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MAX_REPLY_CHARACTERS = 1_000_000
_MAX_OBJECTS = 200

_THOUGHT = r"think|thinking|thought|reasoning|scratchpad"
_OPENS_THOUGHT = re.compile(rf"(?i)[<\[](?:{_THOUGHT})[>\]]|<\|channel\|>analysis")
_ENDS_THOUGHT = re.compile(
    rf"(?i)([<\[]/(?:{_THOUGHT})[>\]]|<\|channel\|>final<\|message\|>)(?=\W{{0,20}}(\w{{0,20}}))"
)
_WITHIN_A_SENTENCE = re.compile(r"[\"'”`.,]| [a-z]")


class Unreadable(ValueError):
    """The reply holds no decision. The message ends a sentence that begins with "the reply"."""


@dataclass(frozen=True, slots=True)
class Decision:
    """`yes` is a pass or, of a pair, a preference for the output that was shown first."""

    yes: bool
    explanation: str
    reasons: tuple[str, ...] = ()
    taste: Mapping[str, float] = field(default_factory=dict)
    score: float | None = None


def after_reasoning(reply: str, judged: Sequence[str] = ()) -> str:
    """Some chat templates open the block themselves, so that the reply only closes it."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise Unreadable(f"is longer than {MAX_REPLY_CHARACTERS:,} characters")
    reply = reply.strip()
    # A reply that is already its JSON object can only be quoting such a tag.
    if not reply.startswith(("{", "```")) and (end := _end_of_thought(reply, judged)):
        start = _OPENS_THOUGHT.search(reply, 0, end.start())
        reply = f"{reply[: start.start() if start else 0]}\n{reply[end.end() :]}".strip()
    if _OPENS_THOUGHT.match(reply):
        raise Unreadable("ends inside its reasoning")
    if not reply:
        raise Unreadable("is empty")
    return reply


def _end_of_thought(reply: str, judged: Sequence[str]) -> re.Match[str] | None:
    """Where the judged text holds such a tag, the judge may be quoting it, with the next word."""
    ends = list(_ENDS_THOUGHT.finditer(reply))
    planted = {each.groups() for text in judged for each in _ENDS_THOUGHT.finditer(text)}
    if planted and not (len(ends) == 1 and _OPENS_THOUGHT.match(reply)):
        ends = [each for each in ends if each.groups() not in planted]
        ends = [each for each in ends if not _WITHIN_A_SENTENCE.match(reply, each.end())]
    return ends[0] if ends else None


def json_objects(
    text: str, build: Callable[[list[tuple[str, Any]]], dict[str, Any]] = dict
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The outermost JSON objects, each with its source, whatever prose stands around them."""
    decoder = json.JSONDecoder(object_pairs_hook=build, strict=False)
    opening, at = re.compile(r'\{\s*"'), 0
    for _ in range(_MAX_OBJECTS):
        if not (start := opening.search(text, at)):
            return
        try:
            found, at = decoder.raw_decode(text, start.start())
            yield text[start.start() : at], found
        except json.JSONDecodeError as error:
            # What stands before the fault belongs to the broken object.
            at = max(error.pos, start.end())
        except (ValueError, RecursionError):
            return
