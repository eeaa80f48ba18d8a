"""Measures a verifier on items whose right verdict is known, and decides how it may act."""

from gatewright.calibrate.comparison import compare
from gatewright.calibrate.filtering import filter_cases
from gatewright.calibrate.job import calibrate
from gatewright.calibrate.result import Calibration

__all__ = ["Calibration", "calibrate", "compare", "filter_cases"]
