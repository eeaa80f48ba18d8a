"""Records as their features say that they are meant."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gatewright.files.convert import label_of
from gatewright.files.row import plain

# By column, as the datasets library writes them in JSON.
Features = Mapping[str, Any]

_MEDIA = ("Image", "Audio", "Video", "Pdf", "Nifti")


def stored_features(metadata: Mapping[bytes, bytes] | None) -> Features:
    """From the metadata of an Arrow or Parquet file."""
    try:
        return dict(json.loads((metadata or {})[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError, RecursionError):
        return {}


def media_columns(features: Features) -> list[str]:
    return [name for name, each in features.items() if _item(each).get("_type") in _MEDIA]


def class_names(features: Features) -> dict[str, list[str]]:
    return {name: names for name in features if (names := _item(features[name]).get("names"))}


def is_misnumbered(number: Any, name: Any, pairwise: bool) -> bool:
    """Whether a class's name is one label, and its number would be read as another."""
    meant = label_of(name, pairwise)
    return type(number) is int and meant is not None and meant != label_of(number, pairwise)


def readable(
    records: Iterable[Mapping[str, Any]], features: Features, notes: list[str]
) -> Iterator[dict[str, Any]]:
    """With JSON's types and no pictures or sound. A class keeps the number that a trainer gives."""
    media = media_columns(features)
    classes = class_names(features)
    said = [
        f"{name!r} holds the numbers of classes. Their names are in '{name}_name'."
        for name in classes
    ]
    said += [f"Left out {name!r}, which is not text." for name in media]
    notes += [each for each in said if each not in notes]
    for record in records:
        row = {str(name): plain(value) for name, value in record.items() if name not in media}
        for name in classes:
            if name in row:
                row.setdefault(f"{name}_name", _named(row[name], classes[name]))
        yield row


def _item(feature: Any) -> Mapping[str, Any]:
    """The feature itself, or that of its items if it is a list."""
    if isinstance(feature, list) and feature:
        return _item(feature[0])
    if not isinstance(feature, dict) or not isinstance(feature.get("_type"), str):
        return {}
    return _item(feature["feature"]) if "feature" in feature else feature


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    if not isinstance(value, int):
        return value
    # A test split hides its answers as -1.
    return names[value] if 0 <= value < len(names) else None
