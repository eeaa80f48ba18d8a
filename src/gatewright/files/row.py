"""Row: one record of a file, and the limits that every format shares."""

from typing import Any, NamedTuple

MAX_CHARACTERS = 128_000_000
MAX_DEPTH = 100
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Flatten them, or store them as text."


class Row(NamedTuple):
    """`line` is where the record starts, from 1. In Parquet it is the record's number."""

    line: int
    values: dict[str, Any]


def is_too_deep(value: Any) -> bool:
    """Whether lists and objects nest past what the store and the workers can carry."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
