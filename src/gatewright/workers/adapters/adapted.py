"""What every adapter returns, and what they share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Unusable(LookupError):
    """What was named cannot serve as a verifier. The message is shown as it is."""


class Adapted(NamedTuple):
    """`function` gets what its parameters name. The files of `sources` are in the fingerprint."""

    function: Callable[..., Any]
    sources: Sequence[object]
    notes: Sequence[str] = ()
    cases: Callable[[], Iterable[Mapping[str, Any]]] | None = None


def with_parameters(
    function: Callable[..., Any], parameters: Iterable[inspect.Parameter]
) -> Callable[..., Any]:
    function.__signature__ = inspect.Signature(list(parameters))  # type: ignore[attr-defined]
    return function


def asking_for(function: Callable[..., Any], names: Iterable[str]) -> Callable[..., Any]:
    """Require these beside the row, so that gatewright finds them or says which is missing."""
    required = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    return with_parameters(
        function, [*required, inspect.Parameter("_row", inspect.Parameter.VAR_KEYWORD)]
    )


def prompt_text(row: Mapping[str, Any]) -> str:
    prompt = row.get("prompt") or ""
    if isinstance(prompt, list):
        return "\n\n".join(str(message.get("content") or "") for message in prompt)
    return str(prompt)


def expected_of(row: Mapping[str, Any]) -> Any:
    return row.get("reference") if row.get("target") is None else row["target"]
