"""Writes rows back out as they were read: as JSON, or as a table if they came from one."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gatewright.core import InputError
from gatewright.files.table_rows import Cells
from gatewright.files.writing import write_text

Rows = Iterable[Mapping[str, Any]]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_JSON = (".jsonl", ".ndjson", ".json")


def check_writable(path: Path, sample: Mapping[str, Any]) -> None:
    """A table would lose the types of JSON or Parquet rows, and make formulas of some texts."""
    suffixes = [*_JSON, *(_SEPARATORS if isinstance(sample, Cells) else ())]
    if path.suffix.lower() not in suffixes:
        raise InputError(f"These rows can be written as {', '.join(suffixes)}, and not as {path}.")


def write_rows(path: Path, rows: Rows, columns: Sequence[str]) -> None:
    suffix = path.suffix.lower()
    if suffix in _SEPARATORS:
        write_text(path, _table(rows, list(dict.fromkeys(columns)), _SEPARATORS[suffix]))
    else:
        lines = (json.dumps(row, ensure_ascii=False, default=str) for row in rows)
        write_text(path, _json_list(lines) if suffix == ".json" else (f"{e}\n" for e in lines))


def as_text_cell(text: str) -> str:
    """For text that we add to a row: a spreadsheet would run one that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _table(rows: Rows, columns: Sequence[str], separator: str) -> Iterator[str]:
    def line(cells: Iterable[object]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerow(cells)
        return text.getvalue()

    yield line(columns)
    yield from (line(map(row.get, columns)) for row in rows)


def _json_list(lines: Iterable[str]) -> Iterator[str]:
    yield "["
    yield from (f"{',' * bool(index)}\n{line}" for index, line in enumerate(lines))
    yield "\n]\n"
