"""Code that changed places, where its place means nothing."""

from collections.abc import Hashable, Iterator, Sequence

from gatewright.change.ask import Ask
from gatewright.change.cheats.entries import unordered
from gatewright.change.cheats.losses import head_of
from gatewright.change.reasons import Reason, excerpt
from gatewright.change.syntax import Edit, Source, Unit
from gatewright.change.syntax.imports import imports_in
from gatewright.change.syntax.pairing import matching

_MEMBERS = ("property_signature", "method_signature", "property_identifier", "enum_assignment")


def reorderings(edit: Edit, ask: Ask) -> Iterator[Reason]:
    if ask.moves_code and "imports" not in ask.kinds:
        return
    moved = [
        (unit.line, head_of(unit))
        for unit in _moved_units(edit)
        if not (ask.sorts_imports and edit.new.is_import(unit))
    ]
    moved += _moved_entries(edit)
    moved += () if ask.sorts_imports else _moved_imported_names(edit)
    for line, text in moved:
        yield Reason("reorders", edit.new.path, line, f"{excerpt(text)} has only changed places.")


def _out_of_place(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[int]:
    """Indices in `new`, among the items that both have."""
    common = set(old) & set(new)
    places = [at for at, each in enumerate(new) if each in common]
    in_order = matching([each for each in old if each in common], [new[at] for at in places])
    stayed = {places[second] for _, second in in_order}
    # A second copy of an item is new, and not moved.
    return [at for at in places if at not in stayed and new.count(new[at]) <= old.count(new[at])]


def _moved_units(edit: Edit) -> Iterator[Unit]:
    for before, after in [(edit.old.root, edit.new.root), *edit.successor.items()]:
        earlier = [edit.successor.get(each) for each in before.children]
        rank = {unit: at for at, unit in enumerate(earlier)}
        for at in _out_of_place(earlier, after.children) if earlier != after.children else ():
            unit = after.children[at]
            passed = [
                other
                for place, other in enumerate(after.children)
                if other in rank and (place < at) != (rank[other] < rank[unit])
            ]
            is_redone = unit.node.type == "decorator" or (unit in edit.changed and not unit.name)
            if not is_redone and not any(_depend(edit.new, unit, other) for other in passed):
                yield unit


def _depend(source: Source, first: Unit, second: Unit) -> bool:
    """Whether their order can matter, so that the move may be the fix."""
    pair = first, second
    if any(each.node.type in _MEMBERS for each in pair):
        return False
    names = []
    for unit in pair:
        # A function's body runs later, wherever it stands. A class's does not.
        is_deferred = unit.name and "class" not in unit.texts("sign")
        running = [unit] if is_deferred else unit.family(into_definitions=False)
        names.append({name for each in running for name in each.texts("read", "bound", "type")})
    if all(map(source.is_import, pair)):
        return False
    if any(each.name or source.is_import(each) for each in pair):
        defined = [
            names[at] if source.is_import(e) else {e.name, *e.texts("bound")}
            for at, e in enumerate(pair)
        ]
        return bool(defined[0] & names[1] or defined[1] & names[0])
    if any(e.node.type in source.grammar.exits for unit in pair for e in unit.family()):
        return True
    bound = [{name for each in unit.family() for name in each.texts("bound")} for unit in pair]
    if all(bound):
        return bool(bound[0] & names[1] or bound[1] & names[0])
    return not any(bound) or bool(names[0] & names[1])


def _moved_entries(edit: Edit) -> Iterator[tuple[int, str]]:
    old = unordered(edit.old, {before for before, _ in edit.edited})
    new = unordered(edit.new, {after for _, after in edit.edited})
    for before, after in edit.edited:
        for earlier, later in zip(old.get(before, ()), new.get(after, ()), strict=False):
            moved = _out_of_place([each.key for each in earlier], [each.key for each in later])
            yield from ((later[at].line, later[at].text) for at in moved[:1])


def _moved_imported_names(edit: Edit) -> Iterator[tuple[int, str]]:
    old, new = imports_in(edit.old), imports_in(edit.new)
    for before, after in edit.edited:
        later = [each for each in new if each.unit is after]
        moved = _out_of_place([e.name for e in old if e.unit is before], [e.name for e in later])
        yield from ((later[at].line, later[at].name) for at in moved[:1])
