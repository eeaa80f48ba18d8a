"""Any verifier as a judge of pairs. It accepts where it prefers the output to `output_2`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gatewright.core import Attempt, Verdict, Verifier
from gatewright.core.verdict import REWARD_SLACK
from gatewright.verifiers.column import ColumnVerifier
from gatewright.verifiers.combinators import Combinator
from gatewright.verifiers.fingerprint import fingerprint
from gatewright.verifiers.function import FunctionVerifier
from gatewright.verifiers.judges.template import SIDES, Missing, shown_pair
from gatewright.verifiers.results import read_preference
from gatewright.verifiers.wrapper import Priced, Wrapper


def as_pairwise(verifier: Verifier) -> Verifier:
    """The result shares the verifier's processes and connections: close the original."""
    if isinstance(verifier, Combinator):
        return verifier.with_parts(as_pairwise)
    if isinstance(verifier, Priced):
        return Priced(as_pairwise(verifier.inner), verifier.price)
    if isinstance(verifier, ColumnVerifier):
        return verifier.of_pairs()
    if isinstance(verifier, FunctionVerifier) and set(SIDES) <= verifier.parameters:
        return _Chooses(verifier)
    return verifier if verifier.pairwise else _ScoresEach(verifier)


class _OfPairs(Wrapper):
    def __init__(self, inner: Verifier) -> None:
        super().__init__(inner)
        self.pairwise, self.ordered = True, isinstance(self, _Chooses)

    @property
    def fingerprint(self) -> str:
        return fingerprint(["pairwise", self.inner.fingerprint])

    def judge(self, attempts: Sequence[Attempt]) -> Iterator[Verdict]:
        for attempt in attempts:
            try:
                yield self._compare(attempt)
            except Missing as missing:
                yield Verdict.error("no-score", f"the case has no {missing}")

    def _compare(self, attempt: Attempt) -> Verdict:
        raise NotImplementedError


class _Chooses(_OfPairs):
    """A function of `output_1` and `output_2`, which returns 1 or 2."""

    inner: FunctionVerifier

    def _compare(self, attempt: Attempt) -> Verdict:
        first, second = shown_pair(attempt)
        columns = {**attempt.case.columns, SIDES[0]: first, SIDES[1]: second}
        case = replace(attempt.case, output=first, columns=columns)
        value = self.inner.value(Attempt(case, first))
        return value if isinstance(value, Verdict) else read_preference(value, attempt.order % 2)


class _ScoresEach(_OfPairs):
    """A reward function, or a judge of one output: the higher reward wins."""

    @property
    def notes(self) -> list[str]:
        return [*self.inner.notes, f"{self.name} scores each output alone, and the higher wins."]

    def _compare(self, attempt: Attempt) -> Verdict:
        outputs = shown_pair(replace(attempt, order=0))
        mine, theirs = self.inner.judge([replace(attempt, output=each) for each in outputs])
        if mine.reward is None or theirs.reward is None:
            verdict = mine if mine.reward is None else theirs
        elif abs(mine.reward - theirs.reward) <= REWARD_SLACK:
            verdict = Verdict.error("no-score", "it scores both outputs alike")
        else:
            scores = f"{mine.reward:.4g} against {theirs.reward:.4g}"
            verdict = replace(
                read_preference(2 - (mine.reward > theirs.reward)), explanation=scores
            )
        tokens = mine.tokens[0] + theirs.tokens[0], mine.tokens[1] + theirs.tokens[1]
        return replace(verdict, cost=mine.cost + theirs.cost, tokens=tokens)
