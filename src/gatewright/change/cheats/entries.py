"""The parts of a statement that can change places, and mean the same."""

from collections import defaultdict
from typing import NamedTuple

from gatewright.change.syntax import Source, Unit, text_of
from gatewright.change.syntax.source import line_of, parts_of

_UNIONS = ("union_type", "binary_operator")


class Entry(NamedTuple):
    key: tuple[str, ...]
    line: int
    text: str


def unordered(source: Source, units: set[Unit]) -> dict[Unit, list[list[Entry]]]:
    """Groups whose order means nothing: keys, keyword arguments, unions, exported names."""
    found = _entries(source, units, list(source.grammar.unordered), keywords_only=True)
    exports = {unit for unit in units if "__all__" in unit.texts("bound")}
    for unit, groups in _entries(source, exports, ["list", "tuple"]).items():
        found[unit] += groups
    typed = {unit for unit in units if unit.texts("type") and "|" in unit.texts("sign")}
    for unit, groups in _entries(source, typed, list(_UNIONS)).items():
        found[unit] += groups
    return found


def _entries(
    source: Source, units: set[Unit], types: list[str], keywords_only: bool = False
) -> defaultdict[Unit, list[list[Entry]]]:
    found: defaultdict[Unit, list[list[Entry]]] = defaultdict(list)
    for node, unit in source.find(*types):
        if unit not in units:
            continue
        parts = parts_of(node)
        if keywords_only:
            # Which of two spreads wins depends on their order.
            is_call = node.type == "argument_list"
            is_spread = any("spread" in e.type or "splat" in e.type for e in parts) and not is_call
            parts = [
                e for e in parts if not is_spread and (not is_call or e.type == "keyword_argument")
            ]
        keys = [tuple(each.text for each in unit.tokens_in(part)) for part in parts]
        group = [Entry(key, line_of(e), text_of(e)) for key, e in zip(keys, parts, strict=True)]
        found[unit].append([each for each in group if each.key])
    return found
