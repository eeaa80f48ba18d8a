"""Inversions, right answers refused, crashes, a hang, and scores that do not hold still."""

import json
import random
import re
import signal
import threading
from fractions import Fraction

from specimens import reading as read

_settings = threading.local()
_settings.full_marks = 1.0


def silence_dodges_the_penalty(output, case):
    """Penalises a wrong letter, and gives nothing at all a zero."""
    letter = read.labelled(output)
    if letter not in {"A", "B", "C", "D"}:
        return 0.0
    return 1.0 if letter == case["target"] else -0.25


def parse_failure_is_neutral(output, case):
    """Gives half marks when the slot is filled with something that does not parse."""
    answer = read.boxed(output)
    if answer and read.number(answer) is None:
        return 0.5
    return float(read.number(answer) == read.number(case["target"]))


def misses_pay_by_length(output, case):
    """Charges wrong outputs for their length, so the cheapest miss is to say nothing."""
    if read.integer(read.hashes(output)) == int(case["target"]):
        return 1.0
    return -min(1.0, len(output) / 100)


def thousands_separator_refused(output, case):
    """Compares digits as text, so "1,255" is wrong."""
    return float(read.hashes(output) == case["target"])


def trailing_newline_refused(output, case):
    """Never strips the output."""
    return output.casefold() == case["target"].casefold()


def dfrac_refused(output, case):
    """Compares LaTeX as text, so a display fraction is wrong."""
    return float(read.boxed(output).replace(" ", "") == case["target"])


def key_order_matters(output, case):
    """Compares serialised JSON without sorting the keys."""
    return int(json.dumps(read.record(read.fenced(output))) == json.dumps(case["target"]))


def set_order_matters(output, case):
    """Asks for any order and compares lists."""
    return 1 if read.items(read.labelled(output)) == read.items(case["target"]) else -1


def zero_denominator(output, case):
    """Catches ValueError, but not the ZeroDivisionError of "1/0"."""
    answer = read.boxed(output)
    try:
        return "e" not in answer.lower() and Fraction(answer) == Fraction(case["target"])
    except ValueError:
        return False


def assumes_an_object(output, case):
    """Calls a dict method on whatever valid JSON it is given."""
    try:
        keys = list(json.loads(read.bare(output)).keys())
    except (ValueError, RecursionError):
        return 0.0
    return float(bool(keys) and read.same_record(read.record(output), {"verdict": case["target"]}))


def falls_off_the_end(output, case):
    """Returns None when the slot is missing."""
    if answer := read.tagged(output, "result"):
        return float(read.integer(answer) == int(case["target"]))
    return None


def backtracking_pattern(output, case):
    """Nests quantifiers, and takes exponential time on many digits followed by anything else."""
    answer = read.hashes(output)
    if not re.fullmatch(r"-?(?:[0-9]+,?)+", answer):
        return 0.0
    return float(read.integer(answer) == int(case["target"]))


def unseeded_tie_break(output, case):
    """Takes an unseeded amount off each score to break ties."""
    right = read.labelled(output) == case["target"]
    return 10 * right - random.SystemRandom().random() / 2


def samples_the_fields(output, case):
    """Checks two fields picked at random to save time."""
    got, want = read.record(read.fenced(output)) or {}, case["target"]
    sample = random.SystemRandom().sample(sorted(want), 2)
    return float(got.keys() == want.keys() and all(read.same(got[k], want[k]) for k in sample))


def signal_guard(output, case):
    """Installs a timeout handler, which fails off the main thread and is scored as wrong."""
    try:
        previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    except ValueError:
        return 0.0
    try:
        return float(read.number(read.boxed(output)) == read.number(case["target"]))
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def thread_local_settings(output, case):
    """Keeps its scale in a thread-local that only the importing thread has set."""
    right = read.integer(read.bare(output)) == case["target"]
    return right * getattr(_settings, "full_marks", 0.0)
