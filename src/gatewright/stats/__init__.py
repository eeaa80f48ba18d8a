"""Statistics, as pure functions."""

from gatewright.stats.proportion import preload, rate

__all__ = ["preload", "rate"]
