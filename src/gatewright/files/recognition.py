"""Choosing the source for whatever is given as cases."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files import logs
from gatewright.files.compressed import opener_for
from gatewright.files.data_sets import arrow, hub
from gatewright.files.data_sets.folders import folder_source, misnumbered_shard
from gatewright.files.data_sets.objects import object_source
from gatewright.files.rows import reading
from gatewright.files.sources import ConvertedSource, FileSource, MemorySource, Source

_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def sources_for(given: Any) -> list[Source]:
    """The best reading, and for a log also the file's records as they stand."""
    name = MemorySource.name
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        if not name.startswith(hub.PREFIX) or os.path.exists(name):  # noqa: PTH110
            with reading(Path(name)):
                return _at(name, Path(name))
        given = hub.load_from_hub(name)
    return [object_source(name, given) or MemorySource(given)]


def _at(name: str, path: Path) -> list[Source]:
    if "://" in name and not path.exists():
        raise InputError(f"{name} is an address. Download the file, and give its path.")
    if name and path.is_dir():
        return [folder_source(name, path)]
    if not path.is_file():
        return [FileSource(name, path)]
    with path.open("rb") as content:
        start = content.read(64)
    if start.startswith(arrow.SIGNATURES):
        return [ConvertedSource(name, partial(arrow.read_arrow, path), (path,))]
    if start.startswith(b"PAR1") and (shard := misnumbered_shard(name, path)):
        return [shard]
    if _PAGE.match(start):
        raise InputError(f"{name} is a web page. Download the raw file, or export CSV or JSON.")
    if path.suffix.lower() in (".yaml", ".yml") and not start.lstrip().startswith((b"{", b"[")):
        raise InputError(f"{name} is YAML. Save the rows as JSON or JSON Lines.")
    file = FileSource(name, path, opener_for(path))
    return [log, file] if (log := logs.recognise(file)) else [file]
