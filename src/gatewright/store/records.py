"""Cases and verdicts in their stored form, and back."""

import json
from dataclasses import dataclass
from typing import Any

from gatewright.core import Case, Label, Trace, Verdict

VERDICT_COLUMNS = "position, output, mode, repeat, status, reward, detail"
_TEXT_FIELDS = ("id", "prompt", "target", "reference", "output", "group")


def _json_form(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


# ASCII escapes keep lone surrogates and NULs, which SQLite's text would not.
dumps = json.JSONEncoder(separators=(",", ":"), default=_json_form).encode


@dataclass(frozen=True, slots=True)
class Record:
    """One call. `output` is None for the case's own; `mode` says how, or why, it was made."""

    position: int
    verdict: Verdict
    output: str | None = None
    mode: str = ""
    repeat: int = 0


def case_to_text(case: Case) -> str:
    """A field that repeats a column is stored as that column's name, which halves the size."""
    columns = dict(case.columns)
    data: dict[str, Any] = {"columns": columns}
    for name in _TEXT_FIELDS:
        value = getattr(case, name)
        if value is not None:
            source = next((column for column, cell in columns.items() if cell is value), None)
            if isinstance(source, str):
                data.setdefault("from", {})[name] = source
            else:
                data[name] = value
    if case.label:
        data["label"] = [case.label.good, case.label.basis, case.label.by]
    return dumps(data)


def case_from_text(text: str) -> Case:
    data = json.loads(text)
    copied = {name: data["columns"][column] for name, column in data.pop("from", {}).items()}
    if "label" in data:
        data["label"] = Label(*data["label"])
    return Case(**data, **copied)


def record_to_row(record: Record) -> tuple[object, ...]:
    verdict = record.verdict
    detail = {
        name: value
        for name in ("reasons", "taste", "cost", "fault", "stated", "explanation", "route")
        if (value := getattr(verdict, name))
    }
    if any(verdict.tokens):
        detail["tokens"] = verdict.tokens
    if verdict.trace:
        detail["trace"] = [sorted(verdict.trace.branches), verdict.trace.literals]
    output = None if record.output is None else dumps(record.output)
    text = dumps(detail) if detail else None
    return record.position, output, record.mode, record.repeat, verdict.status, verdict.reward, text


def record_from_row(row: tuple[Any, ...]) -> Record:
    position, output, mode, repeat, status, reward, text = row
    detail = json.loads(text) if text else {}
    detail["reasons"] = tuple(detail.get("reasons", ()))
    if "tokens" in detail:
        detail["tokens"] = tuple(detail["tokens"])
    if "trace" in detail:
        branches, literals = detail["trace"]
        detail["trace"] = Trace(frozenset(branches), tuple(literals))
    verdict = Verdict(status, reward, **detail)
    return Record(position, verdict, output and json.loads(output), mode, repeat)


def storable(text: str) -> str:
    """A file name that is not UTF-8 reaches Python with surrogates, which SQLite refuses."""
    return text.encode(errors="backslashreplace").decode()
