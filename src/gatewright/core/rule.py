"""Rule: clauses and vetoes over runs, which yield go, no-go or inconclusive."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from gatewright.core.errors import InputError
from gatewright.core.rate import Rate
from gatewright.core.run import Run

Decision = Literal["go", "no-go", "inconclusive"]

# 0.9 * 0.8 is a hair above 0.72, and a figure that sits on its bar meets it.
_SLACK = 1e-12


@dataclass(frozen=True, slots=True, kw_only=True)
class Clause:
    """A floor on one metric of one run. With `relative_to`, a share of that run's estimate."""

    metric: str
    run: str
    at_least: float
    relative_to: str | None = None
    on: Literal["estimate", "lower-bound"] = "estimate"
    veto: bool = False

    def __post_init__(self) -> None:
        if self.on not in ("estimate", "lower-bound"):
            raise InputError(f"A clause is on 'estimate' or 'lower-bound', not {self.on!r}.")

    def holds(self, runs: Mapping[str, Run]) -> bool | None:
        """None where the evidence is missing."""
        rate = self._rate(runs.get(self.run))
        if rate is None or rate.value is None:
            return None
        bar = self.at_least
        if self.relative_to is not None:
            control = self._rate(runs.get(self.relative_to))
            if control is None or control.value is None:
                return None
            bar *= control.value
        return (rate.value if self.on == "estimate" else rate.low) >= bar - _SLACK

    def _rate(self, run: Run | None) -> Rate | None:
        return run.rate(self.metric) if run else None


@dataclass(frozen=True, slots=True)
class Rule:
    """Go needs every clause to hold. A failed veto is no-go even where evidence is missing."""

    name: str
    clauses: Sequence[Clause]

    def __post_init__(self) -> None:
        object.__setattr__(self, "clauses", tuple(self.clauses))

    def decide(self, runs: Iterable[Run]) -> Decision:
        by_name = {run.name: run for run in runs}
        outcomes = [(clause, clause.holds(by_name)) for clause in self.clauses]
        if any(clause.veto and held is False for clause, held in outcomes):
            return "no-go"
        if not outcomes or any(held is None for _, held in outcomes):
            return "inconclusive"
        return "go" if all(held for _, held in outcomes) else "no-go"
