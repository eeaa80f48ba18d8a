"""Long-lived workers, lent to one thread at a time and replaced when they are lost."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gatewright.workers.process import Limits, Worker


class Pool:
    """Starts a worker when none is idle, so there are as many as there are calling threads."""

    def __init__(self, limits: Limits, command: str | None = None) -> None:
        self._limits = limits
        self._command = command
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()

    @contextmanager
    def borrow(self) -> Iterator[Worker]:
        with self._lock:
            worker = self._idle.pop() if self._idle else Worker(self._limits, self._command)
            self._busy.add(worker)
        try:
            yield worker
        except BaseException:
            worker.stop()  # its unread replies would be taken for the next caller's
            raise
        finally:
            with self._lock:
                self._busy.discard(worker)
                if worker.alive:
                    self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            workers, self._idle = [*self._idle, *self._busy], []
        for worker in workers:
            worker.stop()
