"""The rows of totals that people put under a table."""

import re
from collections.abc import Iterator

from gatewright.files.numbers import number_in
from gatewright.files.row import Row

_WORD = re.compile(
    r"((grand )?totals?|sum|average|mean|count|summe|gesamt|ergebnis|合计|总计) ?:?", re.IGNORECASE
)
_MOST = 10


def without_totals(rows: Iterator[Row], notes: list[str]) -> Iterator[Row]:
    """They are left out only at the very end."""
    above = None
    held: list[Row] = []
    for row in rows:
        if above and len(held) < _MOST and _is_total(row, above):
            held.append(row)
            continue
        yield from held
        yield row
        above, held = row, []
    notes.extend(f"Skipped the row of totals on line {row.line}." for row in held)


def _is_total(row: Row, above: Row) -> bool:
    """A word and then numbers alone, with a gap where the row above has text."""
    filled = filter(None, map(str.strip, row.values.values()))
    if not _WORD.fullmatch(next(filled, "")):
        return False
    numbers = list(map(number_in, filled))
    has_gap = any(cell and not row.values.get(name) for name, cell in above.values.items())
    return has_gap and bool(numbers) and None not in numbers
