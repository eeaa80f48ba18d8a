"""generate cards: reads the deck, the bank and the contracts, and runs the ladder on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gatewright.cards import bank as bank_file
from gatewright.cards import deck_file
from gatewright.cards.card import Card
from gatewright.cards.contract import Course, inventory_of, word_of
from gatewright.cards.distractors import RULES, Distractors
from gatewright.cards.gate import PathLike, card_judge, read_course
from gatewright.cards.recipe import CardRecipe
from gatewright.cards.shelf import Shelf
from gatewright.cards.tables import DATA
from gatewright.core import Case, InputError, Run
from gatewright.files import load_cases
from gatewright.generate.job import Job, run_job
from gatewright.generate.ladder import Climb, Ladder
from gatewright.generate.writer import Writer
from gatewright.models import Model
from gatewright.stats import rate

_EXAMPLES = 8
_UNLOCKING_NAMED = 10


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
    if left_out := len(sentences) - len(shelf.by_text):
        notes.append(f"Left out {left_out:,} of the bank's sentences, as too long or untranslated.")
    shown = bank_file.read_bank(examples, {}, notes)[:_EXAMPLES] if examples else []
    judge = judge or (writer.model if writer else None)
    checker = card_judge(judge) if judge else None
    recipe = CardRecipe(course, shelf, writer, checker, [e.text for e in shown], language, repairs)
    facts = {"deck": f"{course.deck.source}, {len(course.deck.words):,} words"}
    if inventory:
        facts["inventory"] = f"{inventory}, {len(course.inventory):,} words"
    if source:
        facts["bank"] = f"{bank or 'the built-in one'}, {len(shelf.by_text):,} sentences"
    facts["judge"] = judge.name if judge else "none: only the rules in code have seen these cards"

    def author(draft: str) -> str | None:
        return writer.model.name if writer and draft not in shelf.by_text else None

    conclude = partial(_conclude, course, shelf, recipe.distractors, cases)
    job = Job(recipe, writer, cases, course.deck.source, conclude, facts, notes, author)
    return run_job(job, ladder, **running)


def _cases(
    course: Course, contracts: PathLike | None, words: Sequence[str], notes: list[str]
) -> list[Case]:
    if contracts and words:
        raise InputError("Give either --contracts or --word, and not both.")
    if not contracts:
        if stranger := next((each for each in words if each not in course.deck), None):
            raise InputError(f"--word {stranger} is not in {course.deck.source}. Add it there.")
        return [
            course.case_of(e) for e in dict.fromkeys(words or (e.text for e in course.deck.words))
        ]
    rows = load_cases(contracts)
    notes += rows.notes
    cases = []
    for row in rows:
        try:
            course.contract_of(row)
        except InputError as error:
            raise InputError(f"{rows.source}: {error}") from None
        cases.append(course.case_of(word_of(row), inventory_of(row), row.id))
    taken: Counter[str] = Counter()
    for at, case in enumerate(cases):
        taken[case.id] += 1
        cases[at] = replace(case, id=f"{case.id}-{taken[case.id]}") if taken[case.id] > 1 else case
    return cases


def _conclude(
    course: Course,
    shelf: Shelf,
    distractors: Distractors,
    cases: Sequence[Case],
    climbs: Sequence[Climb],
) -> dict[str, Any]:
    cards, unmet = [], []
    for case, climb in zip(cases, climbs, strict=True):
        word = course.contract_of(case).word
        if climb.best and climb.is_usable:
            card = Card.read(climb.best.output)
            sounds = (course.deck.word(each.text).pinyin for each in card.tokens if each.id)
            banked = shelf.by_text.get(card.sentence)
            cards.append(
                {
                    "id": case.id,
                    "word": word.text,
                    **card.model_dump(),
                    "pinyin": " ".join(each or "?" for each in sounds) if word.pinyin else "",
                    "naturalness": climb.best.verdict.taste.get("naturalness"),
                    "source": "bank" if banked else "model",
                    "credit": banked.credit if banked else "",
                }
            )
        else:
            why = "no sentence of the bank suits it"
            if climb.best:
                said = "refused" if climb.best.verdict.rejected else "no verdict"
                why = f"{said} at {climb.best.at}: {climb.best.verdict.reason}"
            unmet.append(
                {"id": case.id, "word": word.text, "why": why, "unlock": [], **climb.advice}
            )
    alone = Counter(
        way["words"][0] for each in unmet for way in each["unlock"] if len(way["words"]) == 1
    )
    made = [distractors.by_rule(course.deck.word(word_of(each))) for each in cases]
    counts = {rule: sum(bool(each[rule]) for each in made) for rule in RULES}
    counts["any"] = sum(any(each.values()) for each in made)
    return {
        "cards": cards,
        "texts": [each["sentence"] for each in cards],
        "unmet": unmet,
        "unlocking": [{"word": w, "contracts": n} for w, n in alone.most_common(_UNLOCKING_NAMED)],
        "distractors": {name: rate(count, len(cases)).to_json() for name, count in counts.items()},
    }
