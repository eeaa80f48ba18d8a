"""What runs on a Dask worker: it keeps each verifier, and so its processes, between batches."""

import pickle
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.core import Attempt, Verdict, Verifier

# The run that sent it, and the hash of its pickle.
Key = tuple[str, str]

# A client that is killed dismisses nothing.
IDLE_SECONDS = 120.0


@dataclass
class _Guest:
    verifier: Verifier
    calls_under_way: int = 0
    last_used: float = 0.0
    is_dismissed: bool = False


_guests: dict[Key, _Guest] = {}
_lock = threading.Lock()


def judge_batch(key: Key, payload: bytes, attempts: Sequence[Attempt]) -> list[Verdict]:
    """The verdicts up to the first hang, after which the caller may want no more."""
    with _lock:
        if key not in _guests:
            _guests[key] = _Guest(pickle.loads(payload))
            threading.Thread(target=_dismiss_when_idle, args=[key], daemon=True).start()
        guest = _guests[key]
        guest.calls_under_way += 1
    verdicts = []
    try:
        for verdict in guest.verifier.judge(attempts):
            verdicts.append(verdict)
            if verdict.fault == "timeout" or guest.is_dismissed:
                return verdicts
    finally:
        with _lock:
            guest.calls_under_way -= 1
            guest.last_used = time.monotonic()
        if guest.is_dismissed:
            guest.verifier.close()
    if len(verdicts) != len(attempts):
        raise ValueError(f"{guest.verifier.name} gave {len(verdicts)} verdicts for {len(attempts)}")
    return verdicts


def dismiss(run: str) -> None:
    with _lock:
        leaving = [_guests.pop(key) for key in list(_guests) if key[0] == run]
    for guest in leaving:
        guest.is_dismissed = True
        guest.verifier.close()


def _dismiss_when_idle(key: Key) -> None:
    while guest := _guests.get(key):
        time.sleep(IDLE_SECONDS / 4)
        with _lock:
            if guest.calls_under_way or time.monotonic() < guest.last_used + IDLE_SECONDS:
                continue
            _guests.pop(key, None)
        guest.verifier.close()
