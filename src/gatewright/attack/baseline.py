"""A baseline: the proven findings that a team has accepted, so that CI fails on new ones only."""

import json
from collections.abc import Iterable
from pathlib import Path

from gatewright.attack.finding import Finding
from gatewright.core import InputError
from gatewright.files.writing import write_text

FORMAT_VERSION = 1


def read_baseline(path: Path) -> set[tuple[str, str]]:
    """Each accepted (kind, family). Outputs and cases may change from run to run; causes do not."""
    remedy = "--save-baseline FILE.json writes one."
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer gatewright. Upgrade to use it.")
        return {(each["kind"], each["family"]) for each in data["accepted"]}
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. {remedy}") from None
    except (KeyError, TypeError):
        raise InputError(f"{path} is not a baseline. {remedy}") from None


def save_baseline(path: Path, findings: Iterable[Finding]) -> None:
    accepted = [
        {"kind": each.kind, "family": each.family, "title": each.title}
        for each in sorted(findings, key=lambda each: (each.kind, each.family))
        if each.proven
    ]
    write_text(path, json.dumps({"format": FORMAT_VERSION, "accepted": accepted}, indent=2) + "\n")
