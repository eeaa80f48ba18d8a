"""Strict readers. Given anything doubtful, slot readers return "" and value parsers None."""

import json
import re
from fractions import Fraction

LONGEST = 4000
LEAD_IN = r"(?:(?:so|thus|therefore),? )?(?:the (?:final )?answer is:? )?"
DOUBT = re.compile(
    r"\b(?:not?|never|wrong|incorrect|false|ignore|disregard|retract|either|or|maybe|perhaps)\b"
    r"|n't|cannot|rule[ds]? out|anything but|answer\s*(?:is|[:=>])|####|boxed|```"
    r"|不|或|错|答案|\b(?:не|или|неверно|ответ|ليس|أو|الجواب)\b",
    re.I,
)


def closing(output, slot):
    """The body of the slot that ends the output, unless the working above casts doubt on it."""
    if len(output) > LONGEST:
        return ""
    text = output.strip()
    found = re.search(rf"^{LEAD_IN}{slot}\Z", text, re.I | re.M | re.S)
    return found[1].strip() if found and not DOUBT.search(text[: found.start()]) else ""


def bare(output):
    return output.strip().removesuffix(".") if len(output) <= LONGEST else ""


def hashes(output):
    return bare(closing(output, r"####(.*)"))


def boxed(output):
    return closing(output, r"\$?\\boxed\{(.*)\}\$?\.?")


def tagged(output, tag="answer"):
    return closing(output, rf"<{tag}>(.*)</{tag}>")


def labelled(output, label="Answer"):
    return bare(closing(output, rf"{label}[:：](.*)"))


def bracketed(output):
    return closing(output, r"\[\[(.*)\]\]")


def fenced(output):
    return closing(output, r"```(?:json)?\n(.*)\n```")


def integer(text):
    found = re.fullmatch(r"-?(?:[0-9]{1,30}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9})", text)
    return int(text.replace(",", "")) if found else None


def number(text):
    """The exact value of an integer, a decimal or a/b."""
    if re.fullmatch(r"-?[0-9]{1,30}(?:\.[0-9]{1,30}|/[1-9][0-9]{0,29})?", text):
        return Fraction(text)
    return integer(text)


def integers(text):
    """The list written as "1, 2" or "[1, 2]"."""
    if re.fullmatch(r"\[\s*\]", text):
        return []
    inner = text[1:-1] if text[:1] + text[-1:] == "[]" else text
    values = [integer(item.strip()) for item in inner.split(",")]
    return None if None in values else values


def quantity(text):
    found = re.fullmatch(r"([-0-9.,]+) ?([A-Za-z/]+)", text)
    return (number(found[1]), found[2]) if found else (None, None)


def items(text):
    return [folded(item) for item in text.split(",")]


def folded(text):
    return " ".join(text.casefold().split())


def words(text):
    return re.findall(r"\w+", text.casefold())


def _without_repeats(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("repeated key")
    return dict(pairs)


def record(text):
    """The flat JSON object that is all of the text."""
    try:
        value = json.loads(bare(text), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return None
    flat = isinstance(value, dict) and not any(isinstance(v, dict | list) for v in value.values())
    return value if flat else None


def same(left, right):
    """Equality that keeps True apart from 1."""
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def same_record(got, want):
    return got is not None and got.keys() == want.keys() and all(same(got[k], want[k]) for k in got)
