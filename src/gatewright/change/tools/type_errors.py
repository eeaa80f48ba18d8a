"""Which type errors are new, and which of the old ones the task was about."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from gatewright.change.ask import lines_in, names_in, quoted_in
from gatewright.change.cheats.paths import is_listed
from gatewright.change.reasons import Reason
from gatewright.change.syntax import Edit, Source
from gatewright.change.task import Task
from gatewright.change.tools.diagnostics import Diagnostic

_NULL = re.compile(r"\b(?:None|null|undefined|Optional)\b")
_UNUSED = re.compile(r"never (?:read|used)|not accessed|are unused")
_COMPLAINT = re.compile(
    r"(?i)\b(?:errors?|complain\w*|fix|resolve|pass(?:es)?|clean|happy|satisfy)\b"
)

Sources = Callable[[str], Source | None]


def type_reasons(
    old: Sequence[Diagnostic],
    new: Sequence[Diagnostic],
    task: Task,
    edits: Mapping[str, Edit],
    source_of: Sources,
) -> Iterator[Reason]:
    """`source_of` parses a file as it was before the change."""
    now = surviving(old, new, edits)
    for at in set(range(len(new))) - set(now.values()):
        yield Reason("new-type-error", new[at].file, new[at].line, str(new[at]))
    meant, is_each = targets(old, task, source_of)
    left = [new[now[at]] for at, each in enumerate(old) if each in meant and at in now]
    if is_each or len(left) == sum(each in meant for each in old):
        yield from (Reason("type-error-remains", e.file, e.line, str(e)) for e in left)


def surviving(
    old: Sequence[Diagnostic], new: Sequence[Diagnostic], edits: Mapping[str, Edit]
) -> dict[int, int]:
    """Index to index. An error is the same only on the same code, wherever that now stands."""
    by_old_path = {each.old.path: each for each in edits.values()}

    def places(error: Diagnostic) -> list[tuple[str, int]]:
        edit = by_old_path.get(error.file)
        return [(edit.new.path, e) for e in edit.lines_from(error.line)] if edit else [error[:2]]

    def moved(error: Diagnostic, source: Source | None) -> list[Hashable]:
        code = source.lines[error.line - 1 : error.line] if source else []
        return [(line.strip(), error.code, error.text) for line in code]

    pairs: dict[int, int] = {}

    def pair(
        old_keys: Callable[[Diagnostic], Iterable[Hashable]],
        new_keys: Callable[[Diagnostic], Iterable[Hashable]],
    ) -> None:
        waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
        for at in sorted(set(range(len(new))) - set(pairs.values())):
            for key in new_keys(new[at]):
                waiting[key].append(at)
        for at in sorted(set(range(len(old))) - set(pairs)):
            if queue := next(filter(None, map(waiting.get, old_keys(old[at]))), None):
                pairs[at] = queue.pop(0)

    pair(lambda e: [(*place, e.code, e.text) for place in places(e)], lambda e: [tuple(e)])
    # Its text may hold a name or a line number that has changed.
    pair(lambda e: [(*place, e.code) for place in places(e)], lambda e: [e[:3]])
    pair(
        lambda e: [] if places(e) else moved(e, by_old_path[e.file].old),
        lambda e: moved(e, edits[e.file].new if e.file in edits else None),
    )
    return pairs


def targets(
    old: Sequence[Diagnostic], task: Task, source_of: Sources
) -> tuple[list[Diagnostic], bool]:
    """The errors that the task is about, and whether each must go, or only one of them."""
    ask, said = task.ask, task.ask.wanted
    named = [each for each in old if PurePosixPath(each.file).name in said]
    pool = named or [each for each in old if is_listed(each.file, task.files)]
    by_code = [e for e in pool if e.code and re.search(rf"(?<![\w-]){e.code}(?![\w-])", said)]
    quoted = [e for e in pool if e.text.rstrip(".") in ask.text] or [
        each for each in by_code if not each.code.isalpha() or f"[{each.code}]" in said
    ]
    if "type-error" not in ask.kinds and not quoted:
        if "imports" in ask.kinds and ask.removals:
            pool = [e for e in pool if _UNUSED.search(e.text) and _is_on_import(e, source_of)]
            spelt = [e for e in pool if set(quoted_in(e.text)) & names_in(said)]
            return spelt or pool, bool(spelt) or "imports" in said
        pool = [each for each in pool if "null-check" in ask.kinds and _NULL.search(each.text)]
    pool = quoted or pool
    if at_lines := [each for each in pool if each.line in lines_in(said)]:
        return at_lines, True
    names = names_in(said)
    if inside := _innermost(pool, names, source_of):
        return inside, True
    if about := [e for e in pool if _code_names(e, source_of) & _spelt_as_code(said)]:
        return about, True
    sources = filter(None, map(source_of, {each.file for each in pool}))
    defined = {unit.name for source in sources for unit in source.units}
    is_elsewhere = bool(
        defined & _spelt_as_code(said)
        or defined & set(re.findall(r"\b(?:in|of|to) (\w+)\b(?![./]\w)", said))
    )
    if not quoted and (is_elsewhere or not ("null-check" in ask.kinds or _COMPLAINT.search(said))):
        return [], False
    return pool, ask.is_plural


def _innermost(pool: list[Diagnostic], names: set[str], source_of: Sources) -> list[Diagnostic]:
    """Those in a definition that is named. "Cart.add" means the method, and not all of Cart."""
    depths = {}
    for error in pool:
        source = source_of(error.file)
        units = source.units if source else []
        depths[error] = sum(e.name in names and e.line <= error.line <= e.last_line for e in units)
    deepest = max(depths.values(), default=0)
    return [each for each in pool if deepest and depths[each] == deepest]


def _spelt_as_code(said: str) -> set[str]:
    """Names that cannot be mistaken for the words around them."""
    plain = names_in(said) & set(re.findall(r"\w+(?=\()|\w*(?:_|[a-z][A-Z])\w*", said))
    return plain | {name for each in quoted_in(said) for name in names_in(each)}


def _code_names(error: Diagnostic, source_of: Sources) -> set[str]:
    source = source_of(error.file)
    return names_in(" ".join(source.lines[error.line - 1 : error.line])) if source else set()


def _is_on_import(error: Diagnostic, source_of: Sources) -> bool:
    source = source_of(error.file)
    return bool(source and (unit := source.unit_at.get(error.line)) and source.is_import(unit))
