"""Existing exercises: one for each record, or in a table one gap for each row."""

import os
import re
from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from gatewright.cloze.exercise import MARKER, NAMES, Exercise, field, numbered, options_in
from gatewright.cloze.rules import MAX_GAPS
from gatewright.core import InputError
from gatewright.files import Row, read_rows
from gatewright.files.columns import Columns, decoded
from gatewright.files.names import squash
from gatewright.files.text import read_lines
from gatewright.generate.recipe import Refused

_LETTERS = "abcdef"
_OPTION_COLUMN = re.compile(r"(?:option|choice)[a-f1-6]|[a-f]")
_WRONG_COLUMN = re.compile(r"(?:wrong|distractor)[a-f1-6]")


def read_exercises(source: str | os.PathLike[str], notes: list[str]) -> dict[str, Exercise]:
    """By their ids, or else their lines."""
    path, exercises = Path(source), dict[str, Exercise]()
    for line, fields in _records(_with_plain_keys(path, _rows(path, notes))):
        try:
            exercise = Exercise.of(fields)
        except Refused as refusal:
            raise InputError(f"{path}, line {line}: {refusal}") from None
        name = str(_cell(fields, "id") or f"line-{line}")
        exercises[f"{name}-{len(exercises) + 1}" if name in exercises else name] = exercise
    if not exercises:
        raise InputError(f"{path} has no exercise. Each needs a text, and a list of gaps.")
    return exercises


def _rows(path: Path, notes: list[str]) -> list[Row]:
    on_reading: list[str] = []
    rows = list(read_rows(path, on_reading))
    if not rows or any(field(row.values, "text") or _whole(row.values) for row in rows):
        notes += on_reading
        return rows
    # A lone exercise in JSON looks like rows of gaps, with some settings beside them.
    lone = decoded("".join(read_lines(path, notes))) if path.suffix != ".xlsx" else None
    if not isinstance(lone, dict) or not field(lone, "text"):
        names = " or ".join(NAMES["text"][:2])
        raise InputError(f"{path}, line {rows[0].line}: no column holds the text. Call it {names}.")
    return [Row(1, lone)]


def _records(rows: list[Row]) -> Iterator[tuple[int, Mapping[str, Any]]]:
    open_one: tuple[int, dict[str, Any]] | None = None
    for line, values in rows:
        whole = _whole(values)
        if open_one and (whole or _is_another(values, open_one[1])):
            yield open_one
            open_one = None
        if whole:
            yield line, {"id": _cell(values, "id"), **whole}
        else:
            open_one = open_one or (line, {**values, "gaps": []})
            open_one[1]["gaps"] = _in_order([*open_one[1]["gaps"][: MAX_GAPS + 1], values])
    if open_one:
        yield open_one


def _is_another(values: Mapping[str, Any], exercise: Mapping[str, Any]) -> bool:
    """Its text differs, or all the gaps of that text have had their rows."""
    text, own = field(values, "text"), field(exercise, "text")
    is_full = len(exercise["gaps"]) >= len(MARKER.findall(numbered(str(own))))
    return text is not None and (text != own or is_full)


def _whole(values: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The row itself, or the JSON in its output or reference."""
    held = (decoded(_cell(values, each)) for each in ("output", "reference", "exercise"))
    has_gaps = isinstance(decoded(field(values, "gaps")), list)
    return values if has_gaps else next((each for each in held if isinstance(each, dict)), None)


def _gap_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """An empty cell before a filled one is kept, so that the letters stay with their options."""
    gap = dict(values)
    for name, like in (("options", _OPTION_COLUMN), ("wrong", _WRONG_COLUMN)):
        held = (cell for column, cell in values.items() if like.fullmatch(squash(column)))
        cells = ["" if each is None else str(each) for each in held]
        while cells and not cells[-1]:
            cells.pop()
        gap |= {name: cells} if cells else {}
    return gap


def _with_plain_keys(path: Path, rows: list[Row]) -> list[Row]:
    """The answer "a" may be that letter or that word. The other rows' answers tell which."""
    gaps = [(line, _gap_in(values)) for line, values in rows]
    keyed = [
        (line, gap, str(field(gap, "answer")).strip(), options)
        for line, gap in gaps
        if (options := options_in(field(gap, "options")))
    ]
    are_letters = all(key.lower() in list(_LETTERS[: len(options)]) for *_, key, options in keyed)
    is_settled = any(key not in options for *_, key, options in keyed)
    for line, gap, key, options in keyed if are_letters else ():
        meant = options[_LETTERS.index(key.lower())]
        if is_settled:
            gap["answer"] = meant
        elif meant != key and any(map(_OPTION_COLUMN.fullmatch, map(squash, gap))):
            raise InputError(
                f"{path}, line {line}: the answer {key!r} could be that option, or the column with "
                f"{meant!r}. Write the letter as {key}), or the option's text in other rows too."
            )
    return [Row(*each) for each in gaps]


def _in_order(gaps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    numbers = [str(_cell(each, "gap") or "").strip() for each in gaps]
    if not all(map(str.isdecimal, numbers)):
        return gaps
    return [gap for _, gap in sorted(zip(map(int, numbers), gaps, strict=True), key=itemgetter(0))]


def _cell(values: Mapping[str, Any], name: str) -> Any:
    get = Columns(values).getter(name)
    return get(values) if get else None
