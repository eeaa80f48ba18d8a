"""Which of a bank's sentences suit a contract, and which words would let more of them in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gatewright.cards.bank import Sentence
from gatewright.cards.contract import Contract, Course
from gatewright.cards.deck import stems_in
from gatewright.cards.rules import MAX_SENTENCE, sentence_faults, translation_faults

_BEST_LENGTH = 8


class Shelf:
    """With `translates`, a sentence is usable without a translation of its own."""

    def __init__(self, course: Course, sentences: Sequence[Sentence], translates: bool) -> None:
        self._course = course
        self.by_text = {
            each.text: each
            for each in sentences
            if len(each.text) <= MAX_SENTENCE
            and (translates or not translation_faults(each.translation))
        }
        self._holding: defaultdict[str, list[Sentence]] = defaultdict(list)
        for sentence in self.by_text.values():
            for character in set(sentence.text):
                self._holding[character].append(sentence)
        self._ranked = lru_cache(maxsize=256)(self._rank)

    def suiting(self, contract: Contract) -> Iterator[Sentence]:
        """The best first."""
        ranked = self._ranked(contract.word.text)
        return (each for each in ranked if not sentence_faults(self._course, contract, each.text))

    def holding(self, contract: Contract) -> list[str]:
        return [each.text for each in self._ranked(contract.word.text)]

    def _rank(self, text: str) -> list[Sentence]:
        word = self._course.deck.word(text)

        def flaws(sentence: Sentence) -> tuple[bool, bool, int]:
            # Where the translation shows the meaning, the word is used in the deck's sense and
            # not inside an idiom, and the learner has something to go by.
            is_shown = word.stems & stems_in(sentence.translation)
            return (
                not is_shown,
                sentence.text.count(text) > 1,
                abs(len(sentence.text) - _BEST_LENGTH),
            )

        rarest = min((self._holding.get(each, []) for each in text), key=len)
        return sorted((each for each in rarest if text in each.text), key=flaws)


def unlocking(course: Course, contract: Contract, sentences: Sequence[str]) -> dict[str, object]:
    """Why none of these sentences will do, and the fewest words that would let one in."""
    ways: dict[tuple[str, ...], str] = {}
    for sentence in sentences:
        if [reason for reason, _ in sentence_faults(course, contract, sentence)] == ["outside"]:
            ways.setdefault(tuple(_missing(course, contract, sentence)), sentence)
    best = sorted(ways, key=lambda words: (len(words), len("".join(words))))[:3]
    return {"unlock": [{"words": list(words), "sentence": ways[words]} for words in best]}


def _missing(course: Course, contract: Contract, sentence: str) -> list[str]:
    """Unknown characters that stand together are most likely one word."""
    pieces = course.split(sentence, contract)
    for at in reversed(range(1, len(pieces))):
        if pieces[at - 1].kind == pieces[at].kind == "outside":
            pieces[at - 1] = pieces[at - 1]._replace(text=pieces[at - 1].text + pieces.pop(at).text)
    return contract.missing(pieces)
