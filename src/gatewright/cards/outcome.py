"""What a run of cards came to: the cards, the contracts that were not met, and the distractors."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gatewright.cards.card import Card
from gatewright.cards.contract import Course
from gatewright.cards.distractors import RULES, Distractors
from gatewright.cards.shelf import Shelf
from gatewright.core import Case
from gatewright.generate.ladder import Climb
from gatewright.generate.recipe import Candidate
from gatewright.stats import rate

_UNLOCKING_NAMED = 10


def outcome(
    course: Course,
    shelf: Shelf,
    distractors: Distractors,
    cases: Sequence[Case],
    climbs: Sequence[Climb],
) -> dict[str, Any]:
    cards: list[dict[str, Any]] = []
    unmet: list[dict[str, Any]] = []
    counts: Counter[str] = Counter()
    for case, climb in zip(cases, climbs, strict=True):
        contract = course.contract_of(case)
        named = {"id": case.id, "word": contract.word.text}
        if climb.best and climb.is_usable:
            cards.append(named | _card(course, shelf, climb.best))
        else:
            why = climb.best.account if climb.best else shelf.why_none(contract)
            unmet.append({**named, "why": why, "unlock": [], **climb.advice})
        rules = [rule for rule, words in distractors.by_rule(contract.word).items() if words]
        counts.update(rules + ["any"] * bool(rules))
    ways = (way["words"] for each in unmet for way in each["unlock"])
    alone = Counter(words[0] for words in ways if len(words) == 1).most_common(_UNLOCKING_NAMED)
    showing = sum(any(e["evidence"]["rule"] in RULES for e in card["options"]) for card in cards)
    return {
        "cards": cards,
        "texts": [each["sentence"] for each in cards],
        "unmet": unmet,
        "unlocking": [{"word": word, "contracts": count} for word, count in alone],
        "distractors": {
            **{name: rate(counts[name], len(cases)).to_json() for name in ("any", *RULES)},
            "on_cards": rate(showing, len(cards)).to_json(),
        },
    }


def _card(course: Course, shelf: Shelf, chosen: Candidate) -> dict[str, Any]:
    card = Card.read(chosen.output)
    sounds = [course.deck.word(each.text).pinyin for each in card.tokens if each.id]
    banked = shelf.by_text.get(card.sentence)
    is_retranslated = banked is not None and banked.translation != card.translation
    credits = [banked and banked.credit, "translated by a model" * is_retranslated]
    return {
        **card.model_dump(),
        "pinyin": " ".join(each or "?" for each in sounds) if any(sounds) else "",
        "naturalness": chosen.verdict.taste.get("naturalness"),
        "source": "bank" if banked else "model",
        "credit": ", ".join(map(str, filter(None, credits))),
        "output": chosen.output,
    }
