"""A file with one word a line, or a table with a column of words."""

import os
import re
from pathlib import Path

from gatewright.core import InputError
from gatewright.files.grid import CODE_PAGES, Line, read_grid
from gatewright.files.names import squash
from gatewright.files.text import read_lines
from gatewright.generate.vocabulary import MAX_WORDS, word_problem
from gatewright.mutate.answer import is_unspaced

WORD_COLUMNS = (
    *("word", "words", "hanzi", "simplified", "chinese", "mandarin", "vocabulary", "vocab"),
    *(
        "characters",
        "character",
        "term",
        "lemma",
        "wort",
        "汉字",
        "词",
        "词语",
        "单词",
        "生词",
        "中文",
    ),
)
_HEAD = 6
_MAX_EXAMPLES = 100
_BULLET = re.compile(r"(?:\d+[.)]|[-*•])\s+|\d+、")


def read_words(source: str | os.PathLike[str], notes: list[str]) -> list[str]:
    path = Path(source)
    lines = [each for each in read_grid(path, notes) if not each.filled[0].startswith("# ")]
    entries = _column(path, lines) or _listed(path, _below_title(lines, notes))
    words, skipped = [], []
    for number, entry in entries:
        entry = " ".join(entry[bullet.end() if (bullet := _BULLET.match(entry)) else 0 :].split())
        for word in re.split(r"[，、； ]+", entry) if is_unspaced(entry) else [entry]:
            if not any(map(str.isalnum, word)):
                skipped += [word] * bool(word)
            elif problem := word_problem(word):
                raise InputError(
                    f"{path}, line {number}: the word {problem}. Keep one word a line."
                )
            else:
                words.append(word)
    if skipped:
        notes.append(f"Skipped {len(skipped):,} in {path} with no letter, such as {skipped[0]!r}.")
    if not 0 < len(set(words)) <= MAX_WORDS:
        raise InputError(
            f"{path} has {len(set(words)):,} words. Give 1 to {MAX_WORDS:,}, one a line."
        )
    return list(dict.fromkeys(words))


def _column(path: Path, lines: list[Line]) -> list[tuple[int, str]]:
    for index, line in enumerate(lines[:_HEAD]):
        names = list(map(squash, line.cells))
        is_table = len(line.filled) > 1 and len(lines) > 1
        # In a plain list, "word" may be just that.
        is_named = path.suffix.lower() not in ("", ".txt") and (
            index == 0 or line.number > index + 1
        )
        if (is_table or is_named) and (name := next((e for e in WORD_COLUMNS if e in names), None)):
            at = names.index(name)
            return [
                (each.number, e) for each in lines[index + 1 :] for e in each.cells[at : at + 1]
            ]
    return []


def _below_title(lines: list[Line], notes: list[str]) -> list[Line]:
    if len(lines) < 2:
        return lines
    title, rest = " ".join(lines[0].filled), [" ".join(each.filled) for each in lines[1:]]
    stands_apart = lines[1].number > lines[0].number + 1 or title.count(" ") > 1
    is_title = (
        title.endswith((":", "："))
        or (" " in title and stands_apart and not any(" " in each for each in rest))
        or (all(map(is_unspaced, rest[_HEAD:] or rest)) and not is_unspaced(title))
        or (squash(title) in WORD_COLUMNS and title.istitle() and not rest[0].istitle())
    )
    if not is_title:
        return lines
    notes.append(f"Took line {lines[0].number} for a title, and no word: {title[:60]!r}.")
    return _below_title(lines[1:], notes) if lines[1].number <= _HEAD else lines[1:]


def _listed(path: Path, lines: list[Line]) -> list[tuple[int, str]]:
    if len(lines) == 1:
        [line] = lines
        return [
            (line.number, e) for e in (line.filled if line.filled[1:] else line.filled[0].split())
        ]
    for line in lines:
        if len(line.filled) > 1:
            raise InputError(
                f"{path}, line {line.number}: {len(line.filled)} cells, where one word is "
                "expected. Keep one word a line, or add a header that calls their column word."
            )
    return [(line.number, line.filled[0]) for line in lines]


def read_examples(source: str | os.PathLike[str]) -> list[str]:
    """One a line, as it stands: a sentence has commas that are no separators."""
    try:
        lines = [each.strip() for each in read_lines(Path(source), [], CODE_PAGES) if each.strip()]
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Check the path and its access.") from None
    if not 0 < len(lines) <= _MAX_EXAMPLES:
        raise InputError(f"{source} has {len(lines):,} lines. Give 1 to {_MAX_EXAMPLES} examples.")
    return lines
