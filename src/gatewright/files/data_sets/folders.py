"""A data set's folder: as `save_to_disk` leaves it, or Parquet shards as the hub lays them out."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files.data_sets.arrow import read_arrow
from gatewright.files.data_sets.features import (
    class_names,
    is_misnumbered,
    readable,
    stored_features,
)
from gatewright.files.json_rows import parse_json
from gatewright.files.parquet_rows import parquet_metadata, read_parquet
from gatewright.files.rows import reading
from gatewright.files.sources import ConvertedSource, Source

# The hub has data/test-00000-of-00002.parquet, main/test-…, and main/test/0000.parquet.
_SHARD_PATTERNS = ("*.parquet", "*/*.parquet", "*/*/*.parquet")
_SHARD_NUMBER = re.compile(r"(^|[-_.])\d+(-of-\d+.*|-[0-9a-f]{8}-.*)?$")
_SHARD_COUNT = re.compile(r"-\d+-of-(\d{1,9})")
_MAX_LISTED = 8


def folder_source(name: str, folder: Path) -> Source:
    if (folder / "dataset_dict.json").is_file():
        splits = sorted(each.parent for each in folder.glob("*/state.json"))
        if len(splits) > 1:
            raise InputError(f"{name} has several splits. Give one of {_listed(splits)}.")
        folder = next(iter(splits), folder)
    shards = _saved_shards(folder) or _parquet_shards(name, folder)

    def read(notes: list[str]) -> Iterator[dict[str, Any]]:
        others = f" and {len(shards) - 1:,} more" * (len(shards) > 1)
        notes.append(f"Read as a data set, from {shards[0]}{others}.")
        counted = _SHARD_COUNT.search(shards[0].name)
        if counted and len(shards) < int(counted[1]):
            notes.append(f"Only {len(shards):,} of its {int(counted[1]):,} shards are there.")
        for shard in shards:
            with reading(shard):
                yield from (_read_shard if shard.suffix == ".parquet" else read_arrow)(shard, notes)

    return ConvertedSource(name, read, tuple(shards))


def misnumbered_shard(name: str, path: Path) -> Source | None:
    """A lone Parquet file keeps its own columns, unless its labels need their classes' names."""
    classes = class_names(stored_features(parquet_metadata(path))).values()
    numbered = (each for names in classes for each in enumerate(names))
    if any(is_misnumbered(*each, pairwise=False) for each in numbered):
        return ConvertedSource(name, partial(_read_shard, path), (path,))
    return None


def _read_shard(path: Path, notes: list[str]) -> Iterator[dict[str, Any]]:
    features = stored_features(parquet_metadata(path))
    return readable((row.values for row in read_parquet(path)), features, notes)


def _saved_shards(folder: Path) -> list[Path]:
    """The folder may also hold the cache files of later maps, which are no part of it."""
    try:
        state = parse_json((folder / "state.json").read_text(encoding="utf-8"))
        return [folder / Path(each["filename"]).name for each in state["_data_files"]]
    except (FileNotFoundError, LookupError, TypeError, ValueError, RecursionError):
        return []


def _parquet_shards(name: str, folder: Path) -> list[Path]:
    splits: dict[Path, list[Path]] = {}
    for shard in sorted(each for pattern in _SHARD_PATTERNS for each in folder.glob(pattern)):
        if shard.is_file() and not any(part[0] == "." for part in shard.relative_to(folder).parts):
            splits.setdefault(shard.parent / _SHARD_NUMBER.sub("", shard.stem), []).append(shard)
    if len(splits) > 1:
        names = _listed([each.relative_to(folder) for each in splits])
        raise InputError(
            f"{name} has several splits or configs ({names}). Give one file, a folder with the "
            f"shards of one split, or hf:{name}:SPLIT or hf:{name}:CONFIG:SPLIT."
        )
    if not splits:
        files = sorted(each for each in folder.glob("[!.]*") if each.is_file())
        such = f", such as {_listed(files)}" if files else ""
        raise InputError(f"{name} is a folder, and no saved data set. Give one file{such}.")
    return sorted(*splits.values(), key=lambda shard: (len(shard.name), shard.name))


def _listed(paths: list[Path]) -> str:
    return ", ".join(map(str, paths[:_MAX_LISTED])) + " and more" * (len(paths) > _MAX_LISTED)
