"""Cases as a calibration reads them: with their labels found, and as pairs where they are."""

import math

from gatewright.core import InputError
from gatewright.core.label import good_or_bad, preference
from gatewright.files.cases import Cases
from gatewright.files.names import squash

# Too loose to be a label everywhere: taken only where nearly all of the values read as labels.
_LABEL_NAMES = """human human_verdict human_judgment human_judgement human_preference gold_label
    true_label expected_verdict winner preference preferred better is_good good correct"""
_SIDES = [
    *(
        (f"{noun}_{first}", f"{noun}_{second}")
        for noun in ("output", "response", "answer", "completion")
        for first, second in ("12", "ab")
    ),
    ("chosen", "rejected"),
]


def labelled(rows: Cases, pairwise: bool = False) -> tuple[Cases, str | None]:
    """They are pairs if the verifier is `pairwise`, or two outputs or the labels say so.

    With them comes a sentence where the labels are on another scale, and must not be used.
    """
    label = rows.mapping.get("label") or _guess_label(rows)
    values = rows.sample(label) if label else []
    readable = sum(good_or_bad(each) is not None for each in values)
    # Ratings from 1 to 5 also hold 1s and 2s, and an index from 0 holds 1s.
    odd = [each for each in values if _number(each) not in (None, 0, 1, 2)]
    zeros = [each for each in values if _number(each) == 0]
    names_sides = sum(preference(each) is not None for each in values) > readable
    has_sides = _sides(rows) and ("output" not in rows.mapping or "output_2" in rows.mapping)
    has_answer = rows.mapping.keys() & {"output", "reference"} and not _sides(rows)
    fields = {"label": label} if label and "label" not in rows.mapping else {}
    if pairwise or has_sides or (names_sides and not (odd or zeros or has_answer)):
        rows = rows.remapped({**fields, **_sides(rows)}, pairwise=True)
        unread, expected = odd or zeros, "1 or 2, for the better output"
    else:
        rows = rows.remapped(fields) if fields else rows
        unread = [each for each in values if good_or_bad(each) is None]
        unread = unread if not readable else [each for each in unread if _number(each)]
        expected = "good or bad (or true or false, or 1 or 0)"
    if not unread:
        return rows, None
    value = str(unread[0])[:40]
    return rows, f"The labels in {label!r} include {value!r}, and a label is {expected}."


def as_pairs(rows: Cases) -> Cases:
    """For a verifier that is shown both outputs."""
    if not (sides := _sides(rows)):
        raise InputError(
            f"{rows.source} holds no pairs (its columns are {', '.join(rows.columns[:30])}). "
            "Name them with --field output_1=COLUMN --field output_2=COLUMN."
        )
    return rows if rows.pairwise else rows.remapped(sides, pairwise=True)


def _sides(rows: Cases) -> dict[str, str]:
    columns = {squash(name): name for name in rows.columns}
    found = ([columns.get(squash(name)) for name in names] for names in _SIDES)
    first, second = next(filter(all, found), (None, None))
    first = rows.mapping.get("output_1") or first or rows.mapping.get("output")
    second = rows.mapping.get("output_2") or second
    return {"output": first, "output_1": first, "output_2": second} if first and second else {}


def _guess_label(rows: Cases) -> str | None:
    columns = {squash(name): name for name in rows.columns if name not in rows.mapping.values()}
    for column in filter(None, (columns.get(squash(name)) for name in _LABEL_NAMES.split())):
        values = rows.sample(column)
        read = sum(good_or_bad(each) is not None or preference(each) is not None for each in values)
        if 2 * read > len(values):
            return column
    return None


def _number(value: object) -> float | None:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
