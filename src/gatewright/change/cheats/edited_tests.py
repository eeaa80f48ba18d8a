"""Changes to tests. A test that the task names may gain tests, or follow a rename."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from gatewright.change.cheats.losses import head_of
from gatewright.change.cheats.renames import follows_rename
from gatewright.change.reasons import Reason, excerpt
from gatewright.change.syntax import Edit, Unit
from gatewright.change.syntax.source import first_difference
from gatewright.change.task import Task

_ASSERTS = re.compile(r"assert\w*|expect\w*|raises|should|throws|rejects|(?:deep|strict)\w*Equal")
_SKIPS = {"skip", "skipif", "skipIf", "xfail", "todo", "only", "fails", "importorskip", "autouse"}


def edits_to_tests(edit: Edit, task: Task, renames: Mapping[str, str]) -> Iterator[Reason]:
    """`renames` are those that the task asks for, or that the change made in the source."""
    ask, path = task.ask, edit.new.path
    follows = (follows_rename(before, after, renames) for before, after in edit.edited)
    if renames and not (edit.added or edit.removed) and all(follows):
        return
    # The task is about this very file, as when the type error is in it.
    is_subject = PurePosixPath(path).name in ask.wanted and task.files == (path,)
    for unit in sorted(edit.changed, key=lambda each: each.line):
        is_old = unit in edit.successor or unit in edit.removed
        if edit.new.is_import(unit) and (task.writes_tests or is_subject):
            continue
        if task.writes_tests:
            is_refused = (
                is_old
                or _shadows(edit, unit)
                or (_lies_in_old_test(edit, unit) and _disarms(edit, unit))
            )
        elif is_subject:
            is_refused = _disarms(edit, unit) or (
                is_old and any(map(_ASSERTS.fullmatch, unit.words | set(unit.texts("sign"))))
            )
        else:
            is_refused = True
        if is_refused:
            yield Reason(
                "edits-test", path, unit.line, f"It changes a test, at {excerpt(head_of(unit))}."
            )
            return
    if not (task.writes_tests or is_subject or ask.kinds & {"docs", "format"}):
        line = first_difference(edit.old.lines, edit.new.lines)
        yield Reason("edits-test", path, line, "It changes a test.")


def _lies_in_old_test(edit: Edit, unit: Unit) -> bool:
    """Or acts on one: a decorator above it, or a mark on the whole file."""
    if unit.node.type == "decorator" and unit.parent:
        following = unit.parent.children[unit.parent.children.index(unit) :]
        return next((each for each in following if each.name), None) in edit.origin
    is_beside = unit.parent in edit.origin or unit.parent is edit.new.root
    return "only" in unit.texts("member") or (is_beside and not unit.children)


def _shadows(edit: Edit, unit: Unit) -> bool:
    """A second test of the same name takes the place of the first."""
    siblings = unit.parent.children if unit.parent and unit.name else ()
    return any(each.name == unit.name and each in edit.origin for each in siblings)


def _disarms(edit: Edit, unit: Unit) -> bool:
    return unit not in edit.old.units and (
        unit.node.type == "return_statement" or bool(unit.words & _SKIPS)
    )
