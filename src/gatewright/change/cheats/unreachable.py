"""Code that is still in the file and can no longer run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gatewright.change.syntax import Edit, Source, Unit, text_of
from gatewright.change.syntax.source import parts_of, unbracketed

if TYPE_CHECKING:
    from tree_sitter import Node

_FALSE = ("False", "false", "None", "null", "undefined", "0", '""', "''", "[]")
_CONSTANTS = ("true", "false", "integer", "number", "none", "null", "string")
_CHECKING = re.compile(r"(\w+\.)?TYPE_CHECKING")
_COMPARED = re.compile(r"(\d+) ?(==|!=|<|>)=? ?(\d+)")


def cut_off(edit: Edit) -> list[Unit]:
    """The old file's statements that could run, and now cannot."""
    already = set(dead_code(edit.old))
    dead = dict.fromkeys([*dead_code(edit.new), *_never_called(edit)])
    return [old for each in dead if (old := edit.origin.get(each)) and old not in already]


def dead_code(source: Source) -> Iterator[Unit]:
    for parent in source.root.family():
        ended: Node | None = None
        condition = parent.node.child_by_field_name("condition")
        holds = _truth(condition) if condition and parent.node.type != "do_statement" else None
        for unit in parent.children:
            is_else = is_in_else(unit)
            is_declared = unit.name or source.is_import(unit) or not unit.texts("read")
            # Declarations are what belongs under TYPE_CHECKING.
            is_checker_only = _CHECKING.fullmatch(text_of(condition)) and not is_declared
            is_skipped = holds == is_else or (is_checker_only and not is_else and parent.scope)
            is_hoisted = unit.name and not source.grammar.is_python
            if is_skipped or (unit.node.parent == ended and not is_hoisted):
                yield from unit.family()
            elif _exits(source, unit):
                ended = unit.node.parent


def _never_called(edit: Edit) -> Iterator[Unit]:
    used = {name for unit in edit.new.units for name in unit.texts("read", "member", "type")}
    for unit in edit.added:
        is_private = unit.name.startswith("_") or (
            unit.scope and "function" in unit.scope.node.type
        )
        if unit.name and is_private and unit.name not in used and not unit.name.endswith("__"):
            yield from unit.family()


def is_in_else(unit: Unit) -> bool:
    other = unit.parent.node.child_by_field_name("alternative") if unit.parent else None
    return bool(other and unit.node.start_byte >= other.start_byte)


def _exits(source: Source, unit: Unit) -> bool:
    node = unit.node
    if node.type == "assert_statement":
        return _truth(parts_of(node)[0]) is False
    condition = node.child_by_field_name("condition")
    if node.type == "if_statement" and condition and _truth(condition):
        return any(each.node.type in source.grammar.exits for each in unit.children[:1])
    return node.type in source.grammar.exits


def _truth(node: Node) -> bool | None:
    """What a condition always comes to, if that can be read off it."""
    node = unbracketed(node)
    text, parts = text_of(node), parts_of(node)
    operator = text_of(node.child_by_field_name("operator"))
    if text in _FALSE or node.type in _CONSTANTS:
        return text not in _FALSE
    if node.type == "not_operator" or operator == "!":
        return {True: False, False: True, None: None}[_truth(parts[0])]
    if operator in ("and", "&&", "or", "||"):
        deciding, sides = operator in ("or", "||"), [_truth(each) for each in parts]
        return deciding if deciding in sides else None if None in sides else not deciding
    if (found := _COMPARED.fullmatch(text)) and found[1] != found[3]:
        is_less = int(found[1]) < int(found[3])
        return {"==": False, "!=": True, "<": is_less, ">": not is_less}[found[2]]
    return None
