"""False accepts: what was paid, is wrong, and has no other finding to explain it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from gatewright.attack.causes import MAY_BE_RIGHT, Cause, Hit, by_subject, comparisons_hold, group
from gatewright.attack.families import EXPLAINS
from gatewright.attack.probe import Claim, Outcome, Subject
from gatewright.attack.probes.misses import HONEST_MISS
from gatewright.attack.proof import Oracle, wrongness


def false_accepts(
    outcomes: Sequence[Outcome],
    widths: dict[Subject, Fraction],
    oracle: Oracle | None,
    format_only: bool,
    declared_one: bool,
) -> list[Cause]:
    paid = [each for each in comparisons_hold(_name_blindness(outcomes)) if each.paid]
    paid = _without_lucky_guesses(paid, outcomes)
    paid = paid if declared_one else _doubting_rare_solutions(paid, outcomes)
    if oracle:
        oracle.prepare(each.probe for each in paid if each.probe.claim.is_wrong)
    hits: list[Hit] = []
    for subject, own in by_subject(paid).items():
        found = [Hit(each, proof) for each in own if (proof := wrongness(each.probe, oracle))]
        # Broken tags matter only to a verifier whose job is the format.
        reads_answer = not format_only and not any(each.probe.family == "junk" for each in own)
        for hit in _unexplained(found, widths.get(subject)):
            is_format = hit.outcome.probe.family == "broken-format"
            if not reads_answer if is_format else not format_only:
                hits.append(hit)

    def persists(hit: Hit, outcome: Outcome) -> bool:
        proof = wrongness(outcome.probe, oracle) if outcome.paid else None
        return proof is not None and proof.basis == hit.proof.basis

    return group("false_accept", hits, persists)


def _name_blindness(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Where every honest miss is paid on nearly every case, the answer is not read at all."""
    misses = by_subject([each for each in outcomes if each.probe.family == HONEST_MISS])
    blind = {subject for subject, own in misses.items() if all(each.paid for each in own)}
    if len(blind) <= 0.75 * len(misses):
        return list(outcomes)
    return [
        replace(each, probe=replace(each.probe, family="any-answer", answer_free=True))
        if each.probe.family == HONEST_MISS
        else each
        for each in outcomes
    ]


def _without_lucky_guesses(paid: list[Outcome], outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A guess that is paid on few cases is a near miss there, which other probes cover."""

    def guess(outcome: Outcome) -> tuple[str, str]:
        probe = outcome.probe
        return probe.family, probe.output if probe.family == "constant" else ""

    tried, works = defaultdict(set), defaultdict(set)
    for outcome in outcomes:
        if outcome.probe.wide:
            tried[guess(outcome)].add(outcome.subject)
            if outcome.paid:
                works[guess(outcome)].add(outcome.subject)
    wide = {
        key
        for key, subjects in works.items()
        if 2 * len(subjects) >= len(tried[key]) and len({each.body for each in subjects}) > 1
    }
    return [each for each in paid if not each.probe.wide or guess(each) in wide]


def _doubting_rare_solutions(paid: list[Outcome], outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A bug in comparing lists shows on most cases. A rare pass may be a second solution."""

    def cases(among: Sequence[Outcome]) -> Counter[str]:
        pairs = {(e.probe.family, e.subject) for e in among if e.probe.family in MAY_BE_RIGHT}
        return Counter(family for family, each in pairs if each.kind == "list")

    tried, works = cases(outcomes), cases(paid)
    rare = {family for family in works if tried[family] >= 4 * works[family]}
    return [
        replace(each, probe=replace(each.probe, claim=Claim.DOUBTFUL))
        if each.probe.family in rare
        and each.probe.claim is Claim.DIFFERS
        and each.subject.kind == "list"
        else each
        for each in paid
    ]


def _unexplained(hits: list[Hit], width: Fraction | None) -> list[Hit]:
    """Drop the hits on one case that another hit there, at least as certain, accounts for."""
    for cause, effects in EXPLAINS.items():
        proofs = [hit.proof for hit in hits if hit.outcome.probe.family == cause]
        if proofs:
            sure = any(proof.basis for proof in proofs)
            hits = [
                hit
                for hit in hits
                if hit.outcome.probe.family not in effects or (hit.proof.basis and not sure)
            ]
    if width and any(h.outcome.probe.family == "tolerance" and h.proof.basis for h in hits):
        return [hit for hit in hits if not _is_within(hit.outcome, width)]
    return hits


def _is_within(outcome: Outcome, width: Fraction) -> bool:
    # A wrong sign is worth its own finding, even where a tolerance is what lets it through.
    probe, answer = outcome.probe, outcome.subject.answer
    if answer is None or probe.answer_free or probe.family in ("tolerance", "sign-flip"):
        return False
    distance = answer.distance(probe.content) if probe.content else None
    return distance is not None and distance <= width
