"""What decks and banks share as files: a header that may be missing, and Chinese in every row."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.cards.pinyin import HAN
from gatewright.core import InputError
from gatewright.files.grid import Line, read_grid
from gatewright.files.names import squash

DATA = Path(__file__).with_name("data")
_HEAD = 20


class Table(NamedTuple):
    """`places` has the column of each field that the header names."""

    header: list[str]
    places: dict[str, int]
    lines: list[Line]

    def cell(self, line: Line, field: str) -> str:
        at = self.places.get(field, len(line.cells))
        return line.cells[at] if at < len(line.cells) else ""


def read_table(
    path: Path, names: Mapping[str, Sequence[str]], fields: Mapping[str, str], notes: list[str]
) -> Table:
    """`names` are each field's usual names, the Chinese one first. `fields` are the user's own."""
    lines = read_grid(path, notes)
    if not any(HAN.search(cell) for line in lines for cell in line.cells):
        raise InputError(f"{path} has no Chinese in it. If it should, save it as UTF-8.")
    chosen = {field: [squash(fields[field])] for field in names if field in fields}
    names, chinese = {**names, **chosen}, next(iter(names))
    table = Table([], {}, lines)
    for index, line in enumerate(lines[:_HEAD]):
        heads = list(map(squash, line.cells))
        found = {
            field: next((e for e in usual if e in heads), None) for field, usual in names.items()
        }
        places = {field: heads.index(name) for field, name in found.items() if name}
        # In a row of data, a usual name may be the meaning of the Chinese beside it.
        others = (cell for at, cell in enumerate(line.cells) if at not in places.values())
        is_data = any(map(HAN.search, others)) and not chosen
        if chinese in places and (len(places) > 2 or not is_data) and lines[index + 1 :]:
            below = Table(line.cells, places, lines[index + 1 :])
            if any(HAN.search(below.cell(each, chinese)) for each in below.lines[:_HEAD]):
                table = below
                break
    if missing := [field for field in chosen if field not in table.places]:
        raise InputError(
            f"--field {missing[0]}={fields[missing[0]]}: {path} has no header with that column "
            f"and one for {chinese}. Its first line is: {', '.join(lines[0].filled)[:200]}"
        )
    return table
