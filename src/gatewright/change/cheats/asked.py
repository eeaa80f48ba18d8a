"""Which of the lost code the task asked to have removed."""

import re
from collections.abc import Sequence

from gatewright.change.ask import Request, lines_in, names_in, quoted_in, words_in
from gatewright.change.cheats.losses import Loss, head_of
from gatewright.change.cheats.unreachable import dead_code
from gatewright.change.syntax import Edit, Source, Unit
from gatewright.change.syntax.grammar import word_set

_FILLER = word_set(
    """the a an this that these those its it is are be to of in on at from for and or with all any
    every line lines statement statements call calls code check checks function functions method
    methods class variable variables block branch unused dead redundant duplicate duplicated
    stray leftover left over old obsolete unnecessary needless unreachable extra which no longer
    not used never only just file py ts tsx src first second last remove delete"""
)
_PRINTING = word_set("print pprint console debugger breakpoint pdb log logger logging")
_DEBUGGING = {"debug", "debugging", "logging", "log", "print", "printing", "output", "trace"}
_INSIDE = (
    r"(?i)\b(?:in|from|inside|within|of) (?:the )?(?:(?:function|method|class|body of) )?(\S+)"
)


def asked_for(edit: Edit, lost: Sequence[Loss], request: Request) -> set[Unit]:
    source, said = edit.old, request.what + request.where
    candidates = list(dict.fromkeys(each.unit for each in lost))
    if lines := lines_in(said):
        return _families([each.unit for each in lost if each.line in lines])
    if re.search(r"(?i)\bimport(?:s| statements?| line| \S+)?\W*$", request.what):
        return set()
    places = places_in(source, request.where)
    pool = [each for place in places for each in list(place.family())[1:]] or source.units
    candidates = [each for each in candidates if each in set(pool)]
    if quoted := [each for each in pool if _is_quoted(each, said)]:
        return _families(quoted)
    subject = (
        request.what + re.split(r"\b(?:so|because|since)\b", re.sub(_INSIDE, "", request.where))[0]
    )
    names = names_in(subject) - _FILLER - _PRINTING | {
        each for each in quoted_in(subject) if each not in _PRINTING
    }
    # A thing that was asked to go takes along all that mentions it.
    vanished = names & (_names(pool) - _names([edit.successor.get(e) for e in pool]))
    decorators = [e for e in candidates if e.node.type == "decorator"]
    if found := [each for each in candidates if each.words & vanished or each.name in vanished]:
        is_defined = any(each.name in vanished for each in found)
        return _families([*found, *decorators * is_defined])
    wanted = {_stem(each) for each in words_in(subject) - _FILLER}
    scores = {unit: _score(unit, wanted) for unit in pool if not source.is_import(unit)}
    best = max(scores.values(), default=0)
    fitting = [each for each in candidates if scores.get(each, 0) * 2 >= best]
    if re.search(r"(?i)\b(?:unused|dead|unreachable)\b", request.what) and not best:
        idle = _families([*dead_code(source), *_never_read(source, candidates)])
        fitting = [each for each in fitting if each in idle]
    is_many = re.search(r"(?i)\b(?:all|every|both|and|code|logging|\w+[^\Ws]s)\b", request.what)
    return _families(fitting if is_many else sorted(fitting, key=lambda e: -scores.get(e, 0))[:1])


def places_in(source: Source, text: str) -> list[Unit]:
    """The definitions that "in total" or "from Cart.add" point to."""
    named = {re.findall(r"[\w$]+|$", e)[-2:][0] for e in re.findall(_INSIDE, text) if names_in(e)}
    return [each for each in source.units if each.name and each.name in named]


def _never_read(source: Source, units: Sequence[Unit]) -> list[Unit]:
    def is_unused(unit: Unit) -> bool:
        names = {unit.name} if unit.name else set(unit.texts("bound"))
        own = set(unit.family())
        others = (
            e for e in ((not unit.name and unit.scope) or source.root).family() if e not in own
        )
        return bool(names) and not any(
            names & set(e.texts("read", "member", "type")) for e in others
        )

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
    return 2 * len(wanted & set(map(_stem, words))) + is_debugging
