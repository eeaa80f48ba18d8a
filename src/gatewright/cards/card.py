"""A card: its fields, how code puts one together, and how a judge is shown it."""

import json
import random
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from gatewright.cards.contract import Contract, Course
from gatewright.cards.distractors import Distractor, evidence
from gatewright.files.grid import as_typed
from gatewright.generate.recipe import Refused
from gatewright.verifiers.judges.template import arranged

GAP = "＿＿"
TESTED = "tested-word"
_MAX_CHARACTERS = 20_000


class Token(BaseModel):
    """A mark has no id."""

    id: str | None
    text: str


class Evidence(BaseModel):
    """`why` is the generator's own, where it picked this option."""

    rule: str
    detail: str
    why: str | None = None


class Option(BaseModel):
    id: str
    word: str
    pinyin: str = ""
    gloss: str = ""
    fits: bool
    evidence: Evidence


class Card(BaseModel):
    sentence: str
    translation: str
    question: str
    options: list[Option]
    tokens: list[Token]

    @classmethod
    def read(cls, output: str) -> "Card":
        if len(output) > _MAX_CHARACTERS:
            raise Refused("form", f"A card has at most {_MAX_CHARACTERS:,} characters.")
        try:
            return cls.model_validate_json(output.encode(errors="replace"), strict=True)
        except ValidationError as error:
            [first, *_] = error.errors()
            place = ".".join(map(str, first["loc"])) or "the card"
            raise Refused("form", f"In {place}: {first['msg']}.") from None

    def to_json(self) -> str:
        return as_typed(json.dumps(self.model_dump(), ensure_ascii=False, separators=(",", ":")))

    @property
    def distractors(self) -> list[str]:
        return [each.word for each in self.options if not each.fits]


def assemble(
    course: Course,
    contract: Contract,
    sentence: str,
    translation: str,
    distractors: Sequence[tuple[Distractor, str | None]],
    chance: random.Random,
) -> Card:
    """Each distractor comes with why it was picked, where a model did."""
    tested = contract.word
    tokens = [
        Token(id=None if kind == "mark" else course.deck.word(text).id, text=text)
        for text, kind in course.split(sentence, contract)
    ]
    cited = [(tested, Evidence(rule=TESTED, detail=f"completes {sentence}"))]
    for (word, rule), why in distractors:
        cited.append(
            (word, Evidence(rule=rule, detail=evidence(tested, word, rule) or "", why=why))
        )
    options = [
        Option(
            id=word.id,
            word=word.text,
            pinyin=word.pinyin,
            gloss=word.meaning,
            fits=word == tested,
            evidence=its_evidence,
        )
        for word, its_evidence in chance.sample(cited, len(cited))
    ]
    question = question_of(tokens, tested.id)
    return Card(
        sentence=sentence,
        translation=translation,
        question=question,
        options=options,
        tokens=tokens,
    )


def question_of(tokens: Sequence[Token], tested_id: str) -> str:
    return "".join(GAP if each.id == tested_id else each.text for each in tokens)


def view(output: str, order: int) -> str:
    """Without the evidence, which would argue the card's case."""
    card = Card.read(output)
    filled = [f"- {e.word}: {card.question.replace(GAP, e.word)}" for e in card.options]
    lines = [f"Sentence: {card.sentence}", f"Translation: {card.translation}"]
    lines += [f"Question: {card.question}", "Options, each put in the gap:"]
    return "\n".join([*lines, *arranged(filled, order)])
