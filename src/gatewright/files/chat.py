"""Chat messages as text."""

from typing import Any, NamedTuple

_ASSISTANT_ROLES = ("assistant", "gpt", "model", "ai")
_USER_ROLES = ("user", "human", "system")


class Turn(NamedTuple):
    role: str
    text: str


def turns_of(value: Any) -> list[Turn]:
    """The turns of a message or a list of messages; none if `value` is anything else."""
    messages = value if isinstance(value, list | tuple) else [value]
    turns = []
    for message in messages:
        if not isinstance(message, dict):
            return []
        if "role" in message and not message.keys().isdisjoint(("content", "parts", "tool_calls")):
            role, content = message["role"], message.get("content") or message.get("parts")
        elif "from" in message and "value" in message:
            role, content = message["from"], message["value"]
        else:
            return []
        turns.append(Turn(str(role).lower(), _content_text(content)))
    return turns


def split_exchange(turns: list[Turn]) -> tuple[str, str | None]:
    """The text before a final assistant turn, and that turn's text if there is one."""
    if turns[-1].role in _ASSISTANT_ROLES:
        return _joined(turns[:-1]), turns[-1].text
    return _joined(turns), None


def reply_text(turns: list[Turn]) -> str:
    """What the assistant says after the last user turn, or every turn if it says nothing."""
    start = max((n for n, turn in enumerate(turns) if turn.role in _USER_ROLES), default=0)
    return _joined([turn for turn in turns[start:] if turn.role in _ASSISTANT_ROLES] or turns)


def text_of(value: Any) -> str:
    """Every turn of some messages, or the text of one message's content."""
    return _joined(turns) if (turns := turns_of(value)) else _content_text(value)


def _joined(turns: list[Turn]) -> str:
    return "\n\n".join(turn.text for turn in turns if turn.text)


def _content_text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(str(text) for text in texts if text is not None)
