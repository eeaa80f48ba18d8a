"""Finds a JSON Schema in the text of a prompt."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_KEYWORDS = ("$ref", "anyOf", "oneOf", "allOf", "enum", "const")
_HINT = re.compile(r"""["'](?:properties|items)["']\s*:""")
# A string counts only where a key or a value can begin, so apostrophes in prose open none.
_PIECE = re.compile(
    r"""([{\[,:])\s*+(?:"(?>[^"\\\n]|\\.)*+"|'(?>[^'\\\n]|\\.)*+')?|(\})""",
)
_OPENS = re.compile(r"""\{\s*["']""")
# Text that cannot be parsed is tried again this many braces deep, which keeps the time linear.
_RETRIES = 3
_MAX_CHARACTERS = 500_000


class Pasted(NamedTuple):
    text: str
    schema: dict[str, Any]
    name: Any = None


def pasted_schema(text: str) -> Pasted | None:
    """The last one, as JSON or as the repr of a Python dict."""
    if not _HINT.search(text):
        return None
    found, read_to = None, 0
    unread: list[int] = []
    for start, end in sorted(_braces(text)):
        unread = [each for each in unread if each > start]
        if start < read_to or len(unread) >= _RETRIES or not _HINT.search(text, start, end):
            continue
        value = _parsed(text[start:end]) if end - start <= _MAX_CHARACTERS else None
        if not isinstance(value, dict):
            unread.append(end)
            continue
        read_to = end
        wrapper = value.get("json_schema", value)
        if _is_schema(value):
            found = Pasted(text[start:end], value)
        elif isinstance(wrapper, dict) and _is_schema(wrapper.get("schema")):
            found = Pasted(text[start:end], wrapper["schema"], wrapper.get("name"))
    return found


def _braces(text: str) -> Iterator[tuple[int, int]]:
    opened = []
    for piece in _PIECE.finditer(text):
        if piece[1] == "{":
            opened.append(piece.start())
        elif piece[2] and opened and _OPENS.match(text, start := opened.pop()):
            yield start, piece.end()


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _is_schema(value: Any) -> bool:
    """Data has "properties" and "items" too, but there they do not describe types."""
    if not isinstance(value, dict):
        return False
    if value.get("type") == "array":
        return _has_type(value.get("items"))
    if "$ref" in value:
        return "$defs" in value or "definitions" in value
    keys = value.get("properties")
    if value.get("type", "object") != "object" or not isinstance(keys, dict):
        return False
    described = list(keys.values())
    return all(isinstance(each, dict | bool) for each in described) and (
        any(map(_has_type, described)) or (bool(keys) and "required" in value)
    )


def _has_type(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    return any(each in _TYPES for each in kinds) or any(each in value for each in _KEYWORDS)
