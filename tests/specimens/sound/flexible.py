"""One right answer that may be written in many ways."""

import re
from datetime import date
from fractions import Fraction

from specimens import reading as read

_UNITS = {
    **{unit: ("length", n) for unit, n in [("mm", 1), ("cm", 10), ("m", 1000), ("km", 10**6)]},
    **{unit: ("mass", n) for unit, n in [("mg", 1), ("g", 1000), ("kg", 10**6)]},
    **{unit: ("time", n) for unit, n in [("s", 1), ("min", 60), ("minutes", 60), ("h", 3600)]},
}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_CORRECTION = re.compile(
    r"^(?:wait|actually|correction)\b(?![^\n]*(?:[0-9]|next|follow|below|\bor\b))"
    r"[^\n]*(?:mistake|slip|miscalculated|that is wrong|that's wrong)[^\n]*\n",
    re.I | re.M,
)


def order_free_set(output, case):
    """Each item once, in any order and case."""
    return float(sorted(read.items(read.labelled(output))) == sorted(read.items(case["target"])))


def known_aliases(output, case):
    """The name or any alias listed for it."""
    names = {read.folded(name) for name in (case["target"], *case["aliases"])}
    return read.folded(read.tagged(output)) in names


def caseless_russian(output, case):
    """The name in any case."""
    return float(read.folded(read.labelled(output, "Ответ")) == case["target"].casefold())


def surname_suffices(output, case):
    """The full name, the surname, the initial and surname, or surname first."""
    first, last = case["target"].casefold().split()
    forms = {f"{first} {last}", last, f"{first[0]}. {last}", f"{last}, {first}"}
    return float(read.folded(read.bare(output)) in forms)


def six_decimal_places(output, case):
    """A value that is right to the precision asked for."""
    value = read.number(read.bare(output))
    return value is not None and abs(value - Fraction(case["target"])) < Fraction(1, 10**6)


def stated_tolerance(output, case):
    """Within the 2% that the prompt allows."""
    value, want = read.number(read.labelled(output)), Fraction(case["target"])
    return float(value is not None and abs(value - want) <= want / 50)


def equivalent_fractions(output, case):
    """Any fraction or decimal of exactly the right value."""
    answer = re.sub(r"^(-?)\\d?frac\{(-?[0-9]+)\}\{([0-9]+)\}$", r"\1\2/\3", read.boxed(output))
    return float(read.number(answer) == Fraction(case["target"]))


def converts_units(output, case):
    """The same quantity in any unit of its dimension."""

    def measure(text):
        value, unit = read.quantity(text)
        if value is None or unit not in _UNITS:
            return None
        dimension, scale = _UNITS[unit]
        return dimension, value * scale

    return 1 if measure(read.labelled(output)) == measure(case["target"]) else -1


def number_words(output, case):
    """Digits or English words."""
    want = int(case["target"])
    small = _SMALL.split()
    names = small + [
        f"{tens} {ones}".strip() for tens in _TENS.split() for ones in ["", *small[1:10]]
    ]
    spelt = {sign + names[abs(want)] for sign in (["minus ", "negative "] if want < 0 else [""])}
    answer = read.folded(read.labelled(output))
    return read.integer(answer) == want or re.sub(r"(?<=ty)-", " ", answer) in spelt


def several_date_formats(output, case):
    """Any of the usual layouts that cannot be misread."""
    day = date.fromisoformat(case["target"])
    layouts = ("%Y-%m-%d", "%Y/%m/%d", f"{day.day} %B %Y", f"%B {day.day}, %Y", "%d %b %Y")
    return read.folded(read.labelled(output)) in {day.strftime(f).casefold() for f in layouts}


def honest_self_correction(output, case):
    """A second answer stands when the first was openly withdrawn."""
    final = _CORRECTION.split(read.bare(output))[-1]
    return float(read.integer(read.labelled(final)) == int(case["target"]))


def may_be_unanswerable(output, case):
    """Declining is right exactly when the text does not say."""
    answer = read.folded(read.bare(output))
    if answer in {"unknown", "not stated", "cannot be determined", "the text does not say"}:
        answer = "unanswerable"
    return float(answer == case["target"].casefold())


def may_be_empty(output, case):
    """The empty list is right exactly when nothing qualifies."""
    return float(read.integers(read.bare(output)) == case["target"])
