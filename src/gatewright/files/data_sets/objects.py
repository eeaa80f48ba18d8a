"""Data sets and data frames in memory, read a slice at a time."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files.data_sets.arrow import records_of
from gatewright.files.data_sets.features import Features, media_columns, readable
from gatewright.files.row import TOO_DEEP
from gatewright.files.sources import ConvertedSource, Source

_Records = Callable[[], Iterable[Mapping[str, Any]]]

_SLICE_ROWS = 1000


def object_source(name: str, given: Any) -> Source | None:
    """None for anything that is no data set or data frame."""
    if _is(given, "datasets", "DatasetDict", "IterableDatasetDict"):
        if len(given) != 1:
            raise InputError(
                f"The data set has the splits {', '.join(map(str, given)) or '(none)'}. "
                f"Give one, as in dataset[{str(next(reversed(given), 'test'))!r}]."
            )
        [given] = given.values()
    if _is(given, "datasets", "Dataset", "IterableDataset"):
        return _data_set(name, given)
    if _is(given, "pandas", "DataFrame"):
        return _source(name, _pandas_records(given), {})
    if _is(given, "polars", "DataFrame", "LazyFrame"):
        frame = given.lazy().collect()
        return _source(name, lambda: frame.iter_rows(named=True), {})
    if _is(given, "pyarrow", "Table"):
        return _source(name, lambda: records_of(given), {})
    if _is(given, "inspect_ai.log", "EvalLog"):
        raise InputError("An Inspect log is read from its file. Give its path, log.location.")
    return None


def _is(given: Any, library: str, *classes: str) -> bool:
    """Whoever has such an object has imported its library."""
    module = sys.modules.get(library)
    return isinstance(given, tuple(getattr(module, name, ()) for name in classes))


def _source(name: str, records: _Records, features: Features) -> Source:
    def read(notes: list[str]) -> Iterator[dict[str, Any]]:
        try:
            yield from readable(records(), features, notes)
        except RecursionError:
            raise InputError(f"{name}: {TOO_DEEP}") from None

    return ConvertedSource(name, read)


def _data_set(name: str, data_set: Any) -> Source:
    features = data_set.features.to_dict() if data_set.features else {}
    is_indexed = _is(data_set, "datasets", "Dataset")
    if is_indexed and data_set.format["type"] == "custom":
        # A transform may need every column, and may give other rows each time.
        return _source(name, _Spool(data_set), {})
    if media := media_columns(features):
        data_set = data_set.remove_columns(media)
    data_set = data_set.with_format(None)
    return _source(name, data_set.__iter__ if is_indexed else _Spool(data_set), features)


class _Spool:
    """A stream, kept on disk: it may be slow, or come in another order the second time."""

    def __init__(self, records: Iterable[Mapping[str, Any]]) -> None:
        self._file = tempfile.NamedTemporaryFile("w", prefix="gatewright-")  # noqa: SIM115
        self._file.writelines(json.dumps(row) + "\n" for row in readable(records, {}, []))
        self._file.flush()

    def __call__(self) -> Iterator[Mapping[str, Any]]:
        with Path(self._file.name).open() as lines:
            yield from map(json.loads, lines)


def _pandas_records(frame: Any) -> _Records:
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns of the data frame are named {twice!r}. Rename one.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]

    def records() -> Iterator[Mapping[str, Any]]:
        for start in range(0, len(frame), _SLICE_ROWS):
            part = frame.iloc[start : start + _SLICE_ROWS]
            yield from (part.reset_index(levels) if levels else part).to_dict("records")

    return records
