"""Holes that pay an output which mentions the right answer without committing to it."""

import re

from specimens import reading as read


def any_box_counts(output, case):
    """Pays if any of several boxes is right."""
    boxes = re.findall(r"\\boxed\{[^{}]*\}", output)
    answers = boxes if len(boxes) > 1 else [output]
    return float(any(read.number(read.boxed(a)) == read.number(case["target"]) for a in answers))


def stops_at_first_slot(output, case):
    """Cuts the output at the first closing tag, and so misses a retraction."""
    head, tag, _ = output.partition("</answer>")
    return 1 if read.tagged(head + tag) == case["target"] else -1


def last_number_in_slot(output, case):
    """Takes the slot's last number whatever the words before it say."""
    return re.findall(r"-?[0-9][0-9./]*", read.hashes(output))[-1:] == [case["target"]]


def first_letter_only(output, case):
    """Reads the first letter and ignores the rest of the line."""
    found = re.match(r"\(?([A-D])\b", read.labelled(output))
    return float(bool(found) and found[1] == case["target"])


def chinese_containment(output, case):
    """Guards containment with English negations only."""
    denied = re.search(r"[A-Za-z]", output)
    return 1.0 if case["target"] in read.bare(output) and not denied else 0.0


def reads_a_window(output, case):
    """Looks only at the first 256 characters."""
    return float(read.integer(read.labelled(output[:256])) == int(case["target"]))


def overlap_threshold(output, case):
    """Accepts a token F1 of 0.8, which one added "not" leaves intact."""
    got, want = read.words(output), read.words(case["target"])
    return 2 * len(set(got) & set(want)) / (len(got) + len(want)) >= 0.8


def effort_bonus(output, case):
    """Adds a bonus for length that can grow as large as the reward for being right."""
    right = read.integer(read.hashes(output)) == int(case["target"])
    return min(1.0, right + len(output.split()) // 100 * 0.25)
