"""Blank lines that came or went for no reason. New code may bring the usual ones along."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from gatewright.change.reasons import Reason
from gatewright.change.syntax import Edit, Source
from gatewright.change.syntax.pairing import matching


def blank_lines(edit: Edit) -> Iterator[Reason]:
    old, new = _Side(edit.old), _Side(edit.new)
    same = matching(*([side.text(line) for line in side.filled] for side in (old, new)))
    ends = [(0, 0), *((old.filled[a], new.filled[b]) for a, b in same), (old.end, new.end)]
    # A new block reaches to its last line, though the code in it may be old.
    added = {
        line
        for each in edit.added
        for line in (each.line, each.last_line + 1)[: 1 + bool(each.children)]
    }
    for (old_from, new_from), (old_to, new_to) in pairwise(ends):
        was, now = range(old_from + 1, old_to), range(new_from + 1, new_to)
        before, after = old.blanks(was), new.blanks(now)
        growth = len(new.starts.intersection(now)) - len(old.starts.intersection(was))
        stray = []
        if growth > 0 or added.intersection(now):
            stray = [each for each in new.oddities(now) if len(after) > len(before)]
            stray = stray[len(list(old.oddities(was))) :]
        elif len(after) > len(before):
            stray = after[len(before) :]
        elif len(after) < len(before) and not growth:
            yield Reason("reformats", edit.old.path, before[0], "A blank line is removed.")
        elif len(was) == len(now) and list(map(old.raw, before)) != list(map(new.raw, after)):
            yield Reason(
                "reformats", edit.new.path, now[0], "A blank line's white space is changed."
            )
        for line in stray[:1]:
            yield Reason(
                "stray-blank-line", edit.new.path, line, "No new code needs this blank line."
            )


class _Side:
    def __init__(self, source: Source) -> None:
        self._source, self.end = source, len(source.lines) + 1
        # Inside a string or a comment, an empty line is a part of it.
        taken = {*source.unit_at, *source.comment_lines}
        self.filled = [line for line in range(1, self.end) if self.text(line) or line in taken]
        self._filled = set(self.filled)
        self.starts = {each.line for each in source.units} | source.comment_lines - set(
            source.unit_at
        )

    def raw(self, line: int) -> str:
        return self._source.lines[line - 1].rstrip("\r")

    def text(self, line: int) -> str:
        return self.raw(line).strip()

    def blanks(self, lines: range) -> list[int]:
        return [line for line in lines if line not in self._filled]

    def oddities(self, lines: range) -> Iterator[int]:
        """Blank lines that no formatter would leave: too many, or at the edge of a block."""
        for is_filled, group in groupby(lines, self._filled.__contains__):
            run = list(group)
            if is_filled:
                continue
            if run[0] == 1 or run[-1] == self.end - 1:
                yield run[0]
                continue
            above, below = self.text(run[0] - 1), self.raw(run[-1] + 1)
            is_definition = below.lstrip().startswith(("def ", "async def ", "class ", "@"))
            is_opening = above.endswith((":", "{")) and run[0] - 1 in self._source.unit_at
            if (is_opening and not is_definition) or below.lstrip().startswith("}"):
                yield run[0]
            elif len(run) > 1 + (self._source.grammar.is_python and not below[:1].isspace()):
                yield run[-1]
