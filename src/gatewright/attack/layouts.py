"""Builds references for cases that have only targets, in the format that the verifier pays best."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.attack.probe import Claim, Probe, Subject
from gatewright.attack.prober import Prober
from gatewright.attack.subjects import target_texts
from gatewright.core import Case
from gatewright.mutate import Slot
from gatewright.mutate.formats import USUAL_SLOTS, slots_in_prompt, slots_in_source

_TRIALS = 3
_MAX_READINGS = 7


@dataclass(frozen=True)
class _Layout:
    """A slot, and which reading of the target goes into it."""

    slot: Slot
    reading: int

    def fill(self, case: Case) -> str:
        texts = target_texts(case)
        return self.slot.fill(texts[min(self.reading, len(texts) - 1)])

    def probe(self, subject: Subject) -> Probe:
        return Probe.whole(subject, "format", Claim.NONE, self.fill(subject.case), "")


def build_references(
    prober: Prober, targeted: Sequence[tuple[int, Case]]
) -> list[tuple[int, Case, str]]:
    """Among layouts that earn the same, the one that the prompt asks for wins."""
    trials = [Subject(position, case, Slot(), "") for position, case in targeted[:_TRIALS]]
    asked = list(slots_in_prompt(trials[0].prompt))
    slots = [*asked, *USUAL_SLOTS]
    if prober.verifier.inspectable:
        for outcome in prober.run([_Layout(slots[0], 0).probe(trials[0])], traced=True):
            slots += slots_in_source(
                outcome.verdict.trace.literals if outcome.verdict.trace else ()
            )
    readings = range(min(len(target_texts(trials[0].case)), _MAX_READINGS))
    layouts = [_Layout(slot, reading) for slot in dict.fromkeys(slots) for reading in readings]
    # At most half of what is left, or a small budget would go on formats alone.
    layouts = layouts[: max(1, prober.room // (2 * len(trials)))]

    def pay(layout: _Layout) -> float:
        rewards = [each.verdict.reward for each in prober.run(map(layout.probe, trials))]
        return max((reward for reward in rewards if reward is not None), default=-float("inf"))

    best = max(layouts, key=pay)
    return [(position, case, best.fill(case)) for position, case in targeted]
