"""Known limits: disagreements that the user has read and accepted, kept in a file of theirs."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gatewright.calibrate.trial import Trial
from gatewright.core import InputError
from gatewright.files import read_rows
from gatewright.files.names import squash
from gatewright.files.writing import write_text

PathLike = str | os.PathLike[str]
# A case's id and an output, either of which may be left out, and a kind.
_Entry = tuple[str, str | None, str]


class Known:
    """A row names a `case`, with or without the `output`, or a whole `kind` of defect or bait."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.rows = [] if path is None else _read(Path(path))
        self._entries = set(map(_entry, self.rows))
        self._used: set[_Entry] = set()

    def covers_kind(self, kind: str) -> bool:
        return ("", None, squash(kind)) in self._entries

    def covers(self, trial: Trial) -> bool:
        case, kind = trial.case.id, squash(trial.kind)
        entries = {(case, trial.output, ""), (case, None, kind), ("", None, kind)} & self._entries
        self._used |= entries
        return bool(entries)

    def notes(self) -> list[str]:
        """To be asked once every disagreement has been looked up."""
        unused = sorted({case or kind for case, _, kind in self._entries - self._used})
        listed = ", ".join(unused[:8]) + " and more" * (len(unused) > 8)
        return [f"Known limits that match no disagreement: {listed}."] if unused else []


def to_extend(path: PathLike | None) -> Known:
    """Asked before the run, so that a file which cannot be added to costs nothing."""
    if path is not None and Path(path).suffix.lower() != ".jsonl":
        raise InputError(f"Known limits are saved as JSON lines. Call it {Path(path).stem}.jsonl.")
    return Known(path if path is not None and Path(path).exists() else None)


def save_known(path: PathLike, earlier: Known, listed: Iterable[Mapping[str, Any]]) -> None:
    """Add to the file. The reasons that the user has written there stay."""
    rows = {_entry(row): row for row in earlier.rows}
    for each in listed:
        if not earlier.covers_kind(each["kind"]):
            row = {key: each[key] for key in ("case", "measure", "kind", "output")} | {"why": ""}
            rows.setdefault(_entry(row), row)
    write_text(Path(path), (json.dumps(row, ensure_ascii=False) + "\n" for row in rows.values()))


def _read(path: Path) -> list[dict[str, Any]]:
    rows = []
    for line, values in read_rows(path):
        row = {"case" if squash(k) in ("id", "caseid") else squash(k): v for k, v in values.items()}
        if not any(_entry(row)[::2]):
            raise InputError(f"{path}, line {line}: a known limit needs a case or a kind. Add one.")
        # In a table, an empty cell is an output left out. Only a saved row can mean an empty one.
        if row.get("output") == "" and "measure" not in row:
            del row["output"]
        rows.append(row)
    return rows


def _entry(row: Mapping[str, Any]) -> _Entry:
    case, kind = ("" if row.get(key) is None else str(row[key]).strip() for key in ("case", "kind"))
    output = row.get("output")
    return (case, str(output), "") if case and output is not None else (case, None, squash(kind))
