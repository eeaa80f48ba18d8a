"""The cases of a run: those given, or else those that the verifier brings."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from gatewright.core import Case, InputError, Verifier
from gatewright.files import Cases, load_cases

CasesLike = str | os.PathLike[str] | Iterable[Mapping[str, Any] | Case]

OWN_CASES = "its own cases"

_MAX_OWN_CASES = 1000


def cases_for(
    verifier: Verifier, cases: CasesLike | None, fields: Mapping[str, str] | None = None
) -> Cases:
    if cases is not None:
        return load_cases(cases, fields)
    own = verifier.own_cases(_MAX_OWN_CASES + 1)
    if not own:
        raise InputError(
            f"{verifier.name} brings no cases of its own. Give a file of cases after it."
        )
    rows = load_cases(own[:_MAX_OWN_CASES], fields)
    rows.source = OWN_CASES
    if len(own) > _MAX_OWN_CASES:
        return rows.noting(f"Only the first {_MAX_OWN_CASES:,} of its own cases were taken.")
    return rows
