"""Verdicts that are already recorded in a column of the cases."""

from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.core import Attempt, Case, Verdict, Verifier, VerifierError
from gatewright.verifiers.fingerprint import fingerprint
from gatewright.verifiers.results import read_result


class ColumnVerifier(Verifier):
    """An empty or unreadable cell is an error verdict. Dots in the name reach into objects."""

    live = False

    def __init__(self, column: str, pass_at: float | None = None) -> None:
        self.name = f"column:{column}"
        self.pass_at = pass_at
        self._column = column

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.name, self.pass_at])

    def adapt(self, attempts: Sequence[Attempt]) -> int:
        names = dict.fromkeys(name for attempt in attempts for name in attempt.case.columns)
        wanted = {self._column.casefold(), self._column.casefold().partition(".")[0]}
        if attempts and not wanted & {name.casefold() for name in names}:
            raise VerifierError(
                f"The cases have no column {self._column!r}. They have {', '.join(names)}."
            )
        return 0

    def judge(self, attempts: Sequence[Attempt]) -> Iterator[Verdict]:
        for attempt in attempts:
            value = self._cell(attempt.case)
            if value is None or value == "":
                yield Verdict.error("no-score", f"no verdict is recorded in {self._column!r}")
            else:
                yield read_result(value, self.pass_at)

    def _cell(self, case: Case) -> Any:
        value: Any = case.columns
        if self._column in value:
            return value[self._column]
        for step in self._column.casefold().split("."):
            if not hasattr(value, "items"):
                return None
            value = next((item for key, item in value.items() if key.casefold() == step), None)
        return value
