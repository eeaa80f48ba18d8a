"""A bank of real sentences, with their translations and their credits."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gatewright.cards.pinyin import HAN, is_pinyin_line
from gatewright.cards.tables import Table, read_table
from gatewright.files.grid import Line
from gatewright.files.names import squash

FIELDS = {
    "sentence": (
        *("sentence", "zh", "cmn", "chinese", "mandarin", "simplified", "hanzi", "text"),
        *("中文", "句子", "例句"),
    ),
    "translation": ("translation", "en", "eng", "english", "meaning", "英文", "翻译"),
}

_CREDIT = re.compile(r"^id$|author|source|credit|attribution|licen[cs]e|url")


@dataclass(frozen=True)
class Sentence:
    text: str
    translation: str
    credit: str


def read_bank(
    source: str | os.PathLike[str], fields: Mapping[str, str], notes: list[str]
) -> list[Sentence]:
    """Of a sentence that stands twice, the first translation is kept."""
    table = read_table(Path(source), FIELDS, fields, notes)
    sentences: dict[str, Sentence] = {}
    for line in table.lines:
        found = _sentence(table, line)
        if found.text and not (found.text in sentences and sentences[found.text].translation):
            sentences[found.text] = found
    return list(sentences.values())


def _sentence(table: Table, line: Line) -> Sentence:
    """What the header does not name is told by its look."""
    parts = [each.strip() for cell in line.cells for each in cell.splitlines()]
    text = table.cell(line, "sentence") if table.header else next(filter(_is_chinese, parts), "")
    credited = [
        (name, cell)
        for name, cell in zip(table.header, line.cells, strict=False)
        if cell and _CREDIT.search(squash(name))
    ]
    others = [
        each
        for each in parts
        if re.search(r"[^\W\d_]{2}", each)
        and not (_is_chinese(each) or is_pinyin_line(each) or each in dict(credited).values())
    ]
    # An id or a tag is one word with no mark.
    others.sort(key=lambda each: not re.search(r"[\s.!?]", each))
    is_named = "translation" in table.places
    translation = table.cell(line, "translation") if is_named else next(iter(others), "")
    credit = [f"{name}: {cell}" for name, cell in credited] if table.header else others[1:]
    text = unicodedata.normalize("NFC", "".join(text.split())) if HAN.search(text) else ""
    if text[-1:].isalnum():
        text += "？" if translation.endswith("?") else "。"
    return Sentence(text, " ".join(translation.split()), ", ".join(credit))


def _is_chinese(text: str) -> bool:
    return 2 * len(HAN.findall(text)) > len(re.findall(r"[^\W_]", text))
