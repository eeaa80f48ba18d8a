"""How a card is made: a sentence from the bank or under a mask, then the rest around it."""

import json
import random
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gatewright.cards.card import Card, assemble
from gatewright.cards.contract import Contract, Course
from gatewright.cards.deck import stems_in
from gatewright.cards.distractors import Distractor, Distractors, evidence, might_fit
from gatewright.cards.gate import OF_OPTIONS, OF_TRANSLATION
from gatewright.cards.rules import OPTIONS, card_rules, sentence_faults
from gatewright.cards.shelf import Shelf, unlocking
from gatewright.core import Verdict, Verifier
from gatewright.generate.ids import ShortIds
from gatewright.generate.recipe import Mend, Recipe, Refused, Stage, Turn
from gatewright.generate.replies import fenced, object_of, text_of_up_to
from gatewright.generate.vocabulary import Vocabulary, word_problem
from gatewright.generate.writer import Writer

_MAX_WORDS = 10
# Past this, the inventory in the prompt helps a model less than it costs to read.
_WORDS_LISTED = 600
_OFFERED = 6
_Picked = list[tuple[Distractor, str | None]]


class CardRecipe(Recipe):
    name = "cards"
    has_vocabulary = True

    def __init__(
        self,
        course: Course,
        shelf: Shelf,
        writer: Writer | None,
        judge: Verifier | None,
        examples: Sequence[str],
        language: str,
        repairs: int,
    ) -> None:
        self._course, self._shelf, self._writer = course, shelf, writer
        self._examples, self._language, self._is_judged = examples, language, judge is not None
        self.distractors = Distractors(course.deck)
        self.stages = [
            Stage("gate", card_rules(course)),
            *([Stage("judge", judge, True)] if judge else []),
        ]
        self.mends = [Mend("repair", ["judge"], repairs, self._repair)]
        bank = [[each.text, each.translation] for each in shelf.by_text.values()]
        self.identity = [self.name, bank, list(examples), language, repairs]

    def plan(self, turn: Turn) -> str:
        is_needed = self._from_bank(turn) is None
        return self._writer.plan(self._brief(turn), turn) if self._writer and is_needed else ""

    def write(self, turn: Turn) -> str | None:
        """Real sentences come first. The model writes when the bank has none left."""
        if (sentence := self._from_bank(turn)) or not self._writer:
            return sentence
        # One that has passed is compared with the bank's others, and needs no paid rival.
        if any(e.verdict.accepted and e.draft in self._shelf.by_text for e in turn.earlier):
            return None
        contract = self._course.contract_of(turn.case)
        vocabulary = self._vocabulary(contract)
        if not vocabulary.words[1:]:
            return None
        prompt = self._writer.briefed(self._brief(turn), turn, self._examples, turn.drafts)
        return self._writer.sentence(
            prompt, turn, vocabulary, vocabulary.grammar(contract.word.text)
        )

    def _from_bank(self, turn: Turn) -> str | None:
        suiting, tried = self._shelf.suiting(self._course.contract_of(turn.case)), turn.drafts
        return next((each.text for each in suiting if each.text not in tried), None)

    def _vocabulary(self, contract: Contract) -> Vocabulary:
        others = (each for each in sorted(contract.inventory) if not word_problem(each))
        return Vocabulary([contract.word.text, *others], max_words=_MAX_WORDS)

    def _brief(self, turn: Turn, is_free: bool = False) -> str:
        contract = self._course.contract_of(turn.case)
        assert self._writer
        brief = (
            "Write one short, natural Mandarin sentence for a beginner's flashcard. It has the "
            f"word {contract.word} exactly once, in that meaning. Reply with the sentence only."
        )
        if len(contract.inventory) <= _WORDS_LISTED:
            limit = (
                "Add as few words as you can to these" if is_free else "Beside it, use only these"
            )
            brief += f"\n{limit}: {'、'.join(sorted(contract.inventory))}"
        return self._writer.model.defused(brief)

    def assemble(self, turn: Turn, draft: str) -> str:
        """The sentence is checked first, so that no translation of a bad one is paid for."""
        contract = self._course.contract_of(turn.case)
        if faults := sentence_faults(self._course, contract, draft):
            raise Refused(faults[0][0], " ".join(why for _, why in faults))
        banked = self._shelf.by_text.get(draft)
        translation = (banked and banked.translation) or self._translate(turn, draft)
        picked = self._pick(turn, contract, draft, translation, ())
        return self._card(turn, contract, draft, translation, picked)

    def _card(
        self, turn: Turn, contract: Contract, sentence: str, translation: str, picked: _Picked
    ) -> str:
        chance = random.Random(turn.seed)
        card = assemble(self._course, contract, sentence, translation, picked, chance)
        return card.to_json()

    def _translate(self, turn: Turn, sentence: str, objection: str = "") -> str:
        assert self._writer
        prompt = f"Translate this Mandarin sentence into {self._language}, exactly.\n{sentence}"
        if objection:
            prompt += f"\n\nAvoid this fault:\n{fenced(self._writer.model, 'objection', objection)}"
        prompt += '\n\nReply with one JSON object: {"translation": "..."}'
        reply = self._writer.object(prompt, turn, object_of(translation=text_of_up_to(120)))
        return " ".join(reply["translation"].split())

    def _pick(
        self,
        turn: Turn,
        contract: Contract,
        sentence: str,
        translation: str,
        flagged: Collection[str],
    ) -> _Picked:
        """The generator picks one of the rules' candidates. Code adds one that cannot fit."""
        refused = [e for e in turn.earlier if e.at == "judge" and e.verdict.rejected]
        used = {word for each in refused for word in Card.read(each.output).distractors}
        barred = {*flagged}.union(
            *(Card.read(e.output).distractors for e in refused if OF_OPTIONS & {*e.verdict.reasons})
        )
        offered = self.distractors.candidates(contract, translation, barred, self._is_judged)
        offered = [each for each in offered if each.word.text not in used] or offered
        picked: _Picked = [(each, None) for each in offered[:1]]
        if self._writer and offered:
            # Where it cannot pick, code's choice stands, and a good sentence is not lost.
            with suppress(Refused):
                picked = [self._generators_pick(turn, contract, sentence, offered[:_OFFERED])]
        translated, chance = stems_in(translation), random.Random(turn.seed)
        safe = [each for each in offered if not might_fit(contract.word, each.word, translated)]
        while len(picked) < OPTIONS - 1:
            barred |= {each.word.text for each, _ in picked}
            other = next((each for each in safe if each.word.text not in barred), None)
            other = other or self.distractors.filler(contract, translation, barred, chance)
            if other is None:
                raise Refused("options", "The deck has too few other words.")
            picked.append((other, None))
        return picked

    def _generators_pick(
        self, turn: Turn, contract: Contract, sentence: str, offered: Sequence[Distractor]
    ) -> tuple[Distractor, str]:
        assert self._writer
        listed = [
            {"id": word.id, "word": str(word), "likeness": evidence(contract.word, word, rule)}
            for word, rule in offered
        ]
        ids = ShortIds(listed)
        shown = ids.encode(listed)
        prompt = self._writer.model.defused(
            f"A flashcard leaves {contract.word} out of this sentence: {sentence}\n"
            "Pick the wrong option that would most tempt a beginner. It must be clearly wrong in "
            "that place.\n"
            + "\n".join(json.dumps(each, ensure_ascii=False) for each in shown)
            + f"\n\nSay why in one sentence of {self._language}. "
            + 'Reply with one JSON object: {"why": "...", "id": "..."}'
        )
        schema = object_of(
            why=text_of_up_to(160), id={"type": "string", "enum": [e["id"] for e in shown]}
        )
        reply = self._writer.object(prompt, turn, schema)
        real = ids.decode({"id": reply["id"]})["id"]
        return next(each for each in offered if each.word.id == real), reply["why"][:300]

    def _repair(self, turn: Turn, output: str, verdict: Verdict) -> str | None:
        """Where the sentence itself stands, only the translation or the options are made again."""
        reasons = set(verdict.reasons)
        if reasons - OF_TRANSLATION - OF_OPTIONS or (reasons & OF_TRANSLATION and not self._writer):
            return None
        card, contract = Card.read(output), self._course.contract_of(turn.case)
        if reasons & OF_TRANSLATION:
            card.translation = self._translate(turn, card.sentence, verdict.explanation)
        if not reasons & OF_OPTIONS:
            return card.to_json()
        translated, word = stems_in(card.translation), self._course.deck.word
        risky = [e for e in card.distractors if might_fit(contract.word, word(e), translated)]
        picked = self._pick(
            turn, contract, card.sentence, card.translation, risky or card.distractors
        )
        return self._card(turn, contract, card.sentence, card.translation, picked)

    def advise(self, turn: Turn) -> Mapping[str, Any]:
        """What the bank would offer or, failing that, what the model says when it is free to."""
        contract = self._course.contract_of(turn.case)
        advice = unlocking(self._course, contract, [*self._shelf.holding(contract), *turn.drafts])
        if advice["unlock"] or not self._writer:
            return advice
        brief, vocabulary = self._brief(turn, is_free=True), self._vocabulary(contract)
        free = self._writer.sentence(brief, turn, vocabulary, None)
        return unlocking(self._course, contract, [free])
