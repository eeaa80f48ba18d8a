"""The search for what a verifier pays wrongly, refuses wrongly, and cannot survive."""

from gatewright.attack.finding import AttackResult, Finding
from gatewright.attack.job import attack

__all__ = ["AttackResult", "Finding", "attack"]
