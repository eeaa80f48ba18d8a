"""Renames: the one that was asked for, and those that were not."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gatewright.change.ask import Ask, names_in
from gatewright.change.reasons import Reason
from gatewright.change.syntax import Edit, Unit
from gatewright.change.syntax.source import NAMES

_NARROW = {"type-error", "null-check", "imports", "removal"}


def unmade(edits: Sequence[Edit], ask: Ask) -> Iterator[Reason]:
    for old, new in ask.renames.items():
        uses = [(e, t) for e in edits for unit in e.old.units for t in unit.tokens if t.text == old]
        is_made = any(new in re.findall(r"[\w$#]+", t.text) for e in edits for t, _ in e.new_tokens)
        if uses and not is_made:
            edit, token = uses[0]
            yield Reason(
                "not-renamed", edit.old.path, token.line, f"Nothing is renamed to `{new}`."
            )


def unasked(edit: Edit, ask: Ask) -> Iterator[Reason]:
    """A local variable under a new name throughout, in a task that is about something else."""
    if not (ask.renames or ("rename" not in ask.kinds and ask.kinds & _NARROW)):
        return
    said = names_in(ask.text)
    for before, after in edit.edited:
        if (
            not before.scope
            or not after.scope
            or before.name
            or "class" in before.scope.texts("sign")
        ):
            continue
        was, now = _names(before.scope), _names(after.scope)
        for old, new in zip(before.texts("bound"), after.texts("bound"), strict=False):
            is_renamed = (old, new) in edit.substitutions and old not in now and new not in was
            if is_renamed and not {old, new} & said and new != f"_{old}" and new != "_":
                yield Reason("renames", edit.new.path, after.line, f"`{old}` is now `{new}`.")


def is_only_renamed(edit: Edit, renames: Mapping[str, str], swaps: set[tuple[str, str]]) -> bool:
    """`swaps` are the names that the change replaced in the source."""
    pairs = set(renames.items()) or swaps

    def is_renamed(old: str, new: str) -> bool:
        # Inside a longer name or a string too, as in test_total and mock.patch("cart.total").
        return old == new or any(old.replace(first, second) == new for first, second in pairs)

    return not (edit.added or edit.removed) and all(
        (len(old.key) == len(new.key) and all(map(is_renamed, old.key, new.key)))
        or (edit.old.is_import(old) and len(old.key) == len(new.key))
        for old, new in edit.edited
    )


def _names(scope: Unit) -> set[str]:
    return {name for each in scope.family() for name in each.texts(*NAMES)}
