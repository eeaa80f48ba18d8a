"""Statistics, as pure functions."""

from gatewright.stats.proportion import rate

__all__ = ["rate"]
