"""Lengths of time, as people write them."""

import re

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
    **dict.fromkeys(("y", "year", "years"), 365 * 86_400),
}


def seconds_in(text: str) -> float:
    # A capital M may mean months, and to read it as minutes would erase too much.
    found = re.fullmatch(r"(\d+(?:\.\d+|,\d\d?)?)\s?([a-zA-Z]+)", text.strip())
    if not found or found[2] == "M" or found[2].lower() not in _UNITS:
        raise ValueError(f"{text!r} is not a duration. Write one such as 45s, 90m, 12h, 30d or 2w")
    return float(found[1].replace(",", ".")) * _UNITS[found[2].lower()]
