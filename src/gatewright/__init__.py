"""gatewright tests verifiers: reward functions, gates, judges and exams.

The names in `__all__` are the public surface. They load at first use, to keep start-up quick.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatewright.attack import AttackResult, Finding, attack
    from gatewright.core import (
        Attempt,
        Case,
        Clause,
        GatewrightError,
        InputError,
        Label,
        Rate,
        Rule,
        Run,
        StoreError,
        Verdict,
        Verifier,
        VerifierError,
    )
    from gatewright.files import load_cases
    from gatewright.report import write_report
    from gatewright.runner import score
    from gatewright.store import Store
    from gatewright.verifiers import load_verifier

__all__ = [
    "AttackResult",
    "Attempt",
    "Case",
    "Clause",
    "Finding",
    "GatewrightError",
    "InputError",
    "Label",
    "Rate",
    "Rule",
    "Run",
    "Store",
    "StoreError",
    "Verdict",
    "Verifier",
    "VerifierError",
    "attack",
    "load_cases",
    "load_verifier",
    "score",
    "write_report",
]

# Every other public name is in core.
_HOMES = {
    "AttackResult": "attack",
    "Finding": "attack",
    "attack": "attack",
    "load_cases": "files",
    "write_report": "report",
    "score": "runner",
    "Store": "store",
    "load_verifier": "verifiers",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name == "__version__":
            return import_module("gatewright.core.version").VERSION
        if name not in __all__:
            raise AttributeError(f"module 'gatewright' has no attribute {name!r}")
        return getattr(import_module(f"gatewright.{_HOMES.get(name, 'core')}"), name)

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the subpackage `attack` would otherwise hide the function `attack`.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *__all__})


sys.modules[__name__].__class__ = _Package
