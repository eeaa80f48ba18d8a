"""A quicker constructor for a frozen record, for loops over millions of rows."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields, make_dataclass
from typing import Any, TypeVar

Frozen = TypeVar("Frozen")


def builder(frozen: type[Frozen]) -> Callable[..., Frozen]:
    """A frozen dataclass sets each field by a call. A twin with the same slots need not."""
    record: Any = frozen
    same = [(each.name, each.type, copy(each)) for each in fields(record)]
    twin = make_dataclass(frozen.__name__, same, slots=True)

    def build(*values: Any) -> Frozen:
        built = twin(*values)
        built.__class__ = frozen
        return built  # type: ignore[no-any-return]

    return build
