"""What a recipe gives the ladder: how to write a candidate, its checks, and its repairs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatewright.core import Account, Case, Verdict, Verifier


class Refused(Exception):
    """What was written cannot become a candidate. `reason` is a name, and the message says why."""

    def __init__(self, reason: str, why: str) -> None:
        super().__init__(why)
        self.verdict = Verdict("reject", 0.0, (reason,), stated=True, explanation=why)


class Stage(NamedTuple):
    """A judge's scores select among the candidates, and it can be put to a vote or rebutted."""

    name: str
    verifier: Verifier
    is_judge: bool = False


@dataclass(frozen=True)
class Candidate:
    """`draft` is what the model wrote, and `output` what was made of it.

    `verdict` is that of the stage `at` which it fell, or of all its stages.
    """

    attempt: int
    draft: str
    output: str
    at: str
    verdict: Verdict
    mends: tuple[str, ...] = ()

    @property
    def account(self) -> str:
        """Of one that fell."""
        said = "failed" if self.verdict.rejected else "no verdict"
        why = self.verdict.explanation[:400]
        return f"{said} at {self.at}, on {self.verdict.reason}. {why}".strip()


@dataclass(frozen=True)
class Turn:
    """One candidate's turn. `earlier` are this item's so far, and `objection` is to the best."""

    case: Case
    seed: int
    account: Account | None = None
    earlier: Sequence[Candidate] = ()
    objection: str = ""
    plan: str = ""

    @property
    def drafts(self) -> list[str]:
        return list(dict.fromkeys(each.draft for each in self.earlier if each.draft))


class Mend(NamedTuple):
    """After a rejection at one of these stages, `apply` gives a mended output, or None."""

    name: str
    after: Collection[str]
    at_most: int
    apply: Callable[[Turn, str, Verdict], str | None]


class Recipe(ABC):
    name: str
    # In order, the cheap ones first.
    stages: Sequence[Stage]
    mends: Sequence[Mend] = ()
    # All that changes what it writes, beside the model and the cases.
    identity: object
    has_vocabulary = False

    @abstractmethod
    def write(self, turn: Turn) -> str | None:
        """A draft, or None where there is nothing more to try."""

    def plan(self, turn: Turn) -> str:
        """Thought without a mask, which this attempt's turns are given."""
        return ""

    def assemble(self, turn: Turn, draft: str) -> str:
        return draft

    def advise(self, turn: Turn) -> Mapping[str, Any]:
        """For an item that has failed: what would help."""
        return {}


def kind_of(reason: str) -> str:
    """A reason may name the part that it is about, as in "wrong-key: gap 3"."""
    return reason.partition(": ")[0]


def accepted() -> Verdict:
    return Verdict("accept", 1.0, stated=True)


def verdict_on(faults: Sequence[tuple[str, str]]) -> Verdict:
    """From each fault's reason and its sentence."""
    if not faults:
        return accepted()
    reasons, sentences = (tuple(dict.fromkeys(each)) for each in zip(*faults, strict=True))
    return Verdict("reject", 0.0, reasons, stated=True, explanation=" ".join(sentences))
