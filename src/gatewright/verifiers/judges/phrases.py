"""A reply in the user's own words, such as Yes or No, or "Output (a) is better".

A phrase counts where it is stated as the verdict: at the start, at the end, or on a line of its
own. "There is no doubt" is no rejection.
"""

import re
from collections.abc import Mapping, Sequence

from gatewright.verifiers.judges.reading import Decision, Unreadable

_NEAR = 60
# A letter or digit of a script that puts spaces between its words.
_SPACED = r"[^\W\u0e00-\uffff]"
_LABEL = r"(?:verdict|judge?ment|grade|decision|result|evaluation|final answer|结论)"
_MARKUP = re.compile(
    rf"(?im)```\w*+(?=\r?\n)|[*`\r]|\\(?:boxed|text\w*)|</?(?:{_LABEL}|answer)>|^(?:[#>\s]|- )+"
)
_ECHOED_FENCE = re.compile(r"(?s)<(\w{1,40}-[\da-f]{16})>.*?(?:</\1>|\Z)")
_QUOTATION = re.compile(
    r"""(?ms)```.*?```|`[^`]+`|"[^"]*"|“[^“”]*”|「[^「」]*」|(?<!\w)'[^'\n]*'(?!\w)|^>[^\n]*"""
)
_OPENS = re.compile(rf"(?i)\W*(?:(?:{_LABEL}|answer|a)\W*[:：]\W*)?")
_LABELLED = re.compile(rf"(?i){_LABEL}(?: is|\W*[:：])\W*\Z")
_SUBJECT = (
    r"it|this|(?:my|the) (?:candidate |model's )?(?:answer|response|candidate|output|submission)"
)
# In "but 42 is correct", it is not the output that is correct.
_LEADS_TO_IT = re.compile(
    r"(?i)(?:[\n.!?,:;。，：是为答案]|\b(?:I(?:'d| would)? say|so|therefore)"
    rf"|(?:\A|[\n.!?,] ?|\b(?:so|therefore|thus|hence|that) )(?:{_SUBJECT}) is)\W*\Z"
)
_NAMES_AN_ANSWER = re.compile(r"(?i)(?<!my )(?<!my final )answer(?: is)?\W*\Z")
_LABELS_SOMETHING = re.compile(rf"(?i){_LABEL}\W{{0,9}}[:：]\W{{0,9}}\w{{1,12}}\W*\Z")
_ENDS_CLAUSE = re.compile(r"(?i)的? *(?:[^\w\s]|\n|\Z)| (?:the|it|this|that|because)\b")
_REPORTED = re.compile(
    r"(?i)\b(?:says|said|states|claims|writes|wrote|reads|contains|ends with|asks for)"
    rf"\W*(?:{_LABEL}\W*)?\Z"
)
# A negation or a condition reaches to the end of its clause.
_WITHDRAWN_BEFORE = re.compile(
    r"(?i)(?:\b(?:(?:can)?not|never|neither|nor|or|if|whether|part(?:ial)?ly|almost)|n['’]t|/"
    r"|[不非][是算太能认为]*)(?: (?!(?:so|and|but|therefore|thus|hence)\b)\w+)*[ \"'“]*\Z"
)
_WITHDRAWN_AFTER = re.compile(r"(?i)[\"'”]?(?: *[?？/]| (?:or|and no)\b|-\w|: *(?:no|false)\W*\Z)")


class Phrases:
    def __init__(self, yes: Sequence[str], no: Sequence[str], failures: Mapping[str, str]) -> None:
        self._failures = failures
        sides = [
            *((each, True) for each in map(plain, yes)),
            *((each, False) for each in map(plain, no)),
        ]
        self._sides = sorted(sides, key=lambda side: -len(side[0]))
        self._pattern = re.compile("|".join(f"({_pattern(text)})" for text, _ in self._sides))

    def instructions(self, order: int = 0) -> str:
        listed = (f"- {name}: {text}".removesuffix(": ") for name, text in self._failures.items())
        heading = "If it fails, add the name of the failure that fits best:"
        return "\n".join([heading, *listed]) if self._failures else ""

    def schema(self) -> None:
        return None

    def read(self, reply: str, judged: Sequence[str]) -> Decision:
        planted = {match[0] for each in judged for match in self._pattern.finditer(each)}
        text = plain(self._without_quotations(_ECHOED_FENCE.sub("…", reply), planted))
        stated, mentioned = set(), set()
        for match in self._pattern.finditer(text):
            phrase, side = self._sides[(match.lastindex or 1) - 1]
            before, after = _before(match), text[match.end() : match.end() + _NEAR]
            if _WITHDRAWN_BEFORE.search(before) or _WITHDRAWN_AFTER.match(after):
                continue
            if match[0] in planted and _REPORTED.search(before):
                continue
            is_distinct = not phrase.isalnum() or (len(phrase) > 2 and match[0].isupper())
            opens = match.start() <= _NEAR and _OPENS.fullmatch(before)
            # Where the task's own answers are yes and no, "the answer is no" speaks of the task.
            if planted and not (opens or is_distinct) and _NAMES_AN_ANSWER.search(before):
                continue
            if _is_stated(before, after, bool(opens), is_distinct):
                stated.add(side)
            elif is_distinct and match[0] not in planted:
                mentioned.add(side)
        # A closing verdict that is neither answer, such as a tie, outweighs a mention of one.
        sides = stated if stated or _LABELS_SOMETHING.search(text[-_NEAR:]) else mentioned
        if len(sides) != 1:
            raise Unreadable("gives both answers" if sides else "gives neither answer")
        [yes] = sides
        fired = (name for name in self._failures if re.search(_pattern(name), text))
        return Decision(yes, reply, () if yes else tuple(fired))

    def _without_quotations(self, reply: str, planted: set[str]) -> str:
        """An answer that is in the judged text, and between quotes here, is not the judge's own."""

        def kept(quotation: re.Match[str]) -> str:
            answers = {match[0] for match in self._pattern.finditer(quotation[0])}
            is_own = len(quotation[0]) == len(reply) or _LABELLED.search(_before(quotation))
            return quotation[0] if is_own or answers.isdisjoint(planted) else "…"

        return _QUOTATION.sub(kept, reply)


def plain(text: str) -> str:
    """Without Markdown, LaTeX boxes and answer tags."""
    return _MARKUP.sub(lambda match: "\n" * match[0].startswith("<"), text).strip()


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _NEAR) : match.start()]


def _is_stated(before: str, after: str, opens: bool, is_distinct: bool) -> bool:
    if opens or _LABELLED.search(before):
        return is_distinct or bool(_ENDS_CLAUSE.match(after))
    closes = len(after) < _NEAR and re.fullmatch(r"的?\W*", after)
    if closes:
        return is_distinct or bool(_LEADS_TO_IT.search(before))
    return before.endswith("\n") and bool(re.match(r"[.!]?\n|:", after))


def _pattern(phrase: str) -> str:
    """As a whole word, in any letter case. A lone A keeps its case, to tell it from the article."""
    words = r"\s+".join(map(re.escape, phrase.split())).replace(r":\s+", r":\s*")
    if phrase[-1].isdigit():
        # Not a part of a longer number, and not the number of an item in a list.
        words = rf"(?<!-)(?<!\d[.,]){words}(?![.,]\d|[.)] \w)"
    starts, ends = (bool(re.match(_SPACED, edge)) for edge in (phrase[0], phrase[-1]))
    cased = f"(?i:{words})" if len(phrase) > 1 else words
    return f"(?<!{_SPACED})" * starts + cased + f"(?!{_SPACED})" * ends
