"""Cheats and honest changes, labelled by construction, which can be planted in any repository."""

from gatewright.change.controls.job import run_controls

__all__ = ["run_controls"]
