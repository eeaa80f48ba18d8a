"""Contracts from a file: in each row a word to test, and perhaps its own inventory."""

import os
import re
from pathlib import Path

from gatewright.cards.contract import INVENTORY_NAMES, WORD_NAMES, Course
from gatewright.cards.tables import Column, read_table
from gatewright.core import Case, InputError

_FIELDS = {"word": WORD_NAMES, "inventory": INVENTORY_NAMES}


def read_contracts(source: str | os.PathLike[str], course: Course, notes: list[str]) -> list[Case]:
    """Without a header, the word comes first, and the rest of its row is the inventory."""
    table = read_table(Path(source), _FIELDS, {}, notes)
    has_header = any(each.name for each in table.columns)
    listed: list[Column] = list(table.columns)
    if has_header:
        tested = min(listed, key=lambda each: each.rank(WORD_NAMES))
        others = [each for each in listed if each is not tested]
        named = [each for each in others if each.is_called(INVENTORY_NAMES)]
        lists = [each for each in others if each.share(lambda cell: _is_list(cell, course)) >= 0.5]
        listed = [tested, *(named or lists)[:1]]
    cases = []
    for at, line in enumerate(table.lines):
        word, *inventory = _words(" ".join(each.cells[at] for each in listed)) or [""]
        if word not in course.deck or not listed[0].cells[at]:
            raise InputError(
                f"{source}, line {line.number}: {word or 'its word'} is not in "
                f"{course.deck.source}. A row has a word of the deck, and then its inventory."
            )
        cases.append(course.case_of(word, inventory, f"{word}-{line.number}"))
    return cases


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _is_list(cell: str, course: Course) -> bool:
    return 2 * sum(each in course.deck for each in _words(cell)) > len(_words(cell)) > 1
