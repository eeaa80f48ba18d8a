"""The mechanical gate. It shows that a card keeps its contract, and not that it makes sense."""

import re
from collections.abc import Iterator

from gatewright.cards.card import TESTED, Card, question_of
from gatewright.cards.contract import PUNCTUATION, Contract, Course
from gatewright.cards.distractors import evidence
from gatewright.cards.pinyin import HAN, is_pinyin
from gatewright.core import Case
from gatewright.generate.checks import Faults, Rules

MAX_SENTENCE = 30
MAX_TRANSLATION = 300
OPTIONS = 3

_ENDS = PUNCTUATION.ends + ".!?"
_ONE_SENTENCE = re.compile(rf"\w+(?:[^\w{_ENDS}]{{1,2}}\w+)*[{_ENDS}]{{1,2}}")


def card_rules(course: Course) -> Rules:
    def faults(output: str, case: Case) -> Faults:
        contract, card = course.contract_of(case), Card.read(output)
        return sentence_faults(course, contract, card.sentence) or [
            *_of_tokens(course, contract, card),
            *translation_faults(card.translation),
            *_of_options(course, contract, card),
        ]

    return Rules("card rules", faults, course.identity)


def sentence_faults(course: Course, contract: Contract, sentence: str) -> Faults:
    if len(sentence) > MAX_SENTENCE:
        return [("too-long", f"A beginner's sentence has at most {MAX_SENTENCE} characters.")]
    pieces, tested = course.split(sentence, contract), contract.word.text
    words = [each.text for each in pieces if each.kind != "mark"]
    faults = []
    if missing := contract.missing(pieces):
        faults.append(("outside", f"These are not in the inventory: {'、'.join(missing)}."))
    if tested not in words:
        faults.append(("no-tested-word", f"{tested} does not stand in it as a word of its own."))
    elif words.count(tested) > 1:
        faults.append(("tested-word-twice", f"A second {tested} gives the answer away."))
    elif len(words) == 1:
        faults.append(("no-context", f"It has no word but {tested}."))
    if not _ONE_SENTENCE.fullmatch(sentence):
        faults.append(("not-one-sentence", "It must be one sentence, with its final mark."))
    return faults


def translation_faults(translation: str) -> Faults:
    if not any(map(str.isalpha, translation)) or len(translation) > MAX_TRANSLATION:
        return [("translation", "The translation is empty, or far too long.")]
    is_japanese = re.search(r"[\u3040-\u30ff]", translation)
    if is_pinyin(translation) or (HAN.search(translation) and not is_japanese):
        return [("translation", "The translation has Chinese in it.")]
    return []


def _of_tokens(course: Course, contract: Contract, card: Card) -> Iterator[tuple[str, str]]:
    tested = contract.word
    # An id is only a claim. What the learner reads is the text.
    if [each.text for each in card.tokens if each.id == tested.id] != [tested.text]:
        yield "tested-token", f"Exactly one token must bear the tested id, and print {tested.text}."
    elif card.question != question_of(card.tokens, tested.id):
        yield "question", "The question is not the sentence with a gap for the tested word."
    read = [
        (None if kind == "mark" else course.deck.word(text).id, text)
        for text, kind in course.split(card.sentence, contract)
    ]
    if [(each.id, each.text) for each in card.tokens] != read:
        yield "tokens", "The tokens are not the sentence's words and marks, with their ids."


def _of_options(course: Course, contract: Contract, card: Card) -> Iterator[tuple[str, str]]:
    tested = contract.word
    if not len(card.options) == len({each.word for each in card.options}) == OPTIONS:
        yield "options", f"There must be {OPTIONS} different options."
    if [each.word for each in card.options if each.fits] != [tested.text]:
        yield "key", f"{tested.text}, and no other option, must be marked as fitting."
    for option in card.options:
        word, cited = course.deck.with_id(option.id), option.evidence
        printed = option.word, option.pinyin or word.pinyin, option.gloss or word.meaning
        if word.text not in course.deck or printed != (word.text, word.pinyin, word.meaning):
            yield "options", f"The option {option.word[:20]} is not the deck's word of that id."
        elif word == tested and (cited.rule != TESTED or card.sentence not in cited.detail):
            yield "evidence", "The right option must cite the sentence."
        elif word != tested and cited.detail != evidence(tested, word, cited.rule):
            yield "evidence", f"The deck does not bear out the evidence for {word.text}."
