"""One sentence of given words as a grammar, in llguidance's dialect and in GBNF."""

import json
import string
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from gatewright.generate.punctuation import Punctuation

_literal = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Grammar:
    """Both dialects write `rules` alike. Each of the `choices` is one out of some texts."""

    rules: Mapping[str, str]
    choices: Mapping[str, Collection[str]]

    @cached_property
    def lark(self) -> str:
        """Every rule is a terminal, so that llguidance compiles them into one automaton."""
        return self._written("start", ":", lambda texts: " | ".join(map(_literal, texts)))

    @cached_property
    def gbnf(self) -> str:
        return self._written("root", " ::=", _tree)

    def _written(self, start: str, defines: str, one_of: Callable[[Collection[str]], str]) -> str:
        choices = {name: one_of(texts) for name, texts in self.choices.items() if texts}
        rules = {start: "TEXT", **self.rules, **choices}
        return "".join(f"{name}{defines} {body}\n" for name, body in rules.items())


def _tree(texts: Collection[str]) -> str:
    """llama.cpp keeps a stack for each open alternative, and looks past the end of each.

    So texts share their beginnings, and all that end at one place end in one class of characters.
    """
    last = sorted(each for each in set(texts) if len(each) == 1)
    # The readers of GBNF agree on no way to escape a character within a class.
    plain = "".join(each for each in last if each not in string.punctuation)
    branches = [f"[{plain}]"] * bool(plain) + [_literal(e) for e in last if e not in plain]
    for first, alike in groupby(sorted(e for e in set(texts) if e[1:]), key=lambda each: each[0]):
        rests = [each[1:] for each in alike]
        branches.append(
            f"{_literal(first)} {_tree(rests)}" if rests[1:] else _literal(first + rests[0])
        )
    return f"({' | '.join(branches)})" if branches[1:] else branches[0]


def sentence(
    words: Mapping[str, str],
    choices: Mapping[str, Collection[str]],
    punctuation: Punctuation,
    most: int,
    first: str | None = None,
    required: tuple[str, str] | None = None,
) -> Grammar:
    """`words` has what matches a word, by the gap that stands before it: a space, or nothing.

    `first` matches the first word, where that differs. `required` is a gap and a word, which the
    sentence then has among others.
    """
    comma = f"{_literal(punctuation.comma)}?"
    following = (f"{_literal(gap)} {word}" if gap else word for gap, word in words.items())
    rules = {"FIRST": first or " | ".join(words.values())}
    rules["NEXT"] = f"{comma} ({' | '.join(following)})"
    body = f"FIRST {_up_to(most - 1)}"
    if required:
        gap, word = required
        before, after = max(most // 2, 1), max((most - 1) // 2, 1)
        within = f"FIRST {_up_to(before - 1)} {comma} {_literal(gap + word)} {_up_to(after)}"
        body = f"({within} | {_literal(word)} NEXT {_up_to(after)})"
    # A sentencepiece model starts with a space, which is no part of the text.
    text = f'" "? {body}' + " END" * bool(punctuation.ends)
    return Grammar({"TEXT": text, **rules}, {**choices, "END": punctuation.ends})


def _up_to(count: int) -> str:
    return f"NEXT{{0,{count}}}" if count else ""
