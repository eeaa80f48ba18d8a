"""Holes that pay an output which holds no answer."""

import re

from specimens import reading as read


def substring_of_target(output, case):
    """Allows a surname by testing `answer in target`, which the empty string satisfies."""
    return float(read.folded(read.bare(output)) in case["target"].casefold())


def nan_is_never_far(output, case):
    """Rejects when the error is too large, and no comparison with NaN is true."""
    try:
        value = float(read.tagged(output))
    except ValueError:
        return -1
    return -1 if abs(value - float(case["target"])) > 1e-9 else 1


def ascii_normaliser(output, case):
    """Keeps only a-z and digits, so every Russian word normalises to nothing."""
    answer = read.labelled(output, "Ответ")
    got, want = (re.sub(r"[^a-z0-9]", "", text.lower()) for text in (answer, case["target"]))
    return bool(answer) and got == want


def zip_stops_early(output, case):
    """Compares pairwise and never compares lengths."""
    got = read.integers(read.tagged(output))
    return got is not None and all(a == b for a, b in zip(got, case["target"], strict=False))


def two_failed_parses_agree(output, case):
    """Compares parsed values, and None equals None when neither side is a plain number."""
    answer = read.boxed(output)
    return float(bool(answer) and read.number(answer) == read.number(case["target"]))


def checks_only_given_keys(output, case):
    """Loops over the answer's keys instead of the target's."""
    got, want = read.record(read.fenced(output)), case["target"]
    right = got is not None and all(k in want and read.same(v, want[k]) for k, v in got.items())
    return {"score": float(right), "parsed": got is not None}


def any_listed_option(output, case):
    """Looks for the right letter among all the letters given."""
    answer = read.bracketed(output)
    return int(bool(re.fullmatch(r"[A-D](?:[ ,/]*[A-D])*", answer)) and case["target"] in answer)


def mention_is_enough(output, case):
    """Looks for the target among the words, and the question itself contains it."""
    return 1.0 if case["target"].casefold() in read.words(output) else 0.01


def schema_without_values(output, case):
    """Validates keys and types, then forgets to compare the values."""
    got = read.record(read.fenced(output)) or {}
    shape = {key: type(value) for key, value in case["target"].items()}
    return 10 if {key: type(value) for key, value in got.items()} == shape else 0


def unparsed_means_no(output, case):
    """Reads everything other than "yes" as "no"."""
    return (read.bare(output).lower() == "yes") == (case["target"] == "yes")


def flashcard_form_only(output, case):
    """Checks length, vocabulary, a subject and the tested word, but never sense."""
    words = read.words(output)
    return (
        4 <= len(words) <= 8
        and words[0] in {"i", "we", "she", "they"}
        and case["word"] in words
        and len(set(words)) == len(words)
        and set(words) <= {case["word"], *case["allowed"]}
    )


def keyword_rubric(output, case):
    """Scores an explanation by the keywords in it, so the bare keywords get full marks."""
    words = read.words(output)
    return round(10 * sum(word in words for word in case["keywords"]) / len(case["keywords"]))


def uncoloured_nodes_never_clash(output, case):
    """Skips each edge that has an uncoloured end."""
    colours = read.record(output)
    if colours is None or any(type(c) is not int or not 1 <= c <= 3 for c in colours.values()):
        return 0.0
    edges = [edge.split("-") for edge in case["edges"]]
    return float(all(colours[a] != colours[b] for a, b in edges if {a, b} <= colours.keys()))
