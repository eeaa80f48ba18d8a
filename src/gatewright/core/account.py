"""Account: what a verifier pays a model through, so that a run can cap and keep its spending."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model wrote, how it ended, and what it cost. `tokens` is (read, written)."""

    text: str
    ending: Literal["complete", "truncated", "refused"] = "complete"
    tokens: tuple[int, int] = (0, 0)
    cost: float = 0.0


class Account(Protocol):
    """Belongs to one attempt, so no other attempt, and no repeat, can be given its replies."""

    def pay(self, request: str, at_most: float | None, ask: Callable[[], Reply]) -> Reply:
        """Call `ask`, unless this attempt paid for the request before it was interrupted.

        `at_most` bounds the cost, and is None for a model without prices.
        """
