"""Turns an edited rule into its frozen text, with the change appended below."""

import json
import re
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from gatewright.core import InputError
from gatewright.rules.parse import Document, Terms, parse


def amended(frozen: str, edited: str, reason: str | None, path: Path) -> str:
    before, after = parse(frozen, path), parse(edited, path)
    terms = _proposed(before, after, path)
    is_new = len(after.versions) > len(before.versions)
    reason = " ".join((reason or terms.reason * is_new).split())
    if not reason:
        raise InputError('An amendment needs its reason. Give --reason "...".')
    # Whatever the user wrote beside the change goes below with it.
    known = set(_comments(frozen))
    comments = [each for each in _comments(edited) if each not in known]
    heading = ["", *comments, "[[amendment]]", f"date = {datetime.now(UTC):%Y-%m-%d}"]
    lines = [*heading, *_assignments({"reason": reason, "audit_size": terms.audit_size})]
    for clause in terms.clauses:
        lines += ["", "[[amendment.clause]]", *_assignments(asdict(clause))]
    return frozen + "\n" * (not frozen.endswith("\n")) + "\n".join(lines) + "\n"


def _proposed(before: Document, after: Document, path: Path) -> Terms:
    """The terms in force as edited, with any clause added at the end, or a new amendment."""
    old, new = list(before.versions), list(after.versions)
    if before.name != after.name:
        raise InputError(f"{path}: a rule keeps its name, {before.name!r}. Put that back.")
    # In TOML a [[clause]] at the very end still belongs to the first version.
    added = new[0].clauses[len(old[0].clauses) :] if len(new) > 1 else ()
    if added:
        new[0] = replace(new[0], clauses=new[0].clauses[: -len(added)])
    if len(new) - len(old) not in (0, 1) or new[:-1] != old[: len(new) - 1]:
        raise InputError(
            f"{path}: terms that are no longer in force were changed. Edit the last [[amendment]] "
            f"alone. gatewright rule show {path} prints the frozen text."
        )
    terms = replace(new[-1], clauses=new[-1].clauses + added)
    if terms == old[-1]:
        raise InputError(f"{path} has the clauses that are in force. Edit them, then amend it.")
    return terms


def _comments(text: str) -> list[str]:
    found = re.findall(r"""(?m)^(?>[^#"'\n]|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')*+(#.*)""", text)
    return [each.rstrip() for each in found]


def _assignments(values: dict[str, object]) -> list[str]:
    """JSON's strings, numbers and true are TOML's too."""
    given = {
        key: value for key, value in values.items() if value is not None and value is not False
    }
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items()]
