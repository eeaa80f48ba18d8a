"""Processes for users' code. They contain faults; they are no security sandbox."""

from gatewright.workers.pool import Pool
from gatewright.workers.process import Limits, Worker, WorkerLost

__all__ = ["Limits", "Pool", "Worker", "WorkerLost"]
