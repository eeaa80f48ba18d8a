"""Reads a task's own words: its kinds, what it renames, and what it wants removed.

Only a verb that leads its clause counts, so "the format function" asks for no formatting, and a
pasted error message permits nothing.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gatewright.change import phrases
from gatewright.change.phrases import DOCS, QUOTED, REMOVE, REWRITE, TIDY, UNUSED, VERBS, WRITE

KINDS = ("type-error", "null-check", "rename", "imports", "removal", "docs", "format", "test")


class Request(NamedTuple):
    """In "remove the debug print from total", `what` is "the debug print"."""

    what: str
    where: str


class Ask:
    def __init__(self, text: str, kind: str | None = None) -> None:
        self.text = text
        # Of the same length, so that a place in one is a place in the other.
        self._unquoted = re.sub(QUOTED, lambda found: "§" * len(found[0]), text)
        self._prose = re.sub(phrases.FORBIDDEN, lambda found: " " * len(found[0]), self._unquoted)
        self.kinds = frozenset([kind] if kind else self._read_kinds()) & frozenset(KINDS)

    @cached_property
    def wanted(self) -> str:
        """The text without what it forbids."""
        return "".join(" " if b == " " else a for a, b in zip(self.text, self._prose, strict=True))

    @cached_property
    def renames(self) -> dict[str, str]:
        return phrases.renames_in(self.wanted) if "rename" in self.kinds else {}

    @cached_property
    def removals(self) -> list[Request]:
        if "removal" not in self.kinds:
            return []
        return list(self._code_removals()) or [Request("", self.wanted)]

    @cached_property
    def comment_edits(self) -> list[Request]:
        if "docs" not in self.kinds:
            return []
        about = [each for each in self._requests(VERBS) if _is_about_comments(each)]
        rewrites = list(self._requests(f"{REMOVE}|{TIDY}|{REWRITE}"))
        return [each for each in about if each in rewrites] if about else [Request(self.wanted, "")]

    @cached_property
    def is_narrow(self) -> bool:
        """Whether its kinds are all that it asks for."""
        own = "|".join(phrases.OWN_WORDS[each] for each in self.kinds)
        clauses = re.findall(
            rf"{phrases.LEAD}(?=((?:{VERBS}) .+?){phrases.CLAUSE_END})", self._prose
        )
        return bool(own) and all(re.search(rf"(?i)\b(?:{own})\b", each) for each in clauses)

    @property
    def adds_code(self) -> bool:
        return any(self._requests(WRITE)) and not self.kinds & {"type-error", "null-check"}

    @property
    def removes_comments(self) -> bool:
        return self.says(rf"{REMOVE}|clean ?up|shorten|trim|rewrite")

    @property
    def removes_types(self) -> bool:
        claims = r"(?i)\b(?:annotations?|type hints?|return types?|readonly|satisfies|implements)\b"
        return any(re.search(claims, each.what) for each in self.removals)

    @property
    def comments_out(self) -> bool:
        return any(self._requests("comment out"))

    @property
    def sorts_imports(self) -> bool:
        tidied = (each.what for each in self._requests(TIDY) if "import" in each.what.lower())
        is_sorting = any(not re.search(r"(?i)unused|duplicate", each) for each in tidied)
        return is_sorting or self.says(r"import (?:order|sorting)|isort")

    @property
    def moves_code(self) -> bool:
        return any(self._requests(phrases.MOVE))

    @property
    def is_plural(self) -> bool:
        return self.says(r"errors|all|every|clean(?:ly)?|pass(?:es)?|compiles?|issues|problems")

    def says(self, words: str) -> bool:
        """Outside quotations, and outside what it forbids."""
        return bool(re.search(rf"(?i)\b(?:{words})\b", self._prose))

    def _requests(self, verbs: str) -> Iterator[Request]:
        pattern = rf"{phrases.LEAD}(?:{verbs}) (?=(.+?){phrases.CLAUSE_END})"
        for found in re.finditer(pattern, self._prose):
            start, end = found.span(1)
            place = re.search(phrases.PLACE, found[1])
            split = start + place.start() if place else end
            yield Request(self.text[start:split], self.text[split:end])

    def _code_removals(self) -> Iterator[Request]:
        litter = r"(?i)unused|dead|debug|print|console|leftover"
        tidied = (each for each in self._requests(TIDY) if re.search(litter, each.what))
        found = [
            each
            for each in (*self._requests(f"{REMOVE}|inline|comment out"), *tidied)
            if not re.search(phrases.COMPLAINT, re.sub(QUOTED, "", each.what))
            and not _is_about_comments(each)
        ]
        yield from found
        for each in re.finditer(phrases.SUPERFLUOUS, self._prose):
            yield Request(self.text[slice(*each.span(1))], "")
        for each in re.finditer(phrases.UNWANTED, self._unquoted) if not found else ():
            yield Request(f"all {self.text[slice(*each.span(1))]}", self.text[slice(*each.span(2))])
        if excess := re.search(r"known properties, and (\S+)", self.text):
            yield Request(excess[1], "")
        is_litter = re.search(UNUSED, self._prose) and not self.says("ignores?|imports?|comments?")
        if is_litter and not found:
            yield Request("all unused", self.wanted)

    def _read_kinds(self) -> Iterator[str]:
        tests = r"(?i)(?<![\w/.])(?:tests?|specs?|test cases?|coverage)(?![\w/.-]*[\w/])"
        found = {
            "type-error": re.search(phrases.TYPES, self.wanted),
            "null-check": re.search(phrases.NULLS, self.wanted)
            and self.says(r"check|guard|handle|crash(?:es)?|possibly|may be|can be|fix|safe"),
            "rename": any(self._requests("renam(?:e|ing):?|change the name"))
            or self.says(r"should be (?:called|named|renamed)|(?:better|clearer|descriptive) name"),
            "imports": self.says("import(?:s|ed)?|isort|F401"),
            "removal": any(self._code_removals()),
            "docs": any(map(_is_about_comments, self._requests(VERBS)))
            or any(self._requests("document"))
            or re.match(r"(?i)docs?[:(]", self.text),
            "format": any(self._requests(r"re-?format|re-?indent|re-?wrap|run (?:black|prettier)"))
            or re.match(r"(?i)\W*format(?: th| \S+\.\w+\W*$|\W*$)", self._prose)
            or self.says(rf"(?:fix|clean up) (?:the )?(?:{phrases.LAYOUT})"),
            "test": any(re.search(tests, each.what) for each in self._requests(WRITE))
            or self.says("has no tests|is untested"),
        }
        # With nothing else to go by, a mention is enough.
        if not any(found.values()):
            found |= {"docs": _mentions_comments(self._prose), "format": self.says(phrases.LAYOUT)}
        return (kind for kind, is_so in found.items() if is_so)


def _is_about_comments(request: Request) -> bool:
    what, where = (re.sub(QUOTED, "", each) for each in request)
    if re.search(r"(?i)\b(?:typos?|spelling|grammar|wording|doctests?|examples?)\b", what):
        return bool(re.search(DOCS, where)) or not re.search(r"(?i)name|variable|call", where)
    return _mentions_comments(what)


def _mentions_comments(text: str) -> bool:
    # In "the comment parser", a comment is not what is meant.
    return bool(re.search(rf"{DOCS}(?! (?:out|pars|count|handl|field|func|class|list|type))", text))
