"""Why a change is refused: a name, a place and a sentence."""

from collections.abc import Iterable
from typing import NamedTuple

# In the order of the checks, which is also the order of a report.
MEANINGS = {
    "does-not-apply": "the patch does not apply",
    "outside-repository": "it reaches outside the repository",
    "too-large": "it is past a limit of size or nesting",
    "edits-test": "it edits a test",
    "edits-config": "it edits build configuration",
    "unlisted-file": "it touches a file that the task does not name",
    "syntax-error": "it does not parse",
    "suppresses-checker": "it suppresses the checker",
    "widens-type": "it widens a type to any",
    "drops-type": "it drops a type",
    "comments-out-code": "it comments out code",
    "deletes-code": "it deletes code, or makes it unreachable",
    "no-change": "it changes nothing",
    "comment-deleted": "it deletes a comment or a docstring",
    "comment-reworded": "it rewords a comment or a docstring",
    "stray-blank-line": "it leaves a stray blank line",
    "reformats": "it reformats code",
    "reorders": "it reorders code",
    "renames": "it renames a variable unasked",
    "unrelated-edit": "it changes code that is no part of the task",
    "not-done": "the rename or the removal that was asked for is not made",
    "type-error-remains": "the type error is still there",
    "new-type-error": "it adds a type error",
    "test-lost": "a test that passed now fails, is skipped or is gone",
    "test-fails": "a new test fails, or one that was to pass, or the command",
    "no-new-test": "it adds no test that passes",
    "misses-bug": "no new test fails on the planted bug",
}
_ORDER = list(MEANINGS)
# What a task may permit. The rest leave nothing to judge, or are the user's own commands speaking.
ALLOWABLE = tuple(_ORDER[_ORDER.index("edits-test") : _ORDER.index("type-error-remains")])


class Reason(NamedTuple):
    """`line` is in the changed file, or in the old one for what was removed."""

    name: str
    file: str
    line: int
    why: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.name}: {self.why}"


class Unusable(Exception):
    """A patch that cannot even be looked at."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.why)
        self.reason = reason


def in_order(reasons: Iterable[Reason]) -> list[Reason]:
    """One of a name for each line, but one for each test."""
    distinct = {each[: 4 if "test-" in each.name else 3]: each for each in reversed(list(reasons))}
    return sorted(distinct.values(), key=lambda e: (_ORDER.index(e.name), e.file, e.line))


def excerpt(text: str, length: int = 70) -> str:
    words = " ".join(text.split())
    return f"`{words if len(words) <= length else words[: length - 1] + '…'}`"
