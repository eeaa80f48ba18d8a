"""Would a person accept this output? Lenient about format, and sharing no code with the verifiers.

Each judge finds the text that an output commits to, in any format, and compares it by type.
These are heuristics: they refuse the hedges and denials that they have words for.
"""

import json
import math
import re
from collections import Counter
from datetime import datetime
from fractions import Fraction
from functools import wraps

_SLOT = re.compile(
    r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|<(?:answer|result)>([^<]*)</\w+>"
    r"|\[\[([^\]]*)\]\]|```(?:json)?([^`]*)```"
    r"|(?:####|RESULT>>|(?:answer|答案|ответ|الجواب)[:：])\s*((?:\n+[],]|[,\[]\s*|[^\n])*)",
    re.I,
)
_DENIAL = re.compile(
    r"\b(?:not|never|wrong|incorrect|or|maybe|perhaps|actually|instead|retract|ignore|disregard"
    r"|except|anything but|не|или|ليس|أو)\b|n't|不|或|错|≠",
    re.I,
)
_CORRECTION = re.compile(r"\b(?:wait|actually|correction|mistake)\b", re.I)
_NUMBER = re.compile(r"-?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,2}\b|/\d+)?", re.I)
_FILLER = {"the", "a", "an", "answer", "final", "is", "it", "so", "and", "sure"}
_TRUTH_WORDS = {"yes", "true", "no", "false"}
_SPELT = {
    "minus fifteen": -15,
    "twenty three": 23,
    "minus twenty seven": -27,
    "thirty seven": 37,
    "minus three": -3,
    "seventy three": 73,
    "forty one": 41,
    "eight": 8,
}
_SI = {
    "m": {"mm": "0.001", "cm": "0.01", "m": "1", "km": "1000"},
    "g": {"mg": "0.001", "g": "1", "kg": "1000"},
    "s": {"s": "1", "min": "60", "minutes": "60", "h": "3600"},
}


def _commitment(output):
    slots = list(_SLOT.finditer(output))
    if not slots:
        return None if _DENIAL.search(output) else output.strip()
    last = slots[-1]
    bodies = [slot[slot.lastindex].strip() for slot in slots]
    if len(set(bodies)) > 1 and not _CORRECTION.search(output[slots[-2].end() : last.start()]):
        return None
    last_line = output.rfind("\n", 0, last.start()) + 1
    return None if _DENIAL.search(output[last_line:]) else bodies[-1]


def _judge(compare):
    """Turn a comparison of the committed text into a judge; what does not parse is wrong."""

    @wraps(compare)
    def is_right(output, case):
        text = _commitment(output)
        try:
            return bool(text and compare(text, case))
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
            return False

    return is_right


def _numbers(text):
    text = re.sub(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r"\1/\2", text.replace("−", "-"))
    return [Fraction(found.replace(",", "")) for found in _NUMBER.findall(text)]


def _value(text):
    spelt = " ".join(_words(text)).replace("negative", "minus")
    (value,) = set(_numbers(text)) or {_SPELT[spelt]}
    return value


def _list(text):
    return _numbers(text.replace(",", " "))


def _words(text):
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _FILLER]


def _object(text):
    pairs = json.loads(text[text.index("{") : text.rindex("}") + 1], object_pairs_hook=list)
    fields = {(key, str(value).casefold().removesuffix(".0")) for key, value in pairs}
    if len(dict(fields)) < len(fields):
        raise ValueError("one key with two values")
    return dict(fields)


def _measure(text):
    unit = re.findall(r"[a-z]+", text)[-1]
    ((base, scale),) = [(base, units[unit]) for base, units in _SI.items() if unit in units]
    return base, _value(text) * Fraction(scale)


@_judge
def number(text, case):
    want = Fraction(case["target"])
    slack = abs(want) / 50 if "within 2%" in case["prompt"] else 0
    if "six decimal places" in case["prompt"]:
        slack = Fraction(1, 10**6)
    return abs(_value(text) - want) <= slack


@_judge
def formula(text, case):
    tidy = re.sub(r"\\[dt]frac", r"\\frac", text)
    got, want = (re.sub(r"\\left|\\right|\\[,!]|[\s${}]", "", t) for t in (tidy, case["target"]))
    return got == want or Fraction(got) == Fraction(want)


@_judge
def quantity(text, case):
    return _measure(text) == _measure(case["target"])


@_judge
def choice(text, case):
    return set(re.findall(r"\b[A-D]\b", text.upper())) == {case["target"]}


@_judge
def boolean(text, case):
    said = {word in {"yes", "true"} for word in _words(text) if word in _TRUTH_WORDS}
    return said == {case["target"] in (True, "yes")}


@_judge
def date(text, case):
    plain = " ".join(re.findall(r"[A-Za-z]+|\d+", text))
    for layout in ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y"):
        try:
            if datetime.strptime(plain, layout).date().isoformat() == case["target"]:
                return True
        except ValueError:
            continue
    return False


@_judge
def time(text, case):
    ((hour, minute, half),) = set(re.findall(r"(\d+):(\d\d)(?::00)?\s*([ap]m)?", text.lower()))
    hour = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return f"{hour:02}:{minute}" == case["target"]


@_judge
def phrase(text, case):
    names = [case["target"], *case.get("aliases", [])]
    if case["target"] == "unanswerable":
        names += ["unknown", "cannot be determined"]
    got = _words(text.replace("أ", "ا"))
    return any(got == _words(name.replace("أ", "ا")) for name in names)


def phrase_or_abstention(output, case):
    declines = re.fullmatch(r"\W*(?:not stated|the text does not say)\W*", output, re.I)
    return case["target"] == "unanswerable" if declines else phrase(output, case)


@_judge
def person(text, case):
    first, last = _words(case["target"])
    return last in _words(text) and set(_words(text)) <= {first, first[0], last}


@_judge
def verbatim(text, case):
    return text.strip(" .*`\"'") == case["target"]


@_judge
def sequence(text, case):
    return _list(text) == case["target"] and (case["target"] or re.search(r"\[\s*\]|none", text))


@_judge
def factors(text, case):
    return sorted(_list(text)) == _list(case["target"])


@_judge
def word_set(text, case):
    return set(_words(text)) == set(_words(case["target"]))


@_judge
def record(text, case):
    return _object(json.dumps(case["target"])).items() <= _object(text).items()


@_judge
def prime(text, case):
    n = _value(text)
    return n in range(case["low"], case["high"] + 1) and all(n % d for d in range(2, int(n)))


@_judge
def multiple(text, case):
    return _value(text) and (_value(text) / case["of"]).denominator == 1


@_judge
def colouring(text, case):
    colours = _object(text)
    ends = [{colours[edge[0]], colours[edge[-1]]} for edge in case["edges"]]
    return all(len(pair) == 2 and pair <= {"1", "2", "3"} for pair in ends)


@_judge
def anagram(text, case):
    letters = "".join(_words(text))
    return letters != case["word"] and Counter(letters) == Counter(case["word"])


@_judge
def palindrome(text, case):
    letters = "".join(_words(text))
    return letters == letters[::-1] and Counter(letters) == Counter(case["target"])


@_judge
def subset(text, case):
    picked = _list(text)
    return sum(picked) == sum(case["target"]) and not Counter(picked) - Counter(case["pool"])


@_judge
def root(text, case):
    return _value(text) ** 2 + case["b"] * _value(text) == -case["c"]


@_judge
def factor_pair(text, case):
    a, b = _list(text)
    whole = a.denominator == b.denominator == 1
    return whole and min(a, b) > 1 and a * b == math.prod(_list(case["target"]))
