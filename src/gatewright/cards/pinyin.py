"""Pinyin with tone marks or tone numbers, with or without spaces."""

import re
import unicodedata
from typing import NamedTuple

HAN = re.compile(r"[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")

# The breve is often typed for the third tone.
_TONES = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0306": "3", "\u0300": "4"}
_SYLLABLE = r"(?:(?:[zcs]h|[b-df-hj-np-tw-z])?[aeiouv]{1,3}(?:ng?|r)?|r)"
_MAX_SYLLABLES = 8


class Sound(NamedTuple):
    """The neutral tone is left out, since only one of the two spellings writes it."""

    letters: str
    tones: str


def sound_of(pinyin: str) -> Sound:
    """Of the first reading, where several are given."""
    first = re.split(r"[/,;|]", unicodedata.normalize("NFD", pinyin.lower()))[0]
    first = re.sub(r"u(?:\u0308|:)", "v", first)
    tones = "".join(_TONES.get(each, each) for each in first if each in _TONES or each in "1234")
    return Sound(re.sub(r"[^a-z]", "", first), tones)


def could_spell(text: str, word: str) -> bool:
    """It is as many syllables as the word has characters, but for a final 儿."""
    count = len(HAN.findall(word))
    if count > _MAX_SYLLABLES or HAN.search(text):
        return False
    fewest = max(count - word.endswith(("儿", "兒")), 1)
    return bool(re.fullmatch(rf"{_SYLLABLE}{{{fewest},{max(count, 1)}}}", sound_of(text).letters))


def is_pinyin_line(text: str) -> bool:
    """By the first and the third tone, whose marks the usual languages of translation lack."""
    return bool(
        re.search(r"[aeiou][\u0304\u030c]|[a-z][1-4]\b", unicodedata.normalize("NFD", text))
    )
