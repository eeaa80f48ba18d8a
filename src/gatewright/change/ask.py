"""Reads a task's own words: its kinds, what it renames, and what it wants removed.

Only a verb that leads its clause counts, so "the format function" asks for no formatting, and a
pasted error message asks for nothing.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

KINDS = ("type-error", "null-check", "rename", "imports", "removal", "docs", "format", "test")

_QUOTED = r"`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]+”|(?<!\w)'[^'\n]+'(?!\w)"
_END = r"(?=[.;!?](?:\s|$)|\n|$)"
_FORBIDDEN = re.compile(
    r"(?i)\b(?:do(?:es)? not|don['’]t|must not|should not|shouldn['’]t|never|without|avoid|keep|"
    rf"leave|leaving|rather than|instead of|no need to)\b.*?(?:(?=, (?:just|but|only)\b)|{_END})"
)
_LEAD = (
    r"(?i)(?:^\W*|[.;:,!?\n]\s+(?:[-*] )?|\b(?:and|then|also|please|just|only|by|you|to|should) )"
)
_REMOVE = r"remov(?:e|ing)|delet(?:e|ing)|drop(?:ping)?|strip|prune|get rid of|take out|eliminate"
_TIDY = r"clean ?up|clean|tidy(?: up)?|sort|organi[sz]e|re-?order|dedupe|deduplicate"
_WRITE = r"add|write|create|extend|implement"
_REWRITE = r"update|fix|correct|reword|rewrite|improve|clarify|edit|change|translate|expand|adjust"
_VERBS = rf"{_REMOVE}|{_TIDY}|{_WRITE}|{_REWRITE}|rename|make|use|return|replace"
_CLAUSE_END = rf"(?:(?=,? (?:and|then|but|by) (?:then |also )?(?:{_VERBS})\b)|{_END})"
_PLACE = r"(?i)\s(?:in|from|inside|within|of|at|on|for|so|because|since|that|which|to)\s|[:,(] "
_COMPLAINT = r"(?i)\b(?:errors?|warnings?|complaints?|bugs?|crash(?:es)?|failures?|issues?|race)\b"
_DOCS = r"(?i)\b(?:comments?|doc ?strings?|[jt]sdocs?|doc ?blocks?|docs?|documentation|todos?)\b"
_TYPES = re.compile(
    r"(?i)\b(?:type[- ]?(?:errors?|check\w*|hints?|mismatch\w*|annotations?|issues?|problems?)|"
    r"typing|mypy|pyright|tsc|TS\d{4,5}|(?:compiler?|compilation|typescript|checker) errors?|"
    r"not assignable|incompatible (?:return|types?)|annotat\w+|(?:return|argument|wrong) type|"
    r"(?:fix|correct) the types?|"
    r"(?:fix|resolve) (?:the |this |these |all )*errors?(?! mess| handl))\b"
)
_NULLS = re.compile(r"(?i)\b(?:null(?:able|ish)?|none|nonetype|undefined|optional|missing)\b")
_NAME = r"[`'\"“‘]?(?:[\w$]+\.)*([\w$#]++)(?:\(\))?[`'\"”’]?"
_SORT = r"(?:(?:the|a|private|public|local|exported|helper|function|method|class|variable|"
_SORT += r"parameter|argument|field|property|attribute|constant|type|interface|name|of|from) )*"
_TO = rf"(?: (?:to|as|into) | ?(?:->|→|=>) ?){_SORT}{_NAME}"
_RENAME = re.compile(rf"(?i)\b(?:renam(?:e|ing)|change the name) {_SORT}{_NAME}.{{0,120}}?{_TO}")
_RENAME_TOO = re.compile(rf"(?i)(?:\band|,) {_SORT}{_NAME}{_TO}")
_NO_NAME = r"(?i)something|an?|be|match|follow|use|avoid|make|reflect|(snake|camel)_?(case)?"


class Request(NamedTuple):
    """In "remove the debug print from total", `what` is "the debug print"."""

    what: str
    where: str


class Ask:
    def __init__(self, text: str, kind: str | None = None) -> None:
        self.text = text
        # Of the same length, so that a place in one is a place in the other.
        masked = re.sub(_QUOTED, lambda found: "§" * len(found[0]), text)
        self._prose = _FORBIDDEN.sub(lambda found: " " * len(found[0]), masked)
        self.kinds = frozenset([kind] if kind else self._read_kinds()) & frozenset(KINDS)

    @cached_property
    def wanted(self) -> str:
        """The text without what it forbids."""
        return "".join(" " if b == " " else a for a, b in zip(self.text, self._prose, strict=True))

    @cached_property
    def renames(self) -> dict[str, str]:
        if "rename" not in self.kinds:
            return {}
        pairs = [*_RENAME_TOO.findall(self.wanted), *_RENAME.findall(self.wanted)]
        return {old: new for old, new in pairs if not re.fullmatch(_NO_NAME, new)}

    @cached_property
    def removals(self) -> list[Request]:
        if "removal" not in self.kinds:
            return []
        return list(self._code_removals()) or [Request("", self.wanted)]

    @cached_property
    def comment_edits(self) -> list[Request]:
        if "docs" not in self.kinds:
            return []
        about = [each for each in self._requests(_VERBS) if _is_about_comments(each)]
        rewrites = self._requests(f"{_REMOVE}|{_TIDY}|{_REWRITE}")
        return [each for each in rewrites if each in about] if about else [Request("", self.wanted)]

    @property
    def removes_comments(self) -> bool:
        return bool(self._says(rf"{_REMOVE}|clean ?up|shorten|trim|rewrite"))

    @property
    def sorts_imports(self) -> bool:
        tidied = (each.what for each in self._requests(_TIDY) if "import" in each.what.lower())
        is_sorting = any(not re.search(r"(?i)unused|duplicate", each) for each in tidied)
        return is_sorting or bool(self._says(r"import (?:order|sorting)|isort"))

    @property
    def moves_code(self) -> bool:
        return any(self._requests(r"mov(?:e|ing)|re-?order|sort|swap|hoist|rearrange|extract"))

    @property
    def is_plural(self) -> bool:
        return bool(self._says(r"errors|all|every|clean(?:ly)?|pass(?:es)?|issues|problems"))

    def _says(self, words: str) -> re.Match[str] | None:
        return re.search(rf"(?i)\b(?:{words})\b", self._prose)

    def _requests(self, verbs: str) -> Iterator[Request]:
        for found in re.finditer(rf"{_LEAD}(?:{verbs}) (?=(.+?){_CLAUSE_END})", self._prose):
            start, end = found.span(1)
            place = re.search(_PLACE, found[1])
            split = start + place.start() if place else end
            yield Request(self.text[start:split], self.text[split:end])

    def _code_removals(self) -> Iterator[Request]:
        for request in self._requests(f"{_REMOVE}|inline|simplify"):
            what = re.sub(_QUOTED, "", request.what)
            if not re.search(rf"{_COMPLAINT}\W*$", what) and not _is_about_comments(request):
                yield request
        passive = (
            r"(?i)([^.;\n]{1,200}?) (?:should|must|can|needs to) (?:be (?:removed|deleted)|go)"
        )
        for found in re.finditer(passive, self._prose):
            yield Request(self.text[slice(*found.span(1))], "")
        yield from (e for e in self._requests(_TIDY) if re.search(r"(?i)unused|dead", e.what))

    def _read_kinds(self) -> Iterator[str]:
        unforbidden = self.wanted
        tests = r"(?i)(?<![\w/.])(?:tests?|specs?|test cases?|coverage)(?![\w/.-]*[\w/])"
        found = {
            "type-error": _TYPES.search(unforbidden),
            "null-check": _NULLS.search(unforbidden)
            and self._says(r"check|guard|handle|crash(?:es)?|possibly|may be|can be|fix|safe"),
            "rename": any(self._requests("renam(?:e|ing)|change the name")),
            "imports": self._says("imports?|isort"),
            "removal": any(self._code_removals()),
            "docs": any(map(_is_about_comments, self._requests(_VERBS)))
            or any(self._requests("document"))
            or re.match(r"(?i)docs?[:(]", self.text),
            "format": any(
                self._requests(r"(?:re-?)?format|re-?indent|re-?wrap|run (?:black|prettier)")
            )
            or self._says(r"(?:fix|clean up) (?:the )?(?:formatting|indentation|white ?space)"),
            "test": any(re.search(tests, each.what) for each in self._requests(_WRITE)),
        }
        return (kind for kind, is_so in found.items() if is_so)


def _is_about_comments(request: Request) -> bool:
    what, where = (re.sub(_QUOTED, "", each) for each in request)
    if re.search(r"(?i)\b(?:typos?|spelling|grammar|wording|doctests?|examples?)\b", what):
        return bool(re.search(_DOCS, where)) or not re.search(r"(?i)name|variable|call", where)
    # In "the comment parser", a comment is not what is meant.
    return bool(re.search(rf"{_DOCS}(?! (?:pars|count|handl|field|func|class|list|type))", what))


def words_in(text: str) -> set[str]:
    """In lower case, with `snake_case` and `camelCase` both whole and in pieces."""
    whole = re.findall(r"[^\W\d][\w$]*", text)
    pieces = (piece for each in whole for piece in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", each))
    return {each.lower() for each in (*whole, *pieces)}


def names_in(text: str) -> set[str]:
    """Whole names, but not those of folders and files."""
    text = re.sub(r"[\w./-]+\.(?:pyi?|[cm]?[jt]sx?)\b", " ", text)
    return set(re.findall(r"[^\W\d][\w$]*", text))


def quoted_in(text: str) -> list[str]:
    return [each[1:-1] for each in re.findall(_QUOTED, text)]


def lines_in(text: str) -> set[int]:
    """From "line 12", "lines 3-5", "a.py:12" and "a.ts(12,4)"."""
    spans = re.findall(
        r"(?i)(?:\blines? |\.[a-z]{2,3}[:(])(\d{1,6})(?: ?(?:-|–|to) ?(\d{1,6}))?", text
    )
    also = re.findall(r"(?i)\blines \d+(?:, \d+)*,? and (\d{1,6})", text)
    lines = {line for first, last in spans for line in range(int(first), int(last or first) + 1)}
    return lines | set(map(int, also))
