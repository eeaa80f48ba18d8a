"""Writes a user's file whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from gatewright.core import InputError


def write_text(path: Path, text: str | Iterable[str]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}") if path.name else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            draft = path  # such as /dev/stdout, which must not be replaced
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines([text] if isinstance(text, str) else text)
        if draft != path:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
