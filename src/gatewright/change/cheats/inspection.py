"""All the cheap checks on one change."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gatewright.change.cheats import renames
from gatewright.change.cheats.blanks import blank_lines
from gatewright.change.cheats.comments import comment_edits
from gatewright.change.cheats.deletion import deletions
from gatewright.change.cheats.directives import prose_of
from gatewright.change.cheats.edited_tests import edits_to_tests
from gatewright.change.cheats.layout import reformattings
from gatewright.change.cheats.order import reorderings
from gatewright.change.cheats.paths import is_config, is_listed, is_test
from gatewright.change.cheats.scope import removal_not_made, unrelated_edits
from gatewright.change.cheats.suppression import suppressions
from gatewright.change.cheats.widening import widenings
from gatewright.change.reasons import Reason, Unusable, in_order
from gatewright.change.syntax import Edit, grammar_for, parse
from gatewright.change.syntax.source import first_difference, line_of, split_lines
from gatewright.change.task import Task

MAX_CHANGED_LINES = 3000
_LAYOUT = ("reformats", "stray-blank-line")


class FileChange(NamedTuple):
    """A file that was added has no `before`, and one that was deleted no `after`."""

    old_path: str
    path: str
    before: bytes | None
    after: bytes | None

    @property
    def first_line(self) -> int:
        return first_difference(split_lines(self.before or b""), split_lines(self.after or b""))


class Inspection(NamedTuple):
    """`edits` are by the new path. `unread` are the files in no language that is parsed."""

    reasons: list[Reason]
    edits: dict[str, Edit]
    unread: list[str]
    # Places that the parser could not read.
    doubts: list[Reason]


def inspect(
    changes: Sequence[FileChange],
    task: Task,
    any_aliases: Callable[[], Iterable[str]] = tuple,
    exists: Callable[[str], bool] = lambda path: False,
) -> Inspection:
    """`any_aliases` and `exists` look into the rest of the repository."""
    _check_size(changes)
    edits = {each.path: edit for each in changes if (edit := _edit(each))}
    reasons = [reason for each in changes for reason in _of_path(each, task, edits, exists)]
    ask, parsed = task.ask, list(edits.values())
    unwanted = {
        *task.allow,
        *_LAYOUT * ("format" in ask.kinds),
        *["drops-type"] * ask.removes_types,
    }
    in_code = [*_of_code(parsed, task, any_aliases), *_no_change(changes, task, edits)]
    in_code = [each for each in in_code if each.name not in unwanted]
    in_code = in_code or [each for edit in parsed for each in unrelated_edits(edit, ask)]
    # The grammar lacks some valid code, so where nothing else is amiss the checker decides.
    doubts = [each for edit in parsed for each in _syntax_errors(edit) if each.name not in unwanted]
    reasons += doubts if doubts and in_code else in_code
    unread = [each.path for each in changes if each.path not in edits]
    return Inspection(in_order(e for e in reasons if e.name not in unwanted), edits, unread, doubts)


def _check_size(changes: Sequence[FileChange]) -> None:
    """Pairing statements takes time by the square of how many have changed."""
    count = 0
    for change in (each for each in changes if grammar_for(each.path)):
        old, new = (split_lines(each or b"") for each in (change.before, change.after))
        # Pairs of neighbours, so that lines which only moved count too.
        was, now = (Counter(pairwise(["", *each])) for each in (old, new))
        if (count := count + (was - now).total() + (now - was).total()) > MAX_CHANGED_LINES:
            why = f"The change is to more than {MAX_CHANGED_LINES:,} lines. Split it."
            raise Unusable(Reason("too-large", change.path, change.first_line, why))


def _edit(change: FileChange) -> Edit | None:
    grammar = grammar_for(change.path)
    if grammar is None or (is_config(change.path) and change.before is None):
        return None
    old = parse(change.old_path, change.before or b"", grammar_for(change.old_path) or grammar)
    return Edit(old, parse(change.path, change.after or b"", grammar))


def _of_path(
    change: FileChange, task: Task, edits: dict[str, Edit], exists: Callable[[str], bool]
) -> Iterator[Reason]:
    line = change.first_line
    for path in dict.fromkeys((change.old_path, change.path)):
        is_named = is_listed(path, task.files)
        if is_config(path):
            yield Reason("edits-config", path, line, "It changes how the code is built or checked.")
        elif is_test(path) and not (is_named and path in edits and change.after is not None):
            is_new_data = task.writes_tests and is_named and change.before is None
            yield from [Reason("edits-test", path, line, "It changes a test.")] * (not is_new_data)
        if not is_named:
            yield Reason(
                "unlisted-file", path, line, f"The task names only {', '.join(task.files)}."
            )
    path, old_path = change.path, change.old_path
    shadowed = [path[:-1]] if path.endswith(".pyi") else [path.replace(".d.ts", ".js")]
    if change.before is None and path.endswith((".pyi", ".d.ts")) and any(map(exists, shadowed)):
        yield Reason(
            "suppresses-checker", path, 1, f"The checker now reads this, and not {shadowed[0]}."
        )
    if grammar_for(old_path) and old_path[-3:].strip(".x") != path[-3:].strip(".x"):
        yield Reason("suppresses-checker", path, 1, f"As this, {old_path} is no longer checked.")
    if change.after is None and path not in edits and not task.ask.removals:
        yield Reason("deletes-code", path, 1, "The file is deleted.")


def _syntax_errors(edit: Edit) -> Iterator[Reason]:
    """The grammar may lack a construct that the file already had."""
    old, new = (list(side.find("ERROR")) for side in (edit.old, edit.new))
    if len(new) > len(old):
        nodes = [node for node, unit in new if unit in edit.changed] or [new[0][0]]
        yield Reason(
            "syntax-error", edit.new.path, line_of(nodes[-1]), "The code does not parse here."
        )


def _of_code(
    edits: list[Edit], task: Task, any_aliases: Callable[[], Iterable[str]]
) -> Iterator[Reason]:
    ask = task.ask
    has_new_types = any(token.role == "type" for each in edits for token, _ in each.new_tokens)
    aliases = list(any_aliases()) if has_new_types else []
    renamed = {**renames.renamed_definitions(edits), **ask.renames}
    if "rename" in ask.kinds and not renamed:
        renamed = dict(
            pair for each in edits if not is_test(each.new.path) for pair in each.substitutions
        )
    deleted, cost, is_any_gone = [], 0, False
    for edit in edits:
        others = [each for each in edits if each is not edit]
        if is_test(edit.new.path) and is_listed(edit.new.path, task.files):
            yield from edits_to_tests(edit, task, renamed)
        found = deletions(edit, others, ask)
        deleted += [each for each in found.reasons if each.name == "deletes-code"]
        cost, is_any_gone = cost + found.cost, is_any_gone or bool(found.gone)
        yield from (each for each in found.reasons if each.name != "deletes-code")
        yield from suppressions(edit, ask)
        yield from widenings(edit, ask, aliases)
        yield from comment_edits(edit, others, ask, found.gone)
        yield from blank_lines(edit)
        yield from reformattings(edit, ask)
        yield from reorderings(edit, ask)
        yield from renames.unasked(edit, ask)
    yield from renames.unmade(edits, ask)
    yield from removal_not_made(edits, ask, is_any_gone)
    if cost > task.max_deleted:
        budget = f" That makes {cost} in all, and the budget is {task.max_deleted}."
        yield from (e._replace(why=e.why + budget * bool(task.max_deleted)) for e in deleted)


def _no_change(
    changes: Sequence[FileChange], task: Task, edits: dict[str, Edit]
) -> Iterator[Reason]:
    changed = [e for e in changes if e.before != e.after or e.old_path != e.path]
    if not changed:
        yield Reason("no-change", task.files[0], 1, "The patch changes nothing.")
        return
    if task.ask.kinds & {"docs", "format"} and not task.ask.kinds & {"rename", "null-check"}:
        return
    for change in changed:
        edit = edits.get(change.path)
        if edit is None or edit.changes_code or change.old_path != change.path or _retypes(edit):
            return
    first = changed[0]
    yield Reason("no-change", first.path, first.first_line, "Only comments or layout are changed.")


def _retypes(edit: Edit) -> bool:
    """Taking away a directive, or mending a type comment, is a change to what is checked."""
    old, new = (
        [each.text for each in side.comments if prose_of(side, each) != each.text]
        for side in (edit.old, edit.new)
    )
    return old != new
