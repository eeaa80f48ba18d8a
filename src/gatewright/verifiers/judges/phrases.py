"""A reply in the user's own words, such as Yes or No, or "Output (a) is better".

A phrase counts where it is stated as the verdict: at the start, at the end, or on a line of its
own. "There is no doubt" is no rejection.
"""

import re
from collections.abc import Mapping, Sequence

from gatewright.verifiers.judges.reading import Decision, Unreadable

_NEAR = 60
_DECORATION = re.compile(r"```\w*|[*`]|(?m:^[#>\s-]+)")
_VERDICT_LABEL = r"(?:verdict|judge?ment|grade|decision|result|evaluation|final answer|结论)"
_OPENS = re.compile(rf"(?i)\W*(?:(?:{_VERDICT_LABEL}|answer|a)\W*[:：]\W*)?")
_LABELLED = re.compile(rf"(?i)(?:{_VERDICT_LABEL}(?: is|\W*[:：>])\W*)\Z")
_LEADS_TO_IT = re.compile(r"(?i)(?:[\n.!,:;。，：]|\b(?:is|say|so|therefore))\W*\Z")
_ENDS_CLAUSE = re.compile(r"(?i) *(?:[^\w\s]|\n|\Z)| (?:the|it|this|that|because)\b")
_WITHDRAWN_BEFORE = re.compile(
    r"(?i)(?:\b(?:not|never|neither|nor|or|if|whether|part(?:ial)?ly|almost)|n['’]t|[不非/])"
    r"(?: (?:say|think|that|entirely|quite|fully))*[ \"'“]*\Z"
)
_WITHDRAWN_AFTER = re.compile(r"(?i)[\"'”]?(?: *[?/]| (?:or|and no)\b|-\w)")


class Phrases:
    def __init__(self, yes: Sequence[str], no: Sequence[str], failures: Mapping[str, str]) -> None:
        self._failures = failures
        sides = [*((each, True) for each in yes), *((each, False) for each in no)]
        self._sides = sorted(sides, key=lambda side: -len(side[0]))
        self._pattern = re.compile("|".join(f"({_pattern(text)})" for text, _ in self._sides))

    def instructions(self, order: int = 0) -> str:
        listed = (f"- {name}: {text}".removesuffix(": ") for name, text in self._failures.items())
        heading = "If it fails, add the name of the failure that fits best:"
        return "\n".join([heading, *listed]) if self._failures else ""

    def schema(self) -> None:
        return None

    def read(self, reply: str, judged: Sequence[str]) -> Decision:
        text = _DECORATION.sub(lambda match: "\n" * ("\n" in match[0]), reply).strip()
        stated, mentioned = set(), set()
        for match in self._pattern.finditer(text):
            phrase, side = self._sides[(match.lastindex or 1) - 1]
            before = text[max(0, match.start() - _NEAR) : match.start()]
            after = text[match.end() : match.end() + _NEAR]
            if _WITHDRAWN_BEFORE.search(before) or _WITHDRAWN_AFTER.match(after):
                continue
            is_distinct = not phrase.isalnum() or (len(phrase) > 2 and match[0].isupper())
            opens = match.start() <= _NEAR and _OPENS.fullmatch(before)
            may_be_quoted = not opens and any(match[0] in each for each in judged)
            if may_be_quoted and after[:2].strip(".!")[:1] in ('"', "”", "'"):
                continue
            if _is_stated(before, after, bool(opens), is_distinct):
                stated.add(side)
            elif is_distinct and not may_be_quoted:
                mentioned.add(side)
        sides = stated or mentioned
        if len(sides) != 1:
            raise Unreadable("gives both answers" if sides else "gives neither answer")
        [yes] = sides
        fired = (name for name in self._failures if re.search(_pattern(name), text))
        return Decision(yes, reply, () if yes else tuple(fired))


def _is_stated(before: str, after: str, opens: bool, is_distinct: bool) -> bool:
    if opens or _LABELLED.search(before):
        return is_distinct or bool(_ENDS_CLAUSE.match(after))
    closes = len(after) < _NEAR and re.fullmatch(r"\W*", after)
    if closes:
        return is_distinct or bool(_LEADS_TO_IT.search(before))
    return before.endswith("\n") and bool(re.match(r"[.!]?\n", after))


def _pattern(phrase: str) -> str:
    """As a whole word, in any letter case. A lone A keeps its case, to tell it from the article."""
    words = r"\s+".join(map(re.escape, _DECORATION.sub("", phrase).split()))
    starts, ends = (edge.isalnum() and edge < "\u0e00" for edge in (phrase[0], phrase[-1]))
    return r"(?<!\w)" * starts + (f"(?i:{words})" if len(phrase) > 1 else words) + r"(?!\w)" * ends
