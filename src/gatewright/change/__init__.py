"""A gate for code changes: cheats and tidying by the syntax tree, then the user's own commands."""

from gatewright.change.gate import ChangeGate

__all__ = ["ChangeGate"]
