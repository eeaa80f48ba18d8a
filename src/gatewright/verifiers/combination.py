"""From the keys all_of, vote, pair and rebut to a combinator, in Python as in gatewright.toml."""

from collections.abc import Callable, Sequence
from typing import Any

from gatewright.core import Verifier, VerifierError
from gatewright.verifiers.combinators import AllOf, Pair, Rebuttal, Vote


def combination(
    load: Callable[[Any], Verifier],
    *,
    all_of: Sequence[Any] | None = None,
    vote: Sequence[Any] | None = None,
    pair: Any = None,
    adjudicator: Any = None,
    rebut: Any = None,
    by: Any = None,
    name: str | None = None,
    pass_at: float | None = None,
) -> Verifier:
    """`load` turns a part into a Verifier."""
    given = {"all_of": all_of, "vote": vote, "pair": pair, "adjudicator": adjudicator}
    given |= {"rebut": rebut, "by": by}
    keys = {key for key, value in given.items() if value is not None}
    loaded: dict[int, Verifier] = {}

    def parts(listed: Any) -> list[Verifier]:
        if isinstance(listed, str) or not isinstance(listed, Sequence) or not listed:
            raise VerifierError(f"{name or 'combine'}: {min(keys)} takes a list of verifiers.")
        for part in listed:
            loaded[id(part)] = loaded.get(id(part)) or load(part)
        return [loaded[id(part)] for part in listed]

    if keys == {"all_of"}:
        return AllOf(parts(all_of), name, pass_at)
    if keys == {"vote"}:
        return Vote(parts(vote), name, pass_at)
    if keys - {"by"} == {"rebut"}:
        return Rebuttal(parts([rebut, rebut if by is None else by]), name, pass_at)
    two = pair if isinstance(pair, list | tuple) else [pair, pair]
    if keys == {"pair", "adjudicator"} and len(two) == 2:
        return Pair(parts([*two, adjudicator]), name, pass_at)
    raise VerifierError(
        f"{name or 'combine'}: give all_of, or vote, or a pair (one verifier or two) with an "
        "adjudicator, or rebut with or without by."
    )
