"""Contracts with a good card each, made from the built-in deck and bank, to try a gate on."""

from collections.abc import Iterator
from typing import Any

from gatewright.cards.bank import read_bank
from gatewright.cards.gate import read_course
from gatewright.cards.recipe import CardRecipe
from gatewright.cards.shelf import Shelf
from gatewright.cards.tables import DATA
from gatewright.generate.recipe import Turn

_TESTED = ("买", "茶", "老师", "学校", "书", "喝", "今天", "水果")


def sample_contracts() -> Iterator[dict[str, Any]]:
    course = read_course(None, None, None, {}, [])
    shelf = Shelf(course, read_bank(DATA / "sentences.csv", {}, []), translates=False)
    recipe = CardRecipe(course, shelf, None, None, (), "English", 0)
    for seed, case in enumerate(map(course.case_of, _TESTED)):
        turn = Turn(case, seed)
        yield {**case.row(), "reference": recipe.assemble(turn, recipe.write(turn) or "")}
