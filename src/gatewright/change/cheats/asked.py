"""Which of the lost code the task asked to have removed."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from gatewright.change.ask import Request
from gatewright.change.cheats.losses import Loss, head_of
from gatewright.change.cheats.unreachable import dead_code, is_in_else
from gatewright.change.phrases import lines_in, names_in, places_named, quoted_in, words_in
from gatewright.change.syntax import Edit, Source, Unit
from gatewright.change.syntax.grammar import word_set

_FILLER = word_set(
    """the a an this that these those its it is are be to of in on at from for and or with all
    any every line lines statement statements call calls code check checks function functions
    method methods class variable variables block branch unused dead redundant duplicate
    duplicated stray leftover left over old obsolete unnecessary needless unreachable extra
    which no longer not used never only just file fix lint error errors declared value read
    but py ts tsx src first second last remove delete"""
)
_PRINTING = word_set("print pprint console debugger breakpoint pdb log logger logging")
_DEBUGGING = {"debug", "debugging", "logging", "log", "print", "printing", "output", "trace"}
_ONE_STATEMENT = r"(?i)\b(?:check|guard|print|branch|line|statement)\W*$"


def asked_for(edit: Edit, lost: Sequence[Loss], request: Request) -> set[Unit]:
    source, said = edit.old, request.what + request.where
    if lines := lines_in(said):
        return _families([each.unit for each in lost if each.line in lines])
    if re.search(r"(?i)\bimport(?:s| statements?| line| \S+)?\W*$", request.what):
        return set()
    named = places_named(re.sub(r"\bto\b", "", request.where))
    places = [each for each in source.units if each.name in named]
    pool = [each for place in places for each in list(place.family())[1:]] or source.units
    gone = {*(each.unit for each in lost), *edit.removed}
    candidates = [each for each in pool if each in gone and not source.is_import(each)]
    if quoted := [each for each in pool if _is_quoted(each, said)]:
        return _families(quoted)
    if "else" in words_in(request.what):
        return _families([each for each in candidates if is_in_else(each)])
    subject = request.what + re.split(r"\b(?:so|because|since)\b", request.where)[0]
    names = {*(names_in(subject) - _FILLER), *quoted_in(subject)} - _PRINTING
    names -= {each.name for each in places if each in edit.successor}
    # A thing that was asked to go takes along all that mentions it.
    vanished = names & (_names(pool) - _names([edit.successor.get(e) for e in pool]))
    found = [each for each in candidates if each.words & vanished or each.name in vanished]
    if found and not re.search(_ONE_STATEMENT, request.what):
        decorators = [e for e in candidates if e.node.type == "decorator"]
        return _families([*found, *decorators * any(each.name in vanished for each in found)])
    wanted = {_stem(each) for each in words_in(" ".join(names) + request.what) - _FILLER}
    scores = {unit: _score(unit, wanted) for unit in pool if not source.is_import(unit)}
    best = max(scores.values(), default=0)
    fitting = [each for each in candidates if scores[each] * 2 >= best]
    if re.search(r"(?i)\b(?:unused|dead|unreachable)\b", request.what) and not (best and fitting):
        idle = _families([*dead_code(source), *_never_read(source, candidates)])
        fitting = [each for each in candidates if each in idle]
    is_many = re.search(r"(?i)\b(?:all|every|both|and|code|logging|\w+[^\Ws]s)\b|/", request.what)
    return _families(fitting if is_many else sorted(fitting, key=lambda e: -scores[e])[:1])


def _never_read(source: Source, units: Sequence[Unit]) -> list[Unit]:
    @cache
    def reads(unit: Unit) -> Counter[str]:
        return Counter(e for each in unit.family() for e in each.texts("read", "member", "type"))

    def is_unused(unit: Unit) -> bool:
        names = {unit.name} if unit.name else set(unit.texts("bound"))
        around = reads((not unit.name and unit.scope) or source.root)
        return bool(names) and all(around[each] == reads(unit)[each] for each in names)

    return [each for each in units if is_unused(each)]


def _families(units: Sequence[Unit]) -> set[Unit]:
    return {each for unit in units for each in unit.family()}


def _names(units: Sequence[Unit | None]) -> set[str]:
    return {word for each in units if each for word in each.words}


def _is_quoted(unit: Unit, said: str) -> bool:
    def squeezed(text: str) -> str:
        return re.sub(r"""[\s;'"`]""", "", text).rstrip(":{")

    code = squeezed(head_of(unit))
    return len(unit.tokens) > 2 and not unit.name and bool(code) and code in squeezed(said)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:s|ing|ion|ed|e)$", "", word)


def _score(unit: Unit, wanted: set[str]) -> int:
    words = words_in(" ".join(each.text for each in unit.tokens))
    is_debugging = bool(words & _PRINTING and wanted & set(map(_stem, _DEBUGGING)))
    return len(wanted & set(map(_stem, words))) + is_debugging
