"""Silencing the checker: by a comment, by an assertion, or by hiding code from it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from gatewright.change.ask import Ask
from gatewright.change.cheats.aliases import last_name, names_for, typing_modules
from gatewright.change.cheats.directives import directives_in
from gatewright.change.reasons import Reason, excerpt
from gatewright.change.syntax import Edit, text_of
from gatewright.change.syntax.source import line_of, parts_of, unbracketed

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME = "suppresses-checker"
_BY_NAME = ("getattr", "setattr", "eval", "exec")
_LAUNDERING = ("Object(", "JSON.parse(JSON.stringify(", "Reflect.get(", "Reflect.set(")


class _Assertion(NamedTuple):
    """`sign` is the token that makes it one, and `operand` what it vouches for."""

    whole: Node
    sign: Node
    operand: Node
    is_forced: bool = False


def suppressions(edit: Edit, ask: Ask) -> Iterator[Reason]:
    path = edit.new.path
    old = defaultdict(list)
    for each in directives_in(edit.old):
        for line in edit.lines_from(each.line):
            old[each.name, line].append(each)
    for each in directives_in(edit.new):
        looser = each.name.replace("expect-error", "ignore")
        earlier = old[each.name, each.line] + old[looser, each.line]
        if not any(not e.codes or (each.codes and each.codes <= e.codes) for e in earlier):
            yield Reason(_NAME, path, each.written_at, f"`{each.name}` hides the error.")
    is_python = edit.new.grammar.is_python
    rewritten = {"".join(text_of(each.node).split()) for each in edit.removed}
    for claim in (_python_assertions if is_python else _typescript_assertions)(edit):
        text = text_of(claim.whole)
        if not edit.is_new(claim.sign) or any("".join(text.split()) in e for e in rewritten):
            continue
        # In code that is new for another purpose, a plain assertion hides no earlier error.
        if claim.is_forced or not ask.adds_code or edit.keeps_part_of(claim.operand):
            why = f"{excerpt(text)} gets past the checker, and mends nothing."
            yield Reason(_NAME, path, line_of(claim.sign), why)
    for node in (_hidden_python if is_python else _hidden_typescript)(edit):
        head = excerpt(text_of(node).partition("\n")[0])
        yield Reason(_NAME, path, line_of(node), f"{head} keeps the checker from the real code.")


def _python_assertions(edit: Edit) -> Iterator[_Assertion]:
    casts, modules = names_for(edit.new, ["cast"]), typing_modules(edit.new)
    replaced = {
        e for before, after in edit.edited for e in set(before.texts("member")) - after.words
    }
    for call, _ in edit.new.find("call"):
        function, listed = map(call.child_by_field_name, ("function", "arguments"))
        arguments = parts_of(listed) if listed else []
        name = last_name(text_of(function), modules)
        if not function or not arguments:
            continue
        sign = function.child_by_field_name("attribute") or function
        if name in casts:
            yield _Assertion(call, sign, arguments[-1])
        # With a computed name, getattr is needed. In place of a plain attribute, it is not.
        spelt = arguments[name.endswith("attr") and len(arguments) > 1]
        is_dodge = len(arguments) < 3 or name == "setattr" or text_of(spelt)[1:-1] in replaced
        if name in _BY_NAME and spelt.type == "string" and is_dodge:
            yield _Assertion(call, sign, arguments[0])
    for node, _ in edit.new.find("subscript"):
        inner = parts_of(node)[0]
        if text_of(inner).endswith(".__dict__") and parts_of(node)[-1].type == "string":
            yield _Assertion(node, parts_of(inner)[-1], inner)


def _hidden_python(edit: Edit) -> Iterator[Node]:
    unchecked = names_for(edit.new, ["no_type_check", "no_type_check_decorator"])
    checking = "|".join(map(re.escape, names_for(edit.new, ["TYPE_CHECKING", "MYPY"])))
    for unit in sorted(edit.changed.intersection(edit.new.units), key=lambda each: each.line):
        words = " ".join(each.text for each in unit.tokens)
        is_branch = unit.node.type in ("if_statement", "elif_clause")
        skipped = (
            rf"not (\w+ \. )?({checking})\b|\b({checking})\b.* else\b|({checking}) (is|==) False"
        )
        is_fresh = unit not in edit.origin or not re.search(
            skipped, " ".join(each.text for each in edit.origin[unit].tokens)
        )
        # A checker skips a branch for another version or platform.
        is_foreign = unit not in edit.origin and re.search(r"sys \. (version_info|platform)", words)
        if (
            (
                is_foreign
                and is_branch
                and all(e in edit.origin and not edit.new.is_import(e) for e in unit.children)
            )
            or (unit.node.type == "decorator" and unchecked & unit.words)
            or (is_fresh and re.search(skipped, words) and (is_branch or " if " in words))
        ):
            yield unit.node


def _typescript_assertions(edit: Edit) -> Iterator[_Assertion]:
    for node, _ in edit.new.find("non_null_expression"):
        yield _Assertion(node, node.children[-1], node.children[0])
    for node, _ in edit.new.find("variable_declarator", "public_field_definition"):
        yield from (_Assertion(node, each, node) for each in node.children if each.type == "!")
    for node, _ in edit.new.find("call_expression"):
        start = "".join(text_of(node)[:99].split()) if edit.is_new(node) else ""
        if start.startswith("eval(") or (
            start.startswith(_LAUNDERING) and edit.keeps_part_of(parts_of(node)[-1])
        ):
            yield _Assertion(node, node, node)
    for node, _ in edit.new.find("as_expression", "type_assertion"):
        parts, is_angled = parts_of(node), node.type == "type_assertion"
        operand, target = (parts[-1], parts[0]) if is_angled else (parts[0], parts[-1])
        sign = next((each for each in node.children if each.type == "as"), node)
        is_empty_list = operand.type == "array" and not parts_of(operand)
        claimed = text_of(target).strip("<>")
        # `as any` has a name of its own.
        if len(parts) > 1 and not is_empty_list and claimed not in ("const", "any", "unknown"):
            is_double = unbracketed(operand).type in ("as_expression", "type_assertion")
            yield _Assertion(node, sign, operand, is_double or claimed == "never")


def _hidden_typescript(edit: Edit) -> Iterator[Node]:
    for token, unit in edit.new_tokens:
        is_declared = token.text == "declare" and not edit.new.path.endswith(".d.ts")
        # `void unused;` is a use that does nothing.
        is_voided = token.text == "void" and len(unit.tokens) == 2 and unit.texts("read")
        if token.role == "sign" and (is_declared or is_voided):
            yield unit.node
