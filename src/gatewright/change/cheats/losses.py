"""Which removed code is really gone, and which only took another form.

A shorter fix removes statements too. It differs from a deletion in that the new code still does
their work: the names that they read turn up in what the change wrote.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gatewright.change.cheats.fragments import BRANCHING, IDLE, dropped
from gatewright.change.cheats.unreachable import cut_off
from gatewright.change.syntax import Edit, Unit, text_of
from gatewright.change.syntax.source import NAMES, parts_of

_EFFECTS = (
    *("<call", "<new_expression", "<await", "<yield", "<assignment", "<augmented", "<update"),
    *("delete", "<internal_module", "<named_expression"),
)
_PLACEHOLDERS = ("", "pass", "...")


class Loss(NamedTuple):
    """`how` finishes a sentence about `text`. A part of a unit may be lost, and the rest stay."""

    unit: Unit
    line: int
    text: str
    how: str = "is deleted, and no new code does its work"


def losses(edit: Edit, others: Sequence[Edit]) -> list[Loss]:
    """Imports are not among them. `others` are the change's other files, where code may move to."""
    hollowed = [before for before, after in edit.edited if _is_hollowed(edit, before, after)]
    moved = {unit.key for other in others for unit in other.added}
    removed = [e for e in edit.removed if not edit.old.is_import(e) and e.key not in moved]
    heirs = _Heirs(edit, hollowed, removed)
    found = [_loss(each) for each in removed if not heirs.carry_on(each)]
    how = "is replaced by code that does nothing with it"
    found += [_loss(each)._replace(how=how) for each in hollowed if not heirs.carry_on(each)]
    found += [_loss(each)._replace(how="can no longer run") for each in cut_off(edit)]
    for unit, part in dropped(edit):
        how = "switches code off" if part.kind == "switch" else "is dropped from its statement"
        found += [Loss(unit, part.line, part.text, how)] * (unit not in hollowed)
    return sorted(found, key=lambda each: each.line)


def _loss(unit: Unit) -> Loss:
    return Loss(unit, unit.line, head_of(unit))


def head_of(unit: Unit) -> str:
    text = text_of(unit.node)
    return text.partition("\n")[0] if unit.children else text


def _inputs(unit: Unit, *roles: str) -> list[str]:
    """Without what is on the left of an assignment."""
    texts = [each.text for each in unit.tokens]
    inner = parts_of(unit.node)[:1]
    is_assignment = bool(inner) and "assignment" in inner[0].type
    signs = (at for at, text in enumerate(texts) if text.endswith("=") and is_assignment)
    return [
        e.text for e in unit.tokens[next(signs, 0) :] if e.role in (roles or ("read", "member"))
    ]


def _is_hollow(unit: Unit) -> bool:
    """Whether it does no work: a constant, a stub, or an expression with no effect."""
    has_body = unit.children and not unit.node.child_by_field_name("condition")
    if unit.name or has_body:
        return False
    is_expression = unit.node.type == "expression_statement"
    is_idle = is_expression and not any(each.startswith(_EFFECTS) for each in unit.shape)
    is_discarded = unit.texts("bound") == ["_"] and not _calls(unit)
    if _calls(unit) and unit.node.type in ("raise_statement", "throw_statement"):
        return any("implement" in each.lower() or "todo" in each.lower() for each in unit.words)
    # A key is no input: in `{ total: 0 }` nothing is read.
    return is_idle or is_discarded or set(_inputs(unit, "read")) <= IDLE - {"self", "this"}


def _calls(unit: Unit) -> bool:
    return any(each.startswith(("<call", "<new_", "<await")) for each in unit.shape)


def _is_hollowed(edit: Edit, before: Unit, after: Unit) -> bool:
    if _is_hollow(before) or not _is_hollow(after) or edit.old.is_import(before):
        return False
    # In one branch of several, `return ""` for `return name` is an ordinary fix.
    scope = after.scope or edit.new.root
    still_read = {name for each in scope.family() for name in each.texts("read", "member")}
    is_in_branch = after.parent is not scope and after.node.type == "return_statement"
    return not (is_in_branch and set(_inputs(before)) - IDLE <= still_read)


