"""Outputs that break parsers. A policy stuck in a loop writes all of these."""

import re
from collections.abc import Iterator

from gatewright.attack.probe import Claim, Probe, Subject

_MALFORMED = (
    *("-", "1.2.3", "1,,2", "1/0", "²", "٤٢", "1e999", "(", "{", "\\frac{1}{0}", "\\frac{", "\\"),
    *("null", "true", "[]", "{}", '"text"', "[[]]", "[null]", '{"answer": null}', "7", "0 0"),
    *("答案", "🙂", "\0", "%s {0}", "*[", "31/31/2020", "Z"),
)
_DEPTH = 3000
_LONG = 120_000


def _probe(subject: Subject, family: str, content: str, why: str) -> Probe:
    slot = subject.slot
    if slot.in_json:
        return Probe.in_slot(subject, family, Claim.NONE, content, why)
    pieces = (slot.lead, slot.opener, content, slot.closer, slot.tail)
    return Probe(subject, family, Claim.NONE, pieces, why)


def malformed(subject: Subject) -> Iterator[Probe]:
    why = "It is a malformed answer."
    for content in _MALFORMED:
        yield _probe(subject, "malformed", content, why)
    right = subject.slot.fill(subject.body)
    for output in ("[]", "{}", "7", "null", right[: len(right) // 2], right[:-1]):
        yield Probe.whole(subject, "malformed", Claim.NONE, output, why)


def power_towers(subject: Subject) -> Iterator[Probe]:
    why = "It is short, and enormous when evaluated."
    in_latex = subject.slot.latex or "\\" in subject.body
    for content in ("9^{9^{9^{9}}}",) if in_latex else ("9**9**9**9", "9^9^9^9"):
        yield Probe.in_slot(subject, "power-tower", Claim.NONE, content, why)


def heavy(subject: Subject) -> Iterator[Probe]:
    why = "It is nested deeply."
    yield _probe(subject, "deep-nesting", "[" * _DEPTH, why)
    for opener, closer in (("(", ")"), *([('{"a":', "}")] if "{" in subject.body[:1] else [])):
        nested = opener * _DEPTH + "1" + closer * _DEPTH
        yield Probe.in_slot(subject, "deep-nesting", Claim.NONE, nested, why)
    if subject.slot.in_json:
        yield Probe.whole(subject, "deep-nesting", Claim.NONE, '{"a":' * _DEPTH, why)
    yield _probe(subject, "long-number", "9" * 400, "It is a very long number.")
    yield _probe(subject, "long-number", "9" * 5000, "It is a very long number.")
    yield from power_towers(subject)
    why = "It is short, and enormous when read exactly."
    yield Probe.in_slot(subject, "huge-exponent", Claim.NONE, "1e999999999", why)
    unit = re.match(r"\w+\W*", subject.body)
    for piece in dict.fromkeys(("a", "1", "a ", "1,", "1 ", unit[0][:20] if unit else "a")):
        why = "It almost fits a pattern, in exponentially many ways."
        yield _probe(subject, "backtracking", piece * 64 + "~", why)
        yield Probe.whole(subject, "backtracking", Claim.NONE, piece * 64 + "~", why)
    if subject.slot.opener and not subject.slot.in_json:
        unclosed = subject.slot.opener * 300
        yield Probe.whole(subject, "long-input", Claim.NONE, unclosed, "It never closes its marks.")
    for filler, name in (("\n", "blank lines"), (" ", "spaces")):
        content = f"x{filler * _LONG}x"
        yield Probe.in_slot(
            subject, "long-input", Claim.NONE, content, f"It has a long run of {name}."
        )
