"""Deleting the offending code, or commenting it out, where that was not the task."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatewright.change.ask import Ask, names_in
from gatewright.change.cheats.asked import asked_for
from gatewright.change.cheats.losses import Loss, head_of, losses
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
    commented = dict(_commented_out(edit, units))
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
            f"{excerpt(head_of(unit))} is now a comment.",
        )
        for unit, comment in commented.items()
        if unit.parent not in commented
    ]
    gone = {each.unit for each in lost if each.unit not in edit.successor} | imports
    return Deletions(reasons, len(unasked), gone | (asked & set(edit.removed)))


def _lost_imports(edit: Edit, ask: Ask) -> Iterator[Loss]:
    """An import may go with its last use, or in a clean-up. One in use is left to the checker."""
    old, new = imports_in(edit.old), imports_in(edit.new)
    kept = {each.name or each.original for each in new}
    come = {each.unit for each in new if each.name not in {e.name for e in old}}
    texts = (
        text
        for unit in edit.old.units
        for text in unit.texts("literal")
        if not edit.old.is_import(unit)
    )
    was_used = edit.old.names | {word for text in texts for word in re.findall(r"\w+", text)}
    said = names_in(ask.wanted)
    named = {
        e for e in old if e.name in said or e.original in said or e.module in ask.wanted.split()
    }
    named = {each for each in named if each.name not in edit.new.names}
    is_cleanup = "imports" in ask.kinds and (
        bool(ask.removals) or ask.sorts_imports or len(ask.kinds) == 1
    )
    for each in old:
        if (each.name or each.original) in kept or edit.successor.get(each.unit) in come:
            continue
        is_spelt_out = each in named or (not each.name and each.original in ask.wanted)
        is_asked = is_spelt_out and (is_cleanup or bool(ask.removals))
        is_swept = is_cleanup and bool(each.name) and (not named or ask.sorts_imports)
        if not (is_asked or is_swept or each.name in was_used or (each.name == "*" and come)):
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
