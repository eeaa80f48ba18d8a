"""A deck from a table, with or without a header, or from Anki's export of notes as plain text."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.cards.deck import Deck, Word
from gatewright.cards.pinyin import HAN, could_spell, sound_of
from gatewright.cards.tables import DATA, Table, read_table
from gatewright.core import InputError
from gatewright.files.grid import Line
from gatewright.generate.vocabulary import MAX_WORDS
from gatewright.generate.word_list import WORD_COLUMNS

BUILT_IN = "the built-in deck"
FIELDS = {
    "word": WORD_COLUMNS,
    "pinyin": ("pinyin", "pīnyīn", "reading", "pronunciation", "pinyinnumeric", "拼音"),
    "gloss": (
        *("gloss", "glosses", "meaning", "meanings", "english", "definition", "definitions"),
        *("translation", "英文", "英语", "意思", "释义", "翻译"),
    ),
    "id": ("id", "wordid", "guid"),
}

_MAX_CHARACTERS = 12
_ASIDE = re.compile(r"[(（\[【][^()（）\][【】]*[)）\]】]")
# Between a word and its pinyin, or the pinyin and the meaning, where they share a cell.
_BETWEEN = re.compile(r"\s[-–—=]\s|[:：|]\s|[()（）\][【】]|\s")


def read_deck(
    source: str | os.PathLike[str] | None, fields: Mapping[str, str], notes: list[str]
) -> Deck:
    path = DATA / "deck.csv" if source is None else Path(source)
    table = read_table(path, FIELDS, fields, notes)
    has_tones = 2 * sum(bool(_word(table, e, False).pinyin) for e in table.lines) > len(table.lines)
    words: dict[str, Word] = {}
    skipped, doubled = [], []
    for line in table.lines:
        word = _word(table, line, has_tones)
        if not (word.text and word.gloss):
            skipped.append(line)
        elif (first := words.setdefault(word.text, word)) is not word:
            doubled.append(line)
            if first.sound == word.sound and word.gloss not in first.gloss:
                words[word.text] = replace(first, gloss=f"{first.gloss}; {word.gloss}")
    if not 3 <= len(words) <= MAX_WORDS:
        raise InputError(
            f"{path} has {len(words):,} words with a meaning, and a deck needs 3 to {MAX_WORDS:,}. "
            "Give each row a word in characters and its meaning, or name the columns with "
            "--field word=COLUMN and --field gloss=COLUMN."
        )
    for lines, what in ((skipped, "no single word and its meaning"), (doubled, "a word again")):
        if lines:
            first_one = f"line {lines[0].number}, {' '.join(lines[0].filled)[:30]!r}"
            notes.append(
                f"Left out {len(lines):,} in {path} with {what}: the first is {first_one}."
            )
    if not any(each.sound.tones for each in words.values()):
        notes.append(f"{path} has no pinyin with tones, so no distractor differs by tone.")
    if len({each.id for each in words.values()}) < len(words):
        notes.append(f"The ids in {path} repeat, so each word is its own id.")
        words = {text: replace(each, id=text) for text, each in words.items()}
    return Deck(words.values(), BUILT_IN if source is None else str(path))


def _word(table: Table, line: Line, has_tones: bool) -> Word:
    """What the header does not name is told by its look."""
    named = {field: table.cell(line, field) for field in table.places}
    unnamed = [cell for at, cell in enumerate(line.cells) if at not in table.places.values()]
    cells = [named.get("word", ""), *([named["gloss"]] if "gloss" in named else unnamed)]
    parts = [each.strip() for cell in cells for each in cell.splitlines() if each.strip()]
    chinese = next((each for each in parts if HAN.search(each[:2])), "")
    if not (text := _headword(chinese)) or ("word" in named and chinese not in named["word"]):
        return Word("", "")
    beside = re.sub(r"^\S*?(?=\s|[(（\[【]|$)", "", chinese).strip()
    rest = [e for e in (beside, *parts) if re.search(r"[^\W\d_]", HAN.sub("", e)) and e != chinese]
    pinyin = named.get("pinyin", "")
    if "pinyin" not in named:
        pinyin, rest = _pinyin_among(rest, text, has_tones)
    gloss = "; ".join(named["gloss"].splitlines()) if {"gloss", "pinyin"} <= named.keys() else None
    gloss = gloss if gloss is not None else next((e for e in rest if not HAN.match(e)), "")
    return Word(named.get("id") or text, text, unicodedata.normalize("NFC", pinyin), gloss)


def _headword(cell: str) -> str:
    """Of "爸爸|爸", "白（形）" or "买 mǎi". A pattern such as 虽然……但是 is no single word."""
    spaced = re.sub(rf"(?<={HAN.pattern}) (?={HAN.pattern})", "", _ASIDE.sub("", cell))
    first = re.split(r"[\s|｜/、,;，；]", spaced.strip())[0].rstrip("！？!?。¹²³123")
    is_word = first.isalnum() and HAN.search(first) and len(first) <= _MAX_CHARACTERS
    return unicodedata.normalize("NFC", first) if is_word else ""


def _pinyin_among(parts: list[str], word: str, has_tones: bool) -> tuple[str, list[str]]:
    """And the parts that are left. Without a tone, "he" or "ma" could be either."""
    found = []
    for at, part in enumerate(parts):
        for end in [*(each.start() for each in _BETWEEN.finditer(part[:60])), len(part)]:
            start, after = part[:end].strip(" ([（【"), part[end:].lstrip(" -–—=:：|)）]】")
            rest = [*parts[:at], *[after] * bool(after), *parts[at + 1 :]]
            if len(start) < 60 and could_spell(start, word):
                found.append((start, rest))
    toned = [each for each in found if sound_of(each[0]).tones]
    neutral = [each for each in found if has_tones and each[1]]
    return next(iter(toned or neutral), ("", parts))
