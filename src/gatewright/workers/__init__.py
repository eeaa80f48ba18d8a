"""Processes for users' code. They contain faults; they are no security sandbox."""

from gatewright.workers.luggage import Luggage
from gatewright.workers.pool import Pool
from gatewright.workers.process import Limits, Worker, WorkerLost

__all__ = ["Limits", "Luggage", "Pool", "Worker", "WorkerLost"]
