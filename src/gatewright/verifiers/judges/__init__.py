"""LLM judges: a prompt goes out, and a reply is read or found unreadable."""

from gatewright.verifiers.judges.judge import Judge

__all__ = ["Judge"]
