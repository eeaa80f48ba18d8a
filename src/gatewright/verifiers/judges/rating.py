"""A reply that rates the output on a scale: "Rating: 8", "[[8]]", "8/10" or a bare number."""

import re
from collections.abc import Sequence

from gatewright.core.verdict import status_at
from gatewright.verifiers.judges.phrases import plain
from gatewright.verifiers.judges.reading import Decision, Unreadable

_NUMBER = r"-?[0-9]{1,6}+(?>\.[0-9]{1,6}+)?+"
_RATED = re.compile(
    r"(?i)(?P<mark>\[\[|\[RESULT\]|(?:rating|score|grade|评分)(?:[\"']? ?[:=：]| is| of)"
    r"|\A|^(?=.{1,14}\Z))"
    rf"[\s\"'\[]{{0,9}}(?P<score>{_NUMBER})(?: ?(?:/|out of) ?(?P<top>{_NUMBER}))?"
    r"(?![\w%]|,\d| ?(?:-|–|to|or|and) ?\d)",
    re.MULTILINE,
)


class Rating:
    def __init__(self, lowest: float, highest: float, pass_at: float) -> None:
        self._lowest, self._highest, self._pass_at = lowest, highest, pass_at

    def instructions(self, order: int = 0) -> str:
        scale = f"{self._lowest:g} (worst) to {self._highest:g} (best)"
        return f'End your reply with "Rating: N", where N is from {scale}.'

    def schema(self) -> None:
        return None

    def read(self, reply: str, judged: Sequence[str]) -> Decision:
        text, shown = plain(reply), plain("\n".join(judged))
        scores = set()
        for match in _RATED.finditer(text):
            rest = text[match.end() : match.end() + 3]
            # Without a label, only a number that stands alone: "1. The output" opens a list.
            if not match["mark"] and not match["top"] and not re.match(r"\.?(\n|\Z)", rest):
                continue
            is_whole = match.start() == 0 and not re.search(r"\w", text[match.end() :][:50])
            if match["mark"] and match[0] in shown and not is_whole:
                continue  # the judged text rates itself, and the judge may be quoting it
            if match["top"] and float(match["top"]) != self._highest:
                raise Unreadable("rates on another scale")
            scores.add(float(match["score"]))
        if len(scores) != 1:
            raise Unreadable("gives several ratings" if scores else "gives no rating")
        [score] = scores
        if not self._lowest <= score <= self._highest:
            raise Unreadable("rates outside the scale")
        return Decision(status_at(score, self._pass_at) == "accept", reply, score=score)
