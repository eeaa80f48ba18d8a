"""A program in any language as a Verifier: one JSON line in, one JSON line out."""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from gatewright.core import Attempt, Verdict, Verifier, VerifierError
from gatewright.verifiers.fingerprint import fingerprint
from gatewright.verifiers.results import is_result, read_result
from gatewright.verifiers.signature import row_with_output
from gatewright.workers import Limits, Luggage, Pool, Worker, WorkerLost

_SHELL_WORDS = ("cd", "exec", "export", "for", "if", "read", "set", "source", "while", "exit")
_FIRST_REPLY_SECONDS = 10.0
_MAX_SILENT_STARTS = 3
_TWO_REPLIES = "wrote two replies to one line; send logs to standard error"


class CommandVerifier(Verifier):
    """The shell runs the command. Outputs reach it on standard input only, never as arguments."""

    def __init__(self, command: str, limits: Limits, pass_at: float | None = None) -> None:
        self.name = f"cmd:{command}"
        self.pass_at = pass_at
        self.concurrency = limits.workers
        self._limits = limits
        self._pool = Pool(limits, command)
        self._start_seconds = max(0.0, _FIRST_REPLY_SECONDS - limits.timeout)
        self._has_answered = False
        self._silent_starts = 0
        # Set for a program that answers only once its input ends: each call then gets a process.
        self._needs_end = False
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise VerifierError(f"Cannot read the command {command!r}: {error}.") from None
        program = self._words[0] if self._words else ""
        is_plain = program not in _SHELL_WORDS and re.fullmatch(r"(\w|[./])[\w./-]*|", program)
        if is_plain and not shutil.which(program):
            raise VerifierError(
                f"Cannot run {program!r}: no such program, or it is not executable. "
                "Write the command as you would in a shell, such as 'cmd:node grader.js'."
            )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([self._words, self.pass_at], map(Path, self._files))

    @property
    def _files(self) -> list[str]:
        # os.path.isfile, unlike Path.is_file, bears an inline script that is too long for a path.
        return list(filter(os.path.isfile, self._words))

    def judge(self, attempts: Sequence[Attempt]) -> Iterator[Verdict]:
        for attempt in attempts:
            row = row_with_output(attempt)
            yield self._verdict({**row, "case": row})

    def _verdict(self, request: object) -> Verdict:
        with self._pool.borrow() as worker:
            is_fresh = not worker.calls
            try:
                return self._ask(worker, request, self._needs_end)
            except WorkerLost as error:
                lost = error
        if not is_fresh and str(lost).startswith("exited with status 0"):
            return self._verdict(request)  # it answered the last line, and was done
        if not self._has_answered:
            return self._diagnose(request, lost)
        return Verdict.error(lost.fault, str(lost))

    def _diagnose(self, request: object, lost: WorkerLost) -> Verdict:
        """It has never answered. Is that this output's doing, or is the command itself at fault?"""
        with self._pool.borrow() as worker:
            try:
                if lost.fault != "timeout":
                    worker.unread(1.0)
                    return Verdict.error(lost.fault, str(lost))
                self._start_seconds = 0.0
                verdict = self._ask(worker, request, then_end=True)
                self._needs_end = True
                return verdict
            except WorkerLost as error:
                if lost.fault != "timeout":
                    raise VerifierError(f"{self.name} ends before any input: it {error}.") from None
        self._silent_starts += 1
        if self._silent_starts >= _MAX_SILENT_STARTS:
            raise VerifierError(
                f"{self.name} has answered nothing: {lost}. It must write one line of JSON, such "
                'as 1 or {"score": 1}, for each line that it reads.'
            )
        return Verdict.error(lost.fault, str(lost))

    def _ask(self, worker: Worker, request: object, then_end: bool) -> Verdict:
        began, is_fresh = time.monotonic(), not worker.calls
        deadline = began + self._limits.timeout + self._start_seconds * is_fresh
        worker.calls += 1
        worker.send(request, then_end)
        stray = b""
        try:
            while not _is_reply(line := worker.receive(deadline)):
                stray = line.strip() or stray
        except WorkerLost as lost:
            printed = f"; it printed {stray.decode(errors='replace')!r:.100}, which is no score"
            raise WorkerLost(lost.fault, str(lost) + printed * bool(stray)) from None
        if not self._has_answered:
            self._has_answered, self._start_seconds = True, time.monotonic() - began
        # A second reply would be taken for the next output's. Start-up is when one is likeliest.
        extra: list[bytes] = []
        with suppress(WorkerLost):
            extra = worker.unread(0.1 if is_fresh and not then_end else 0)
        if then_end or any(map(_is_reply, extra)):
            worker.stop()
        if any(map(_is_reply, extra)):
            return Verdict.error("no-score", _TWO_REPLIES)
        return read_result(json.loads(line), self.pass_at)

    def close(self) -> None:
        self._pool.close()

    @cached_property
    def _luggage(self) -> Luggage:
        return Luggage.pack(each for each in self._files if not Path(each).is_absolute())

    def __getstate__(self) -> dict[str, Any]:
        return {"_luggage": self._luggage, **vars(self), "_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pool = Pool(self._luggage.unpack(self._limits)[1], self.name.removeprefix("cmd:"))


def _is_reply(line: bytes) -> bool:
    try:
        return is_result(json.loads(line))
    except (ValueError, RecursionError):
        return False
