"""Rows from an Arrow file, as `save_to_disk` and the datasets cache write them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gatewright.core.errors import InputError
from gatewright.files.columns import decoded
from gatewright.files.data_sets.features import readable, stored_features

_FILE = b"ARROW1"
SIGNATURES = (_FILE, b"\xff\xff\xff\xff")
_BATCH_ROWS = 1000


def read_arrow(path: Path, notes: list[str]) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        raise InputError(f"{path} is an Arrow file. To read it: pip install pyarrow") from None
    try:
        with path.open("rb") as file:
            is_stream = file.read(len(_FILE)) != _FILE
            file.seek(0)
            reader = pyarrow.ipc.open_stream(file) if is_stream else pyarrow.ipc.open_file(file)
            batches = (
                reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
            )
            features = stored_features(reader.schema.metadata)
            as_json = [
                each.name
                for each in reader.schema
                if getattr(each.type, "extension_name", "") == "arrow.json"
            ]
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts the offsets in a file unless it is asked.
                for row in readable(records_of(batch), features, notes):
                    yield row | {name: decoded(row[name]) for name in as_json}
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"{path} cannot be read as Arrow ({cause}). Save it again.") from error


def records_of(table: Any) -> Iterator[dict[str, Any]]:
    for start in range(0, table.num_rows, _BATCH_ROWS):
        yield from table.slice(start, _BATCH_ROWS).to_pylist()
