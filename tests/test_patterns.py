"""Before 3.11.5, `(?:...)*+` goes on from where its failed repetition stopped (CPython gh-100061).

`(?>...)*+` means the same, and is matched rightly by every release.
"""

import ast
import re
from pathlib import Path
from re import _parser

import pytest

import gatewright

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def strings_in(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if is_text(part) else "x" for part in node.values)
    elif is_text(node):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def is_unsafe(parsed):
    if not isinstance(parsed, _parser.SubPattern | list | tuple):
        return False
    if isinstance(parsed, tuple) and parsed[0] is _parser.POSSESSIVE_REPEAT:
        kinds = [str(kind) for kind, _ in parsed[1][2]]
        if kinds not in (["ATOMIC_GROUP"], ["IN"], ["LITERAL"], ["NOT_LITERAL"], ["ANY"]):
            return True
    return any(map(is_unsafe, parsed))


@pytest.mark.parametrize(
    ("pattern", "unsafe"),
    [("(?:ab?)*+", True), ("a|(b(?>(c)++)?+)", True), ("(?>ab?)*+[ab]++(?:ab)*", False)],
)
def test_the_unsafe_form_is_told_from_the_safe(pattern, unsafe):
    assert is_unsafe(_parser.parse(pattern)) == unsafe


def test_every_group_that_is_repeated_possessively_is_atomic():
    patterns = [
        text
        for path in Path(gatewright.__file__).parent.rglob("*.py")
        for text in strings_in(ast.parse(path.read_text()))
        if POSSESSIVE_GROUP.search(text)
    ]
    assert patterns
    assert [each for each in patterns if is_unsafe(_parser.parse(each))] == []
