"""Ways of picking an option that need no grammar."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gatewright.cloze.exercise import Exercise

# A pattern solves an exercise if it earns this share of the marks, and hardly by luck.
SOLVED = 0.75
BY_LUCK = 0.04

_Picker = Callable[[Sequence[str]], list[str]]


class Solved(NamedTuple):
    """`to_change` are gaps enough to take the pattern down to half the marks."""

    pattern: str
    right: int
    to_change: list[int]


def solving(exercise: Exercise) -> Solved | None:
    gaps = exercise.gaps
    luck = 1 / min(len(each.options) for each in gaps)
    for pattern, pick in _patterns(exercise):
        right = [n for n, gap in enumerate(gaps, 1) if pick(gap.options) == [gap.answer]]
        if len(right) >= SOLVED * len(gaps) and _at_least(len(right), len(gaps), luck) <= BY_LUCK:
            return Solved(pattern, len(right), right[len(gaps) // 2 :])
    return None


def _patterns(exercise: Exercise) -> Iterator[tuple[str, _Picker]]:
    passage = " ".join(["", *re.findall(r"\w+", exercise.text.casefold()), ""])
    [(commonest, _)] = Counter(each.answer.casefold() for each in exercise.gaps).most_common(1)

    def stands_in_passage(option: str) -> bool:
        return f" {option.casefold()} " in passage

    def where(holds: Callable[[str], bool]) -> _Picker:
        return lambda options: list(filter(holds, options))

    def at(place: int) -> _Picker:
        return lambda options: list(options[place : place + 1])

    yield f"always “{commonest}”", where(lambda each: each.casefold() == commonest)
    yield "the longest option", lambda all_: [e for e in all_ if len(e) == max(map(len, all_))]
    yield "the shortest option", lambda all_: [e for e in all_ if len(e) == min(map(len, all_))]
    yield "the option that stands in the passage", where(stands_in_passage)
    yield "the option that is not in the passage", where(lambda each: not stands_in_passage(each))
    yield "the odd one out in capitals, spaces or marks", _odd_one_out
    for place in range(max(len(each.options) for each in exercise.gaps)):
        yield f"always option {place + 1}", at(place)


def _odd_one_out(options: Sequence[str]) -> list[str]:
    looks = [(each[:1].isupper(), re.sub(r"\w", "", each)) for each in options]
    return [each for each, look in zip(options, looks, strict=True) if looks.count(look) == 1]


def _at_least(count: int, tries: int, chance: float) -> float:
    ways = (
        math.comb(tries, n) * chance**n * (1 - chance) ** (tries - n)
        for n in range(count, tries + 1)
    )
    return sum(ways)
