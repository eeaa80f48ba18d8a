"""Files that are held in memory whole, and so have a limit."""

import re
from itertools import islice
from pathlib import Path

from gatewright.core.errors import InputError
from gatewright.files.row import Row
from gatewright.files.rows import read_rows
from gatewright.files.text import read_lines

MAX_ROWS = 500_000
MAX_LIST_BYTES = 100_000_000


def check_size(path: Path, most: int = MAX_LIST_BYTES) -> None:
    if path.is_file() and (size := path.stat().st_size) > most:
        raise InputError(
            f"{path} has {size:,} bytes, and such a file holds at most {most:,} bytes. Check that "
            "it is the right file, and keep only what you need."
        )


def whole_text(path: Path, most: int, notes: list[str]) -> str:
    """With one kind of line ending, since git and editors change those unasked."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. Give the path of one saved file.")
        check_size(path, most)
        return re.sub(r"\r\n?", "\n", "".join(read_lines(path, notes)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its access.") from None


def whole_rows(path: Path, notes: list[str]) -> list[Row]:
    rows = list(islice(read_rows(path, notes), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows. Keep those that you need.")
    return rows
