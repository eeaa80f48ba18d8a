"""Proportions with exact intervals."""

import threading
from importlib import import_module

from gatewright.core import Rate

_TAIL = 0.025


def preload() -> None:
    """Import scipy in the background, while a job is waiting for its verifier anyway."""
    threading.Thread(target=import_module, args=["scipy.special"]).start()


def rate(count: int, total: int, errors: int = 0) -> Rate:
    """`count` of `total` with the exact (Clopper-Pearson) two-sided 95% interval."""
    from scipy.special import betaincinv

    if not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is no proportion")
    low = float(betaincinv(count, total - count + 1, _TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - _TAIL)) if count < total else 1.0
    return Rate(count, total, errors, count / total if total else None, low, high)
