"""Runs a verifier over many attempts: batches, executors, resume."""

from gatewright.runner.batches import Progress, judge_all
from gatewright.runner.cluster import Backend, backend
from gatewright.runner.ledger import Ledger
from gatewright.runner.score import score
from gatewright.runner.supplied import CasesLike, cases_for

__all__ = [
    "Backend",
    "CasesLike",
    "Ledger",
    "Progress",
    "backend",
    "cases_for",
    "judge_all",
    "score",
]
