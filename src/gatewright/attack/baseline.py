"""A baseline: the proven findings that a team has accepted, so that CI fails on new ones only."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from gatewright.attack.finding import Finding, Kind
from gatewright.core import InputError
from gatewright.files.names import squash
from gatewright.files.whole import whole_text
from gatewright.files.writing import write_text

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000

_KINDS = {squash(kind): kind for kind in get_args(Kind)}
_REMEDY = "--save-baseline FILE.json writes one."


def read_baseline(path: Path) -> set[tuple[str, str]]:
    """Each accepted (kind, family). Outputs and cases may change from run to run; causes do not."""
    if not path.exists():
        raise InputError(f"Cannot read the baseline {path}: No such file. {_REMEDY}")
    try:
        data = json.loads(whole_text(path, MAX_BYTES, []))
        if data["format"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer gatewright. Upgrade to use it.")
        return set(map(_cause, data["accepted"]))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not JSON, at line {error.lineno}: {error.msg}. JSON has double quotes, no "
            f"comments and no comma before a closing bracket. Mend it, or start again: {_REMEDY}"
        ) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f'{path} is not a baseline, which has "format": 1, and a "kind" and a "family" in '
            f'each of the "accepted". {_REMEDY}'
        ) from None


def _cause(entry: Any) -> tuple[str, str]:
    kind, family = (str(entry[key]).strip() for key in ("kind", "family"))
    return _KINDS.get(squash(kind), kind), family


def save_baseline(path: Path, findings: Iterable[Finding]) -> None:
    accepted = [
        {"kind": each.kind, "family": each.family, "title": each.title}
        for each in sorted(findings, key=lambda each: (each.kind, each.family))
        if each.proven
    ]
    write_text(path, json.dumps({"format": FORMAT_VERSION, "accepted": accepted}, indent=2) + "\n")
