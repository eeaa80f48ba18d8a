"""What every form of reply shares: a decision, and the text that is left after the reasoning."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_REPLY_CHARACTERS = 1_000_000

_THOUGHT = r"think|thinking|thought|reasoning|scratchpad"
_OPENS_THOUGHT = re.compile(rf"(?i)\s*[<\[](?:{_THOUGHT})[>\]]")
_ENDS_THOUGHT = re.compile(rf"(?i)[<\[]/(?:{_THOUGHT})[>\]]|<\|channel\|>final<\|message\|>")


class Unreadable(ValueError):
    """The reply holds no decision. The message ends a sentence that begins with "the reply"."""


@dataclass(frozen=True, slots=True)
class Decision:
    """`yes` is a pass or, of a pair, a preference for the output that was shown first."""

    yes: bool
    explanation: str
    reasons: tuple[str, ...] = ()
    taste: Mapping[str, float] = field(default_factory=dict)


def after_reasoning(reply: str) -> str:
    """Some chat templates open the block themselves, so that the reply only closes it."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise Unreadable(f"is longer than {MAX_REPLY_CHARACTERS:,} characters")
    end = _ENDS_THOUGHT.search(reply)
    # A reply that is already its JSON object can only be quoting such a tag.
    if end and not reply.lstrip().startswith(("{", "```")):
        reply = reply[end.end() :]
    if _OPENS_THOUGHT.match(reply):
        raise Unreadable("ends inside its reasoning")
    if not reply.strip():
        raise Unreadable("is empty")
    return reply.strip()
