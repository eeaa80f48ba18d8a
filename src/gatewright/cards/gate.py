"""The card verifier: the rules in code and then, where there is a model, the judge."""

import os
from collections.abc import Mapping

from gatewright.cards.card import view
from gatewright.cards.contract import Course
from gatewright.cards.deck_file import read_deck, read_known
from gatewright.cards.rules import card_rules
from gatewright.core import Verifier
from gatewright.generate.checks import Shown
from gatewright.models import Model
from gatewright.verifiers.combinators import AllOf
from gatewright.verifiers.judges import Judge

PathLike = str | os.PathLike[str]

OF_TRANSLATION = frozenset({"translation_matches", "mistranslated"})
OF_OPTIONS = frozenset({"one_option_fits", "second-option-fits"})

_PROMPT = """You are a native speaker of Mandarin who teaches beginners. Review this flashcard. \
The learner sees the question, the translation and the options, and picks the option that fits.

The sentence was written from a short list of words, so it may have been forced. Do not mend it \
in your head: judge the characters that are there.

{output}"""
_CRITERIA = {
    "grammatical": "A native speaker would accept the sentence just as it stands.",
    "makes_sense": "Someone could really say it, and mean something by it.",
    "translation_matches": "The translation says what the sentence says, no more and no less.",
    "one_option_fits": "Exactly one option gives a correct sentence that has that translation.",
}
_FAILURES = {
    "measure-word": "A measure word is missing or wrong, as in 三书 or 一个书.",
    "particle": "A particle such as 了, 的 or 吗 is missing or wrong.",
    "bound-morpheme": "A character that is only part of words is used alone, as 桌 for 桌子.",
    "word-order": "The words are in the wrong order, as in 我吃饭在家.",
    "meaningless": "It is grammatical and means nothing, as in 水喝书.",
    "mistranslated": "The translation is wrong.",
    "second-option-fits": "Another option is just as right.",
}


def card_judge(model: Model) -> Verifier:
    taste = {"naturalness": "How likely a native speaker is to put it this way."}
    judge = Judge(
        model, _PROMPT, name="card judge", criteria=_CRITERIA, failures=_FAILURES, taste=taste
    )
    return Shown(judge, view)


def read_course(
    deck: PathLike | None,
    inventory: PathLike | None,
    lexicon: PathLike | None,
    fields: Mapping[str, str],
    notes: list[str],
) -> Course:
    known, others = (read_known(each, notes) if each else [] for each in (inventory, lexicon))
    return Course(read_deck(deck, fields, notes), known, others)


def card_gate(
    deck: PathLike | None = None,
    *,
    inventory: PathLike | None = None,
    lexicon: PathLike | None = None,
    model: Model | None = None,
    name: str = "cards",
) -> Verifier:
    """A case gives its contract in `word` and perhaps `inventory`. The output is a card's JSON."""
    rules = card_rules(read_course(deck, inventory, lexicon, {}, []))
    judges = [card_judge(model)] if model else []
    return AllOf([rules, *judges], name)
