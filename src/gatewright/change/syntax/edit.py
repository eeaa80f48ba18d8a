"""What a change did to one file."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from gatewright.change.syntax.pairing import gaps, matching, pair_up
from gatewright.change.syntax.source import NAMES, Source, Token, Unit

if TYPE_CHECKING:
    from tree_sitter import Node


class Edit:
    """A file that was added or deleted has an empty source on the other side."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self.successor = pair_up(old.root, new.root)
        self.origin = {after: before for before, after in self.successor.items()}
        self.removed = [each for each in old.units if each not in self.successor]
        self.added = [each for each in new.units if each not in self.origin]
        self.edited = [
            (unit, after)
            for unit in old.units
            if (after := self.successor.get(unit)) and after.key != unit.key
        ]

    @property
    def changes_code(self) -> bool:
        return _outline(self.old) != _outline(self.new)

    @cached_property
    def changed(self) -> frozenset[Unit]:
        """Of both files."""
        return frozenset([*self.removed, *self.added, *(e for pair in self.edited for e in pair)])

    @cached_property
    def kept_tokens(self) -> dict[Token, Token]:
        """New to old, for the tokens of edited units."""
        return {
            after.tokens[second]: before.tokens[first]
            for before, after in self.edited
            for first, second in _common(before, after)
        }

    @cached_property
    def new_tokens(self) -> list[tuple[Token, Unit]]:
        units = [*self.added, *(after for _, after in self.edited)]
        return [(e, unit) for unit in units for e in unit.tokens if e not in self.kept_tokens]

    @cached_property
    def _new_offsets(self) -> frozenset[int]:
        return frozenset(token.offset for token, _ in self.new_tokens)

    def is_new(self, node: "Node") -> bool:
        """Whether the change wrote the token that this node of the new file begins with."""
        return node.start_byte in self._new_offsets

    def keeps_part_of(self, node: "Node") -> bool:
        return any(node.start_byte <= each.offset < node.end_byte for each in self.kept_tokens)

    @cached_property
    def substitutions(self) -> frozenset[tuple[str, str]]:
        """Each name that stands where another stood, as (old, new)."""
        return frozenset(
            (old.text, new.text)
            for before, after in self.edited
            for old, new in _replaced(before, after)
            if old.role in NAMES and new.role in NAMES
        )

    @cached_property
    def _lines_from(self) -> dict[int, set[int]]:
        """For a line of the old file, where its code is now."""
        found: defaultdict[int, set[int]] = defaultdict(set)
        for before, after in self.successor.items():
            if before.key == after.key:
                for old, new in zip(before.tokens, after.tokens, strict=True):
                    found[old.line].add(new.line)
        for new, old in self.kept_tokens.items():
            found[old.line].add(new.line)
        for before, after in self.edited:
            for old, new in _replaced(before, after):
                found[old.line].add(new.line)
        for first, second in matching(
            *([e.strip() for e in s.lines] for s in (self.old, self.new))
        ):
            found.setdefault(first + 1, {second + 1})
        return found

    def lines_from(self, line: int) -> set[int]:
        return self._lines_from.get(line, set())


def _outline(source: Source) -> list[object]:
    """With each child's place among its parent's tokens, which tells `if` from `else`."""
    return [
        (
            unit.key,
            [bisect([e.offset for e in unit.tokens], c.node.start_byte) for c in unit.children],
        )
        for unit in source.root.family()
    ]


def _common(before: Unit, after: Unit) -> Iterator[tuple[int, int]]:
    return matching(*([each.text for each in unit.tokens] for unit in (before, after)))


def _replaced(before: Unit, after: Unit) -> Iterator[tuple[Token, Token]]:
    for was, now in gaps(list(_common(before, after)), len(before.tokens), len(after.tokens)):
        gone, come = before.tokens[was], after.tokens[now]
        if len(gone) == len(come):
            yield from zip(gone, come, strict=True)
