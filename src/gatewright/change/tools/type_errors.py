"""Which type errors are old, wherever they now stand, and which are new."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from gatewright.change.reasons import Reason
from gatewright.change.syntax import Edit, Source
from gatewright.change.tools.diagnostics import Diagnostic
from gatewright.change.tools.targets import Targets


def type_reasons(
    old: Sequence[Diagnostic], new: Sequence[Diagnostic], now: Mapping[int, int], meant: Targets
) -> Iterator[Reason]:
    """`now` is what `surviving` gives."""
    for at in set(range(len(new))) - set(now.values()):
        yield Reason("new-type-error", new[at].file, new[at].line, str(new[at]))
    asked = [at for at, each in enumerate(old) if each in meant.errors]
    left = [new[now[at]] for at in asked if at in now]
    if meant.each or len(left) == len(asked):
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
