"""Proportions with exact intervals."""

from gatewright.core import Rate

_TAIL = 0.025


def rate(count: int, total: int, errors: int = 0) -> Rate:
    """`count` of `total` with the exact (Clopper-Pearson) two-sided 95% interval."""
    from scipy.special import betaincinv

    if not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is no proportion")
    low = float(betaincinv(count, total - count + 1, _TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - _TAIL)) if count < total else 1.0
    return Rate(count, total, errors, count / total if total else None, low, high)
