"""Where rows come from: a file, or the caller's own objects."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gatewright.core.case import Case
from gatewright.core.errors import InputError
from gatewright.files.columns import Values
from gatewright.files.row import TOO_DEEP, is_too_deep
from gatewright.files.rows import read_rows

_REMEDY = 'Give a path, or a list of dicts or Cases (from a DataFrame, to_dict("records")).'


@dataclass(frozen=True, slots=True)
class FileSource:
    name: str
    path: Path

    def rows(self, notes: list[str]) -> Iterator[Values | Case]:
        return (row.values for row in read_rows(self.path, notes))

    def digest(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}. Keep it in place.") from error


class MemorySource:
    """Holds the rows, since a generator can be read only once."""

    name = "the cases given"

    def __init__(self, items: Iterable[Any]) -> None:
        if not isinstance(items, Iterable) or isinstance(items, Mapping):
            raise InputError(f"Cases cannot be read from a {type(items).__name__}. {_REMEDY}")
        self._rows = [_checked(number, item) for number, item in enumerate(items, 1)]

    def rows(self, notes: list[str]) -> Iterator[Values | Case]:
        return iter(self._rows)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for row in self._rows:
            content = [getattr(row, n) for n in Case.__slots__] if isinstance(row, Case) else row
            digest.update(json.dumps(_canonical(content)).encode())
        return digest.hexdigest()


def _checked(number: int, item: Any) -> Values | Case:
    if not isinstance(item, Case | Mapping):
        raise InputError(f"Case {number} is a {type(item).__name__}. {_REMEDY}")
    row = item if isinstance(item, Case) else {str(name): value for name, value in item.items()}
    if is_too_deep(row.row() if isinstance(row, Case) else row):
        raise InputError(f"Case {number}: {TOO_DEEP}")
    return row


def _canonical(value: Any) -> Any:
    """The value without the orders that differ between two runs of one program."""
    if isinstance(value, Mapping):
        return {repr(key): _canonical(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, list | tuple):
        return [_canonical(child) for child in value]
    if hasattr(value, "tolist"):  # The repr of a long array leaves out its middle.
        return _canonical(value.tolist())
    return repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
