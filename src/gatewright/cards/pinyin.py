"""Pinyin with tone marks or tone numbers, with or without spaces."""

import re
import unicodedata
from typing import NamedTuple

HAN = re.compile(r"[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")

# The breve is often typed for the third tone.
_TONES = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0306": "3", "\u0300": "4"}
_OPEN = r"a[io]?|ei?|ou?"
_INITIAL = r"(?:[zcs]h|[b-df-hj-np-tw-z])"
_SYLLABLE = (
    rf"(?:(?:{_INITIAL}(?:{_OPEN}|i(?:ao?|[eou])?|u(?:ai?|[eio])?|ve?)|{_OPEN})(?:ng?|r)?|r)"
)
_SYLLABLES = re.compile(f"{_SYLLABLE}{{1,6}}")
_MAX_SYLLABLES = 8


class Sound(NamedTuple):
    """The neutral tone is left out, since only one of the two spellings writes it."""

    letters: str
    tones: str


def sound_of(pinyin: str) -> Sound:
    """Of the first reading, where several are given."""
    first = re.split(r"[/,;|]", unicodedata.normalize("NFKD", pinyin.lower()))[0]
    first = re.sub(r"u(?:\u0308|:)", "v", first)
    tones = "".join(_TONES.get(each, each) for each in first if each in _TONES or each in "1234")
    return Sound(re.sub(r"[^a-z]", "", first), tones)


def could_spell(text: str, word: str) -> bool:
    """It is as many syllables as the word has characters, but for a final 儿."""
    count = len(HAN.findall(word))
    readings = re.split(r" ?/ ?", text)
    if readings[1:]:
        return all(could_spell(each, word) for each in readings)
    if (
        count > _MAX_SYLLABLES
        or HAN.search(text)
        or re.search(r"[,，;|:：=(\[]", text.replace("u:", "v"))
    ):
        return False
    fewest = max(count - word.endswith(("儿", "兒")), 1)
    return bool(re.fullmatch(rf"{_SYLLABLE}{{{fewest},{max(count, 1)}}}", sound_of(text).letters))


def is_pinyin(text: str) -> bool:
    """Nothing but syllables, and some with a tone."""
    words = re.findall(r"[\w\u0300-\u036f]+", unicodedata.normalize("NFD", text[:200]))
    sounds = list(map(sound_of, words))
    spelt = (len(e.letters) < 20 and _SYLLABLES.fullmatch(e.letters) for e in sounds)
    return 2 * sum(bool(each.tones) for each in sounds) >= len(sounds) > 0 and all(spelt)
