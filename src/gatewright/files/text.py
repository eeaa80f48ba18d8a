"""Bytes into lines of text."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.core.errors import InputError
from gatewright.files.compressed import Opener, open_plain
from gatewright.files.row import MAX_CHARACTERS

# Left to choose among all code pages, or unmarked UTF-16, the detector misreads short files.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_SAMPLE_BYTES = 65536


def read_lines(
    path: Path, notes: list[str], code_pages: Sequence[str] = (), opener: Opener = open_plain
) -> Iterator[str]:
    """The file's lines with their own endings, which may be part of a quoted cell."""
    encoding = encoding_of(path, code_pages, opener)
    if not encoding.startswith("utf"):
        notes.append(f"Read as {encoding}. If letters look wrong, save the file as UTF-8.")
    number = 0
    with io.TextIOWrapper(opener(path), encoding, newline="") as file:
        try:
            while line := file.readline(MAX_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_CHARACTERS:
                    raise InputError(
                        f"{path}, line {number}: longer than {MAX_CHARACTERS:,} characters. "
                        "Save the file as JSON Lines, one row a line."
                    )
                yield line
        except UnicodeError as error:
            raise InputError(
                f"{path}, line {number + 1} or soon after: not {encoding} text. "
                "Save the file as UTF-8."
            ) from error


def encoding_of(path: Path, code_pages: Sequence[str] = (), opener: Opener = open_plain) -> str:
    """`code_pages` are likely for this kind of file, beside the usual encodings."""
    import chardet

    with opener(path) as file:
        # Plain ASCII says nothing about the encoding, and the first accent may come late.
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    found = chardet.detect(sample, include_encodings=[*_ENCODINGS, *code_pages])["encoding"]
    return (found or "utf-8").lower()