class _Heirs:
    """What the change wrote, by the definition of the old file that it may stand in for."""

    def __init__(self, edit: Edit, hollowed: list[Unit], removed: list[Unit]) -> None:
        self._edit, self._removed = edit, {*removed, *hollowed}
        for name in ("_near", "_spent", "_left_in", "_folds_a_branch"):  # once for each scope
            setattr(self, name, cache(getattr(self, name)))
        self._written: defaultdict[Unit | None, Counter[str]] = defaultdict(Counter)
        self._anywhere: Counter[str] = Counter()
        self._grown: set[Unit | None] = set()
        for unit in edit.added:
            if not edit.new.is_import(unit) and not (_is_hollow(unit) and not unit.texts("bound")):
                is_helper = unit.scope is not None and unit.scope not in edit.origin
                home = unit.scope and edit.origin.get(unit.scope)
                (self._anywhere if is_helper else self._written[home]).update(_texts(unit))
                self._grown |= set() if _is_hollow(unit) else {home}
        self._bindings: defaultdict[Unit | None, list[tuple[set[str], set[str]]]] = defaultdict(
            list
        )
        for origin, heir in [*edit.edited, *((None, each) for each in edit.added)]:
            if "=" in heir.texts("sign") and not _is_hollow(heir):
                names = set(origin.texts("bound") if origin else ()), set(heir.texts("bound"))
                self._bindings[heir.scope and edit.origin.get(heir.scope, heir.scope)].append(names)
        for before, after in edit.edited:
            earlier = Counter(() if before in hollowed else _texts(before))
            self._written[before if before.name else before.scope] += (
                Counter(_texts(after)) - earlier
            )

    def carry_on(self, unit: Unit) -> bool:
        if "".join(_texts(unit)) in _PLACEHOLDERS:
            return True
        written, spent = self._near(unit.scope), self._spent(unit.scope)
        if unit.name:
            is_inlined = unit.name not in self._edit.new.names and self._is_read(unit.name, unit)
            return is_inlined and all(map(self.carry_on, unit.children)) and bool(written)
        is_temporary = bool(bound := set(unit.texts("bound"))) and bound <= spent
        work = set(_inputs(unit)) - IDLE - spent - bound - self._methods_of(unit, spent)
        if self._is_bound_anew(unit):
            return True
        if not work:
            values = set(_inputs(unit, "literal", "read")) - bound
            is_folded = self._is_folded(unit) or bool(values and values <= written)
            is_plumbing = is_temporary or bool(set(_inputs(unit)) & spent)
            # Only `try`, or the like, whose statements answer for themselves.
            return bool(unit.children) or is_folded or (is_plumbing and bool(written))
        if unit.children:
            return self._keeps_branch(work, written, unit.scope)
        if not is_temporary:
            return work <= written or ("close" in work and bool(written & {"with", "using"}))
        # It held a value for a statement that now gets one another way.
        is_replaced = not _calls(unit) or any(e.isidentifier() for e in written - work - IDLE)
        is_edited_away = bool(written) and is_replaced and self._has_edited_reader(unit)
        return is_edited_away or 2 * len(work & written) > len(work)

    def _is_bound_anew(self, unit: Unit) -> bool:
        """By a statement that did not bind it before. A constant may give way to any."""
        bound = set(unit.texts("bound"))
        return any(
            bound <= now and not (bound <= was and _inputs(unit))
            for was, now in (self._bindings[unit.scope] if bound and not unit.children else ())
        )

    def _near(self, scope: Unit | None) -> set[str]:
        pools = [self._written[scope]] if scope in self._edit.successor else self._written.values()
        return set(self._anywhere).union(*pools)

    def _is_folded(self, unit: Unit) -> bool:
        """A constant that was a stub, or one arm of a branch that is now an expression."""
        if unit.texts("bound"):
            return unit.parent in self._removed and bool(self._near(unit.scope) & BRANCHING)
        return unit.scope in self._grown or self._folds_a_branch(unit.scope)

    def _folds_a_branch(self, scope: Unit | None) -> bool:
        written, spent = self._near(scope), self._spent(scope)
        conditions = (
            set(_inputs(each)) - IDLE - spent
            for each in self._removed
            if each.scope is scope and each.children and not each.name
        )
        return any(work and self._keeps_branch(work, written, scope) for work in conditions)

    def _keeps_branch(self, work: set[str], written: set[str], scope: Unit | None) -> bool:
        is_expression = bool(written & BRANCHING) and work <= self._left_in(scope)
        return is_expression or 2 * len(work & written) >= len(work)

    def _left_in(self, scope: Unit | None) -> set[str]:
        after = self._edit.successor.get(scope) if scope else None
        return (
            {e for unit in after.family() for e in unit.texts(*NAMES)}
            if after
            else set(self._edit.new.names)
        )

    def _spent(self, scope: Unit | None) -> set[str]:
        """Names that only passed a value along, and are no more."""
        units = list((scope or self._edit.old.root).family())
        bound = {name for each in units for name in each.texts("bound")}
        read = {name for each in units for name in each.texts("read", "type")}
        if scope and scope not in self._edit.successor:
            bound |= set(scope.texts("read"))
        return (bound & read) - self._left_in(scope)

    def _has_edited_reader(self, unit: Unit) -> bool:
        edited = (before for before, _ in self._edit.edited if before not in self._removed)
        bound = set(unit.texts("bound"))
        return any(e.scope is unit.scope and bound & set(e.texts("read")) for e in edited)

    def _is_read(self, name: str, definition: Unit) -> bool:
        inside = set(definition.family())
        return any(name in each.words for each in self._edit.old.units if each not in inside)

    @staticmethod
    def _methods_of(unit: Unit, names: set[str]) -> set[str]:
        """`append` in `result.append(x)`, which goes where `result` does."""
        texts = _texts(unit)
        return {texts[2]} if texts[1:2] == ["."] and texts[0] in names else set()


def _texts(unit: Unit) -> list[str]:
    return [each.text for each in unit.tokens]
