"""Rows from one JSON object that is laid out by column or by id, as pandas saves a frame."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files.names import CONTENT_NAMES, PROMPT_NAMES, squash

_Rows = list[dict[str, Any]]


def frame_rows(path: Path, document: dict[str, Any], notes: list[str]) -> _Rows | None:
    """None where the object is laid out in no such way."""
    names, values = list(document), list(document.values())
    if _is_split(document):
        notes.append("Read the rows under 'data', with the names under 'columns'.")
        return _split_rows(path, document)
    if values and all(isinstance(e, dict) and e.keys() == values[0].keys() for e in values):
        keys = list(values[0])
        if _are_numbers(keys) and (_has(names, PROMPT_NAMES) or _are_columns(names)):
            notes.append("Read each entry of the object as a column.")
            return _with_ids(keys, [{name: document[name][key] for name in names} for key in keys])
        is_by_id = _has(keys, CONTENT_NAMES) and not _has(names, CONTENT_NAMES)
        if not _are_numbers(keys) and (_are_numbers(names) or (is_by_id and len(names) > 1)):
            notes.append("Read each entry of the object as a row.")
            return _with_ids(names, values)
    elif len(values) > 1 and all(_is_column(each, values[0]) for each in values):
        # One case may have several answers, but not several prompts.
        if _has(names, PROMPT_NAMES):
            notes.append("Read each entry of the object as a column.")
            return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
    else:
        return None
    if len(values) == 1:
        return None
    raise InputError(
        f"{path}: the object could be one row, or be laid out by column or by id. Save a list "
        'with one object for each row (in pandas, orient="records").'
    )


def _is_split(document: dict[str, Any]) -> bool:
    data = document.get("data")
    is_named_so = {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}
    return is_named_so and isinstance(data, list) and bool(data) and isinstance(data[0], list)


def _split_rows(path: Path, document: dict[str, Any]) -> _Rows:
    columns, data, index = document["columns"], document["data"], document.get("index")
    names = list(map(str, columns)) if isinstance(columns, list) else []
    for number, cells in enumerate(data, 1):
        if not isinstance(cells, list) or not len(cells) == len(names) == len(set(names)):
            raise InputError(
                f"{path}, row {number} of 'data': its cells do not match 'columns'. "
                "Give each cell a name of its own there."
            )
    rows = [dict(zip(names, cells, strict=True)) for cells in data]
    is_indexed = isinstance(index, list) and len(index) == len(rows)
    return _with_ids(document["index"], rows) if is_indexed else rows


def _with_ids(keys: list[Any], rows: _Rows) -> _Rows:
    """Keys that only count the rows from 0 are no ids."""
    if _has(rows[0], {"id"}) or all(str(key) == str(at) for at, key in enumerate(keys)):
        return rows
    return [{"id": str(key), **row} for key, row in zip(keys, rows, strict=True)]


def _is_column(value: Any, first: Any) -> bool:
    """A list of objects is more likely the rows, or a chat."""
    is_as_long = isinstance(value, list) and len(value) == len(first) > 1
    return is_as_long and not isinstance(value[0], dict)


def _are_columns(names: list[str]) -> bool:
    return len(names) > 1 and not _are_numbers(names)


def _are_numbers(keys: list[str]) -> bool:
    return bool(keys) and all(map(str.isdecimal, keys))


def _has(names: Iterable[str], usual: Collection[str]) -> bool:
    return any(squash(name) in usual for name in names)
