"""Which of the old type errors a task is about."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from gatewright.change.cheats.paths import is_listed
from gatewright.change.phrases import lines_in, names_in, places_named, quoted_in, spelt_as_code
from gatewright.change.syntax import Source, Unit
from gatewright.change.task import Task
from gatewright.change.tools.diagnostics import Diagnostic

_NULL = re.compile(r"\b(?:None|null|undefined|Optional)\b")
_UNUSED = re.compile(r"never (?:read|used)|not accessed|are unused")
_COMPLAINT = r"errors?|complain\w*|fix|resolve|pass(?:es)?|clean|happy|unhappy|satisfy|compiles?"
# Words of any ask, which a definition may happen to be called.
_COMMON = {"type", "types", "error", "errors", "check", "fix", "code", "file", "function", "line"}

Sources = Callable[[str], Source | None]


class Targets(NamedTuple):
    """Where the ask does not say which is meant, one of them must go, and not `each`."""

    errors: list[Diagnostic]
    each: bool = True


def targets(old: Sequence[Diagnostic], task: Task, source_of: Sources) -> Targets:
    """`source_of` parses a file as it was before the change."""
    ask, said = task.ask, task.ask.wanted
    named = [each for each in old if PurePosixPath(each.file).name in said]
    pool = named or [each for each in old if is_listed(each.file, task.files)]
    quoted = [each for each in pool if each.text.rstrip(".") in ask.text]
    quoted = quoted or [each for each in pool if _is_code_given(each.code, said)]
    if "type-error" not in ask.kinds and not quoted:
        if "imports" in ask.kinds and ask.removals:
            pool = [e for e in pool if _UNUSED.search(e.text) and _is_on_import(e, source_of)]
            spelt = [e for e in pool if set(quoted_in(e.text)) & names_in(said)]
            return Targets(spelt or pool, bool(spelt) or "imports" in said)
        pool = [each for each in pool if "null-check" in ask.kinds and _NULL.search(each.text)]
    pool = quoted or pool
    if at_lines := [each for each in pool if each.line in lines_in(said)]:
        return Targets(at_lines)
    code = spelt_as_code(said)
    sources = list(filter(None, map(source_of, dict.fromkeys(each.file for each in pool))))
    places = _definitions(sources, places_named(said), code) or _definitions(sources, code, code)
    places = places or _definitions(sources, names_in(said) - _COMMON, code)
    inside = [
        e
        for e in pool
        if any(e.file == path and u.line <= e.line <= u.last_line for path, u in places)
    ]
    # A function and a variable narrow each other. A caller may show a function's fault.
    subjects = code | set(re.findall(r"\b(?:of|for|on|the) (\w+)", said)) - _COMMON
    subjects = subjects if inside or not places else {unit.name for _, unit in places}
    if found := [e for e in inside or pool if _names(e, source_of) & subjects] or inside:
        return Targets(found, ask.is_plural or len({each[:2] for each in found}) == 1)
    if not quoted and (places or not ("null-check" in ask.kinds or ask.says(_COMPLAINT))):
        return Targets([])
    return Targets(pool, ask.is_plural)


def _is_code_given(code: str, said: str) -> bool:
    """A code that is also a word, as mypy's `index` is, counts only in its brackets."""
    pattern = rf"\[{code}\]" if code.isalpha() and code.islower() else rf"(?<![\w-]){code}(?![\w-])"
    return bool(code and re.search(pattern, re.sub(r"(?i)\bts ?\(?(?=\d)", "TS", said)))


def _definitions(sources: list[Source], names: set[str], code: set[str]) -> list[tuple[str, Unit]]:
    """With their files. "Cart.add" is the `add` in Cart, and neither another one nor Cart."""
    found = [(e.path, unit) for e in sources for unit in e.units if unit.name in names]
    depths = [sum(each.name in names | code for each in unit.ancestors()) for _, unit in found]
    return [each for each, depth in zip(found, depths, strict=True) if depth == max(depths)]


def _names(error: Diagnostic, source_of: Sources) -> set[str]:
    """On its line, but for the name of a function that begins there."""
    source = source_of(error.file)
    unit = source.unit_at.get(error.line) if source else None
    tokens = (token for each in unit.family() for token in each.tokens) if unit else ()
    return {e.text for e in tokens if e.line == error.line and e.role != "sign"} - {
        unit and unit.name
    }


def _is_on_import(error: Diagnostic, source_of: Sources) -> bool:
    source = source_of(error.file)
    return bool(source and (unit := source.unit_at.get(error.line)) and source.is_import(unit))
