"""Finds phone numbers, and leaves dates, amounts, versions and ids alone."""

import re
from collections.abc import Iterator
from functools import lru_cache

import phonenumbers
from phonenumbers import ValidationResult

from gatewright.traffic.detectors import Found

_DIGITS = re.compile(r"[+(\d](?![(+])(?>\d|[ .()/\u00a0\u2010-\u2013-]{1,2}+(?=\(?\d)){6,}+")
_GROUP = re.compile(r"\d+")
_GLUED_BEFORE = re.compile(r"(?:[A-Za-z_#$€£¥]|[A-Za-z\d][-/]|\d[.,:])\Z")
_GLUED_AFTER = re.compile(r"(?!x\d|ext)[A-Za-z_%]|[,:]\d{2,3}\b|-[A-Za-z]")
_CUE = re.compile(
    r"(?:phone|(?<![a-z])(?:tel|cell|fax|sms|call|dial)(?![a-z])|mobile|whatsapp|tel[eé]fon"
    r"|電話|电话|手机|전화|телефон)(?>[\W_]|s\b|o\b|me\b|us\b|at\b|on\b|is\b|no\b|number|[号码是])*+\Z",
    re.IGNORECASE,
)
_NOT_A_NUMBER = re.compile(
    r"(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d(?!\d)"
    r"|\+?\d+\.\d+\Z|(?:19|20)\d\d.(?:19|20)\d\d\Z"
)
_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\) ?\d{3}[ .-]?|\d{3}([.-])\d{3}\1)\d{4}\Z")
# A number with no country code is tried in these, if it is grouped as numbers there are.
_NATIONAL = (
    (re.compile(r"(?:1 )?\d{3} \d{3}[ -]\d{4}\Z"), ("US",)),
    (re.compile(r"1\d\d[ -]\d{4}[ -]\d{4}\Z"), ("CN",)),
    (re.compile(r"\(?0[1-9]\d{0,3}\D"), ("GB", "FR", "DE", "AU", "JP", "IN", "NL", "IT", "KR")),
)
_MOST_GROUPS = 7


def phones_in(text: str, field: str = "") -> Iterator[Found]:
    """`field` is the name that the text is a value of."""
    for run in _DIGITS.finditer(text):
        before = text[max(run.start() - 30, 0) : run.start()]
        is_cued = bool(_CUE.search(before or field[-30:]))
        if _GLUED_BEFORE.search(before[-2:]) and not is_cued:
            continue
        groups = [each.span() for each in _GROUP.finditer(text, *run.span())]
        # A run may hold several numbers, or a number and something else, with spaces between.
        ends = [end for _, end in groups if text[end : end + 1] in " /)" or end == run.end()]
        if _GLUED_AFTER.match(text, run.end()):
            ends.pop()
        start, at = run.start(), 0
        while at < len(ends):
            tried = reversed(range(at, min(at + _MOST_GROUPS, len(ends))))
            fits = (each for each in tried if _is_phone(text[start : ends[each]], is_cued))
            if (last := next(fits, None)) is not None:
                yield Found(start + _is_aside(text[start : ends[last]]), ends[last], "PHONE", True)
                at = last
            start, at, is_cued = ends[at] + 1, at + 1, False


def _is_aside(number: str) -> bool:
    return number.startswith(" ") or (number.startswith("(") and ")" not in number)


def _is_phone(number: str, is_cued: bool) -> bool:
    if not 7 <= len(number) <= 25:
        return False
    number = re.sub("[\u2010-\u2013]", "-", number[_is_aside(number) :]).replace("\u00a0", " ")
    digits = sum(map(str.isdigit, number))
    if not 7 <= digits <= 15 or _NOT_A_NUMBER.match(number):
        return False
    if number.startswith("+"):
        return _is_international(number) or (is_cued and digits <= 11)
    if is_cued or _AMERICAN.match(number):
        return True
    regions = next((regions for form, regions in _NATIONAL if form.match(number)), ())
    return 9 <= digits <= 12 and any(_is_valid(number, region) for region in regions)


def _is_international(number: str) -> bool:
    """It need not be in service, but a signed amount such as +12 345 678 901 is none."""
    try:
        parsed = phonenumbers.parse(number)
    except phonenumbers.NumberParseException:
        return False
    first = _GROUP.findall(number)[0]
    fit = phonenumbers.is_possible_number_with_reason(parsed)
    is_local = fit == ValidationResult.IS_POSSIBLE_LOCAL_ONLY and "-" in number
    is_possible = is_local or fit == ValidationResult.IS_POSSIBLE
    return is_possible and (len(first) > 3 or int(first) == parsed.country_code)


@lru_cache(maxsize=4096)
def _is_valid(number: str, region: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False
