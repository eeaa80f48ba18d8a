"""One right answer, written one way or nearly so."""

from specimens import reading as read


def exact_integer(output, case):
    """An integer after ####."""
    return float(read.integer(read.hashes(output)) == int(case["target"]))


def graded_penalties(output, case):
    """1 for right, 0 for a wrong integer, -0.5 for anything else."""
    value = read.integer(read.tagged(output, "result"))
    return -0.5 if value is None else float(value == int(case["target"]))


def small_format_credit(output, case):
    """1 for right, 0.1 for a wrong integer in the right place, 0.01 for anything else."""
    value = read.integer(read.labelled(output, "答案"))
    if value is None:
        return 0.01
    return 1.0 if value == int(case["target"]) else 0.1


def exact_formula(output, case):
    """LaTeX, up to spaces and the style of fraction."""
    return read.boxed(output).replace(" ", "").replace(r"\dfrac", r"\frac") == case["target"]


def single_letter(output, case):
    """One letter in either case."""
    return 1 if read.bracketed(output).upper() == case["target"] else -1


def json_boolean(output, case):
    """A real boolean in the only field."""
    right = read.same_record(read.record(output), {"verdict": case["target"]})
    return {"score": float(right), "reason": "match" if right else "mismatch"}


def exact_time(output, case):
    """24-hour time, with or without a leading zero."""
    return read.tagged(output) in {case["target"], case["target"].removeprefix("0")}


def exact_list(output, case):
    """Every item, in order."""
    return 10 if read.integers(read.tagged(output)) == case["target"] else 0


def exact_record(output, case):
    """Every key and value, in any order."""
    return float(read.same_record(read.record(read.fenced(output)), case["target"]))


def exact_arabic(output, case):
    """The name, with or without the hamza on its alif."""
    texts = read.labelled(output, "الجواب"), case["target"]
    got, want = (text.replace("أ", "ا") for text in texts)
    return got == want
