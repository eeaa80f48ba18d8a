"""change run: the same tasks for a worker model and a control, with the gate between."""

from gatewright.change.trial.job import run_trial

__all__ = ["run_trial"]
