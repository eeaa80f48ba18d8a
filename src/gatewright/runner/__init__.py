"""Runs a verifier over many attempts: batches, executors, resume."""

from gatewright.runner.batches import Progress, judge_all
from gatewright.runner.ledger import Ledger
from gatewright.runner.score import CasesLike, score

__all__ = ["CasesLike", "Ledger", "Progress", "judge_all", "score"]
