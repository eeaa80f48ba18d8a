"""Proportions with exact intervals.

The interval is solved for directly: importing scipy for its beta quantile takes longer than the
whole search does on a quick verifier.
"""

from functools import lru_cache
from math import exp, lgamma, log, log1p

from gatewright.core import Rate

_TAIL = 0.025


def rate(count: int, total: int, errors: int = 0) -> Rate:
    """`count` of `total` with the exact (Clopper-Pearson) two-sided 95% interval."""
    if not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is no proportion")
    low, high = _lower_bound(count, total), 1 - _lower_bound(total - count, total)
    return Rate(count, total, errors, count / total if total else None, low, high)


@lru_cache(maxsize=4096)  # a watch or a calibration asks for the same small counts again and again
def _lower_bound(count: int, total: int) -> float:
    """The chance at which `count` or more successes become as rare as the tail."""
    if count == 0:
        return 0.0
    low, high = 0.0, count / total
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(count, total, middle) < _TAIL else (low, middle)
    return low


def _at_least(count: int, total: int, chance: float) -> float:
    """The binomial tail, for a `chance` below count / total, where its terms only fall."""
    ways = lgamma(total + 1) - lgamma(count + 1) - lgamma(total - count + 1)
    term = tail = exp(ways + count * log(chance) + (total - count) * log1p(-chance))
    while term > tail * 1e-14:
        term *= (total - count) / (count + 1) * chance / (1 - chance)
        tail, count = tail + term, count + 1
    return tail
