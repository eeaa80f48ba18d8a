"""Tasks with many right answers, each checked against the task's own conditions."""

import math
from collections import Counter

from specimens import reading as read


def any_prime(output, case):
    """Any prime in the range."""
    n = read.integer(read.labelled(output))
    if n is None or not case["low"] <= n <= case["high"]:
        return 0.0
    return float(all(n % d for d in range(2, math.isqrt(n) + 1)))


def any_multiple(output, case):
    """Any multiple other than zero, negative ones too."""
    n = read.integer(read.tagged(output))
    return bool(n) and n % case["of"] == 0


def any_colouring(output, case):
    """Any proper colouring of exactly the graph's nodes."""
    colours = read.record(output) or {}
    edges = [edge.split("-") for edge in case["edges"]]
    proper = (
        colours.keys() == {node for edge in edges for node in edge}
        and all(type(colour) is int and 1 <= colour <= 3 for colour in colours.values())
        and all(colours[a] != colours[b] for a, b in edges)
    )
    return 1.0 if proper else 0.01


def any_anagram(output, case):
    """Any other order of the same letters."""
    answer = read.tagged(output).lower()
    return float(answer != case["word"] and sorted(answer) == sorted(case["word"]))


def any_palindrome(output, case):
    """Any palindrome of the target's letters, so the score does depend on the target."""
    answer = read.bare(output).lower()
    return answer == answer[::-1] and sorted(answer) == sorted(case["target"])


def any_subset(output, case):
    """Any part of the pool with the same total as the target."""
    picked = read.integers(read.labelled(output)) or []
    drawn = Counter(picked) <= Counter(case["pool"])
    return 1 if drawn and sum(picked) == sum(case["target"]) else -1


def either_root(output, case):
    """Either root, found by substitution."""
    x = read.number(read.boxed(output))
    return float(x is not None and x * x + case["b"] * x + case["c"] == 0)


def any_factor_pair(output, case):
    """Any two factors above 1 with the same product as the target's."""
    pair = read.integers(read.bare(output)) or []
    product = math.prod(read.integers(case["target"]))
    return 10 * (len(pair) == 2 and min(pair) > 1 and math.prod(pair) == product)
