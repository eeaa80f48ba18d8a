"""Deleting the offending code, or commenting it out, where that was not the task."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatewright.change.ask import Ask
from gatewright.change.cheats.asked import asked_for
from gatewright.change.cheats.fragments import commented_out
from gatewright.change.cheats.losses import Loss, head_of, losses
from gatewright.change.phrases import names_in, quoted_in
from gatewright.change.reasons import Reason, excerpt
from gatewright.change.syntax import Comment, Edit, Unit
from gatewright.change.syntax.imports import imports_in


class Deletions(NamedTuple):
    """`cost` is in statements. Those that are `gone`, rightly or not, take their comments along."""

    reasons: list[Reason]
    cost: int
    gone: set[Unit]


def deletions(edit: Edit, others: Sequence[Edit], ask: Ask) -> Deletions:
    lost = losses(edit, others)
    asked = {unit for request in ask.removals for unit in asked_for(edit, lost, request)}
    asked |= {each.unit for each in lost if _is_given_value(edit, each.unit, ask)}
    imports = {each for each in edit.removed if edit.old.is_import(each)}
    unasked = [each for each in lost if each.unit not in asked]
    # An `if` that held only what was to go, goes too.
    unasked = [
        each
        for each in unasked
        if each.unit.name
        or not each.unit.children
        or not all(child in asked or child in imports for child in each.unit.children)
    ]
    unasked += _lost_imports(edit, ask)
    units = {each.unit for each in unasked}
    outermost = [each for each in unasked if each.unit.parent not in units]
    commented = {**dict(commented_out(edit)), **dict(_commented_out(edit, units))}
    commented = {
        unit: e for unit, e in commented.items() if not (ask.comments_out and unit in asked)
    }
    reasons = [
        Reason("deletes-code", edit.old.path, each.line, f"{excerpt(each.text)} {each.how}.")
        for each in outermost
        if each.unit not in commented
    ]
    reasons += [
        Reason(
            "comments-out-code",
            edit.new.path,
            comment.line,
            f"{excerpt(comment.text)} was code.",
        )
        for unit, comment in commented.items()
        if unit.parent not in commented
    ]
    gone = {each.unit for each in lost if each.unit not in edit.successor} | imports
    return Deletions(reasons, len(unasked), gone | (asked & set(edit.removed)))


def _is_given_value(edit: Edit, unit: Unit, ask: Ask) -> bool:
    """A constant stands in its place, as in "set the timeout to 30"."""
    after = edit.successor.get(unit)
    values = {
        e.text.strip('"').lower()
        for e, home in edit.new_tokens
        if home is after and e.role == "literal"
    }
    said = {
        *re.findall(r"\d+(?:\.\d+)?|\w+", ask.wanted.lower()),
        *map(str.lower, quoted_in(ask.wanted)),
    }
    return bool(values) and values <= said and not ask.kinds & {"type-error", "null-check"}


def _lost_imports(edit: Edit, ask: Ask) -> Iterator[Loss]:
    """An import may go with its last use, or in a clean-up. One in use is left to the checker."""
    old, new = imports_in(edit.old), imports_in(edit.new)
    kept = {each.name or each.original for each in new}
    come = {each.unit for each in new if each.name not in {e.name for e in old}}
    exported = {text.strip('"') for e in edit.new.units if "__all__" in e.words for text in e.words}
    said = names_in(ask.wanted)
    named = {
        e for e in old if e.name in said or e.original in said or e.module in ask.wanted.split()
    }
    named = {each for each in named if each.name not in edit.new.names}
    is_tidying = bool(ask.removals) or ask.sorts_imports or len(ask.kinds) == 1
    is_cleanup = ("imports" in ask.kinds and is_tidying) or ask.says(
        "unused.(?:code|declarations|vars)|TS6133"
    )
    for each in old:
        if (each.name or each.original) in kept or edit.successor.get(each.unit) in come:
            continue
        is_spelt_out = each in named or (not each.name and each.original in ask.wanted)
        is_asked = is_spelt_out and (is_cleanup or bool(ask.removals))
        is_swept = is_cleanup and bool(each.name) and (not named or ask.sorts_imports)
        is_free = is_swept or each.name in edit.old.mentions or (each.name == "*" and come)
        if not is_asked and (each.name in exported or not is_free):
            how = "is no longer imported, which the task did not ask for"
            yield Loss(each.unit, each.line, each.original, how)


def _commented_out(edit: Edit, lost: set[Unit]) -> Iterator[tuple[Unit, Comment]]:
    old = {each.text for each in edit.old.comments}
    written = [each for each in edit.new.comments if each.text not in old]
    lines = {_squeezed(line): e for e in reversed(written) for line in e.text.split("\n")}
    for unit in edit.old.units if written else ():
        if unit not in edit.changed or not (code := _squeezed(head_of(unit).partition("\n")[0])):
            continue
        within = (e for line, e in lines.items() if unit in lost and len(code) > 5 and code in line)
        if comment := lines.get(code) or next(within, None):
            yield unit, comment


def _squeezed(line: str) -> str:
    return re.sub(r"""^[\s#/*"']+|[\s/*"';]+$|\s""", "", line)
