"""Inspect's .eval log: a zip archive with a member for each sample and epoch."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files.compressed import FREELY_UNPACKED_BYTES
from gatewright.files.json_rows import parse_json
from gatewright.files.logs.inspect_samples import rows_of
from gatewright.files.logs.shaping import Record
from gatewright.files.row import MAX_CHARACTERS
from gatewright.files.sources import ConvertedSource, FileSource, Source

# The second is all that a log has until its eval ends.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})(\.json|/sample\.json)", re.DOTALL)
# An agent's events repeat its messages, so honest logs shrink far more than rows do.
_MAX_RATIO = 1000
# zipfile unpacks all the zstd that it is asked to read, whatever size the member declares.
_BLOCK_BYTES = 4096


def recognise(file: FileSource, start: bytes) -> Source | None:
    """`start` is the file's first bytes, which name its first member even if the rest is lost."""
    is_named = start[30:].startswith(b"_journal/") or file.path.suffix.lower() == ".eval"
    if not is_named:
        try:
            with _opened(file) as archive:
                names = archive.namelist()
        except InputError:
            return None
        if not (set(_HEADERS).intersection(names) and any(map(_SAMPLE.fullmatch, names))):
            return None
    return ConvertedSource(file.name, partial(_read, file), (file.path,))


@contextmanager
def _opened(file: FileSource) -> Iterator[Any]:
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    with _unpacking(file.name):
        archive = zipfile.ZipFile(file.path)
    with archive:
        yield archive


@contextmanager
def _unpacking(place: str) -> Iterator[None]:
    """Each compression has errors of its own."""
    try:
        yield
    except Exception as error:
        raise InputError(
            f"{place} cannot be read as an Inspect log ({str(error)[:100]}). "
            "Copy it again, once the eval has stopped writing."
        ) from error


def _read(file: FileSource, notes: list[str]) -> Iterator[Record]:
    with _opened(file) as archive:
        # A sample that is logged again leaves its earlier member in the archive.
        sizes = {each.filename: each.file_size for each in archive.infolist()}
        header = next((name for name in _HEADERS if name in sizes), None)
        if header is None:
            raise InputError(f"{file.name} is a zip archive, and not an Inspect log. Unpack it.")
        if sum(sizes.values()) > max(FREELY_UNPACKED_BYTES, _MAX_RATIO * file.path.stat().st_size):
            raise InputError(
                f"{file.name} unpacks to more than {FREELY_UNPACKED_BYTES:,} bytes and "
                f"{_MAX_RATIO:,} times its size. Save its samples as JSON Lines."
            )

        def member(name: str) -> Any:
            if sizes[name] > MAX_CHARACTERS:
                raise InputError(
                    f"{file.name}: {name} unpacks to more than {MAX_CHARACTERS:,} bytes. "
                    "Save the samples as JSON Lines, without their events."
                )
            with _unpacking(f"{file.name}: {name}"), archive.open(name) as content:
                blocks = iter(partial(content.read, _BLOCK_BYTES), b"")
                return parse_json(b"".join(blocks).decode())

        found = sorted(filter(None, map(_SAMPLE.fullmatch, sizes)), key=_order)
        if any(each[3] != ".json" for each in found):
            raise InputError(
                f"{file.name} is an Inspect log whose samples are split into chunks. "
                "Give the log that it was converted from."
            )
        yield from rows_of(file.name, member(header), (member(each[0]) for each in found), notes)


def _order(name: re.Match[str]) -> tuple[int, str]:
    """As in a JSON log. Members are written in the order that the samples happen to end."""
    return int(name[2]), name[1].zfill(20) if name[1].isdecimal() else name[1]
