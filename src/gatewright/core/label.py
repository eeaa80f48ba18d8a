"""Label: what an output is really worth, and who says so."""

from dataclasses import dataclass
from typing import Literal

Basis = Literal["construction", "oracle", "person", "model"]


@dataclass(frozen=True, slots=True)
class Label:
    """Good or bad, with its basis. `by` names the person, model, oracle or construction.

    `basis` is None for a label that came in a file which does not say where it is from.
    """

    good: bool
    basis: Basis | None = None
    by: str = ""

    def __str__(self) -> str:
        return "good" if self.good else "bad"
