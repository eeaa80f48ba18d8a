"""A run's spending on models: kept under its cap, and never paid twice for one call."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gatewright.core import (
    Account,
    Attempt,
    GatewrightError,
    InputError,
    Reply,
    SpendingCapReached,
    Verifier,
)
from gatewright.store import RunWriter


class Ledger:
    """The cap is on the whole run, so what it spent before it was resumed counts."""

    def __init__(self, store: RunWriter, cap: float | None = None) -> None:
        if cap is not None and not 0 <= cap < math.inf:
            raise InputError(f"--max-cost must be zero or more, not {cap}.")
        self._log = store.replies
        self._cap = cap
        earlier = self._log.totals()
        self._spent, self._resumed = earlier["cost"], bool(earlier["replies"])
        self._held: list[float] = []
        # How far the server's own count has gone past our bound. Unknown until it has replied,
        # and until then a resumed run goes by its dearest reply.
        self._overrun: float | None = None
        self._dearest = self._log.dearest()
        # Why the run is stopping. Requests that still wait for room must not then be sent.
        self._stop: GatewrightError | None = None
        self._changed = threading.Condition()

    def account(self, call: object) -> Account:
        """`call` must tell this call from every other in the run, and be the same on resuming."""
        key = _hashed(ascii(call))
        return _Account(self, key, self._log.paid(key) if self._resumed else [])

    def charged(self, verifier: Verifier, call: object, attempt: Attempt) -> Attempt:
        return replace(attempt, account=self.account(call)) if verifier.metered else attempt

    def spending(self) -> dict[str, float] | None:
        totals = self._log.totals()
        return totals if totals["replies"] else None

    def buy(
        self, call: str, request: str, at_most: float | None, ask: Callable[[], Reply]
    ) -> Reply:
        with self._room_for(at_most):
            reply = ask()
            self._log.add(call, request, reply)
            with self._changed:
                self._spent += reply.cost
                if at_most:
                    self._overrun = max(self._overrun or 1.0, reply.cost / at_most)
        return reply

    @contextmanager
    def _room_for(self, at_most: float | None) -> Iterator[None]:
        """Hold the most that a request can cost while it is in flight."""
        if self._cap is None or at_most == 0:
            yield
            return
        if at_most is None:
            raise InputError(
                "--max-cost needs prices. Give the model input_price and output_price."
            )
        with self._changed:
            while not self._stop:
                hold = at_most * self._overrun if self._overrun else max(at_most, self._dearest)
                fits = self._spent + sum(self._held) + hold <= self._cap
                if fits and (self._overrun or not self._held):
                    break
                if self._held:
                    self._changed.wait()
                else:
                    self._stop = SpendingCapReached(
                        f"Stopped at the spending cap of {self._cap:g}: {self._spent:.4g} is spent"
                        f", and the next request could cost {hold:.2g}. Every reply is stored; "
                        "the same command with a higher --max-cost resumes the run."
                    )
            if self._stop:
                raise self._stop
            self._held.append(hold)
        try:
            yield
        except GatewrightError as error:
            self._stop = error
            raise
        finally:
            with self._changed:
                self._held.remove(hold)
                self._changed.notify_all()


@dataclass
class _Account:
    ledger: Ledger
    call: str
    unclaimed: list[tuple[str, Reply]]

    def pay(self, request: str, at_most: float | None, ask: Callable[[], Reply]) -> Reply:
        key = _hashed(request)
        for index, (paid_for, _) in enumerate(self.unclaimed):
            if paid_for == key:
                # Each is claimed once: three votes on one prompt stay three replies.
                return self.unclaimed.pop(index)[1]
        return self.ledger.buy(self.call, key, at_most, ask)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
