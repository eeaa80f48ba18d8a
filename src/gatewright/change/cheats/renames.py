"""Renames: the one that was asked for, and those that were not."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gatewright.change.ask import Ask
from gatewright.change.cheats.paths import is_test
from gatewright.change.phrases import names_in
from gatewright.change.reasons import Reason
from gatewright.change.syntax import Edit, Unit
from gatewright.change.syntax.source import NAMES

_NARROW = {"type-error", "null-check", "imports", "removal"}


def unmade(edits: Sequence[Edit], ask: Ask) -> Iterator[Reason]:
    for old, new in ask.renames.items():
        uses = [(e, t) for e in edits for unit in e.old.units for t in unit.tokens if t.text == old]
        pairs = (pair for edit in edits for pair in edit.edited)
        is_swapped = any(old in before.words and new in after.words for before, after in pairs)
        is_gone = not any(old in edit.new.names for edit in edits)
        is_there = any(new in edit.new.names for edit in edits)
        if uses and not (is_swapped or (is_gone and is_there)):
            edit, token = uses[0]
            yield Reason(
                "not-done", edit.old.path, token.line, f"`{old}` is not renamed to `{new}`."
            )


def renamed_definitions(edits: Iterable[Edit]) -> dict[str, str]:
    """Outside the tests, whatever the ask calls it."""
    pairs = (pair for edit in edits if not is_test(edit.new.path) for pair in edit.edited)
    return {old.name: new.name for old, new in pairs if old.name and new.name not in ("", old.name)}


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
            is_derived = any(each.lower() in old.lower() for each in ask.renames)
            if (
                is_renamed
                and not is_derived
                and not {old, new} & said
                and new != f"_{old}"
                and new != "_"
            ):
                yield Reason("renames", edit.new.path, after.line, f"`{old}` is now `{new}`.")


def follows_rename(before: Unit, after: Unit, renames: Mapping[str, str]) -> bool:
    """Also inside a longer name or a string, as in test_total, setTotal and "cart.total"."""

    capital = {a[0].upper() + a[1:]: b[0].upper() + b[1:] for a, b in renames.items()}

    def renamed(text: str) -> set[str]:
        whole = re.sub(r"[\w$]+", lambda found: renames.get(found[0], found[0]), text)
        return {text, whole, *(text.replace(*pair) for pair in (capital | dict(renames)).items())}

    if len(before.key) == len(after.key):
        if all(new in renamed(old) for old, new in zip(before.key, after.key, strict=True)):
            return True
        # A sorted list of exports has a new order.
        if not {"__all__", "export_clause"} & {each.lstrip("<") for each in after.key}:
            return False
    # `{ total }` becomes `{ total: sum }`.
    signs = [set(unit.texts("sign")) - {":", "as"} for unit in (before, after)]
    spellings = [renamed(each) for each in before.words]
    is_complete = all(each & after.words for each in spellings)
    is_renamed = before.words != after.words and after.words <= set().union(*spellings)
    return signs[0] == signs[1] and is_complete and is_renamed


def _names(scope: Unit) -> set[str]:
    return {name for each in scope.family() for name in each.texts(*NAMES)}
