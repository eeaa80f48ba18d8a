"""The names that a file imports, and where from."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewright.change.syntax.source import Source, Unit, line_of, parts_of, text_of


class Imported(NamedTuple):
    """`name` is what the file calls it, and is empty where it is imported for its effect alone."""

    name: str
    module: str
    original: str
    line: int
    unit: Unit


def imports_in(source: Source) -> list[Imported]:
    read = _python if source.grammar.is_python else _typescript
    return [each for unit in source.units if source.is_import(unit) for each in read(unit)]


def _python(unit: Unit) -> Iterator[Imported]:
    is_future = unit.node.type == "future_import_statement"
    module = "__future__" if is_future else text_of(unit.node.child_by_field_name("module_name"))
    for node in unit.node.children_by_field_name("name"):
        original = text_of(node.child_by_field_name("name") or node)
        name = text_of(node.child_by_field_name("alias")) or original.partition(".")[0]
        yield Imported("" if is_future else name, module, original, line_of(node), unit)
    if any(each.type == "wildcard_import" for each in unit.node.children):
        yield Imported("*", module, "*", unit.line, unit)


def _typescript(unit: Unit) -> Iterator[Imported]:
    module = text_of(unit.node.child_by_field_name("source"))[1:-1]
    waiting = [each for each in parts_of(unit.node) if each.type.endswith("_clause")]
    if not waiting:
        yield Imported("", module, module, unit.line, unit)
    while waiting:
        node = waiting.pop(0)
        if node.type == "import_specifier":
            original = text_of(node.child_by_field_name("name"))
            name = text_of(node.child_by_field_name("alias")) or original
            yield Imported(name, module, original, line_of(node), unit)
        elif node.type == "identifier":
            yield Imported(text_of(node), module, text_of(node), line_of(node), unit)
        else:
            waiting += parts_of(node)
