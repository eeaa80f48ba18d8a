"""The marks that a script has within a sentence and at its end."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_ANY_SCRIPT = " .,!?;:…"
_WORDS_WEIGHED = 200


class Punctuation(NamedTuple):
    """A mask writes `comma` and `ends`. A check lets `others` pass too."""

    comma: str = ","
    ends: str = ".!?"
    others: str = "¿¡"

    @property
    def marks(self) -> str:
        return self.comma + self.ends + self.others + _ANY_SCRIPT


_JAPANESE = Punctuation("、", "。！？", "，")
_WITH_DANDA = Punctuation(",", "।!?", "॥")
# These end a sentence with a space.
_UNMARKED = Punctuation(" ", "", "")
# By the first word of a letter's Unicode name.
_BY_SCRIPT = {
    "ARABIC": Punctuation("،", ".!؟", "؛۔"),
    "ARMENIAN": Punctuation(",", "։", "՞՜՝"),
    "BENGALI": _WITH_DANDA,
    "CJK": Punctuation("，", "。！？", "、；："),
    "DEVANAGARI": _WITH_DANDA,
    "ETHIOPIC": Punctuation("፣", "።?!", "፤"),
    "GREEK": Punctuation(",", ".!;", "·"),
    "HIRAGANA": _JAPANESE,
    "KATAKANA": _JAPANESE,
    "KHMER": Punctuation(" ", "។?!", ""),
    "LAO": _UNMARKED,
    "MYANMAR": Punctuation("၊", "။", ""),
    "THAI": _UNMARKED,
}


def punctuation_for(words: Sequence[str]) -> Punctuation:
    sample = words[:: len(words) // _WORDS_WEIGHED + 1]
    scripts = Counter(unicodedata.name(word[-1], "?").split()[0] for word in sample)
    [(script, _)] = scripts.most_common(1)
    if script == "CJK" and scripts.keys() & {"HIRAGANA", "KATAKANA"}:
        return _JAPANESE
    # Letters that Urdu has and Arabic lacks.
    if script == "ARABIC" and not set("ےںہ").isdisjoint("".join(sample)):
        return Punctuation("،", "۔!؟", "؛")
    return _BY_SCRIPT.get(script, Punctuation())
