"""generate cards: reads the deck, the bank and the contracts, and runs the ladder on them."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gatewright.cards import bank as bank_file
from gatewright.cards import deck_file
from gatewright.cards.contract import Course
from gatewright.cards.contract_file import read_contracts
from gatewright.cards.gate import PathLike, card_judge, read_course
from gatewright.cards.outcome import outcome
from gatewright.cards.recipe import CardRecipe
from gatewright.cards.rules import MAX_SENTENCE
from gatewright.cards.shelf import Shelf
from gatewright.cards.tables import DATA
from gatewright.core import Case, InputError, Run
from gatewright.generate.job import Job, run_job
from gatewright.generate.ladder import Ladder
from gatewright.generate.writer import Writer
from gatewright.models import Model

_EXAMPLES = 8


def generate_cards(
    ladder: Ladder,
    writer: Writer | None,
    judge: Model | None,
    *,
    deck: PathLike | None = None,
    bank: PathLike | None = None,
    inventory: PathLike | None = None,
    lexicon: PathLike | None = None,
    contracts: PathLike | None = None,
    words: Sequence[str] = (),
    count: int | None = None,
    examples: PathLike | None = None,
    language: str = "English",
    repairs: int = 1,
    fields: Mapping[str, str] | None = None,
    **running: Any,
) -> Run:
    """With no `judge` the writer's model judges. `running` is what `run_job` takes."""
    fields, notes = fields or {}, list[str]()
    if unknown := fields.keys() - deck_file.FIELDS.keys() - bank_file.FIELDS.keys():
        known = ", ".join([*deck_file.FIELDS, *bank_file.FIELDS])
        raise InputError(f"--field {min(unknown)}: the fields of a deck and a bank are {known}.")
    if not (writer or bank or deck is None):
        raise InputError("Give --bank FILE, a bank of real sentences, or --model NAME, or both.")
    course = read_course(deck, inventory, lexicon, fields, notes)
    cases = _cases(course, contracts, words, notes)[:count]
    source = bank or (None if writer else DATA / "sentences.csv")
    sentences = bank_file.read_bank(source, fields, notes) if source else []
    shelf = Shelf(course, sentences, translates=writer is not None)
    if bank and not shelf.by_text:
        raise InputError(
            f"{bank} has no Chinese sentence of up to {MAX_SENTENCE} characters with a "
            "translation. Name the columns with --field sentence=COLUMN and "
            "--field translation=COLUMN, or give a --model to translate."
        )
    if left_out := len(sentences) - len(shelf.by_text):
        notes.append(f"Left out {left_out:,} of the bank's sentences, as too long or untranslated.")
    shown = bank_file.read_bank(examples, {}, notes)[:_EXAMPLES] if examples else []
    judge = judge or (writer.model if writer else None)
    checker = card_judge(judge) if judge else None
    recipe = CardRecipe(course, shelf, writer, checker, [e.text for e in shown], language, repairs)
    # With the first of each, so that a column which was misread is seen at once.
    deck_size, first = len(course.deck.words), course.deck.words[0]
    facts = {"deck": f"{course.deck.source}: {deck_size:,} words, such as {first}"}
    if inventory:
        facts["inventory"] = f"{inventory}: {len(course.inventory):,} words"
    for each in list(shelf.by_text.values())[:1]:
        facts["bank"] = (
            f"{bank or 'the built-in one'}: {len(shelf.by_text):,} in all, such as "
            f"{each.text} {each.translation}"
        )
    facts["judge"] = judge.name if judge else "none: only the rules in code have seen these cards"

    def author(draft: str) -> str | None:
        return writer.model.name if writer and draft not in shelf.by_text else None

    conclude = partial(outcome, course, shelf, recipe.distractors, cases)
    job = Job(recipe, writer, cases, course.deck.source, conclude, facts, notes, author)
    return run_job(job, ladder, **running)


def _cases(
    course: Course, contracts: PathLike | None, words: Sequence[str], notes: list[str]
) -> list[Case]:
    if contracts and words:
        raise InputError("Give either --contracts or --word, and not both.")
    if contracts:
        return read_contracts(contracts, course, notes)
    words = re.findall(r"\w+", " ".join(words)) or [each.text for each in course.deck.words]
    if stranger := next((each for each in words if each not in course.deck), None):
        raise InputError(f"--word {stranger} is not in {course.deck.source}. Add it there.")
    return list(map(course.case_of, dict.fromkeys(words)))
