"""A program in any language as a Verifier: one JSON line in, one JSON line out."""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gatewright.core import Attempt, Verdict, Verifier, VerifierError
from gatewright.verifiers.fingerprint import fingerprint
from gatewright.verifiers.results import read_result
from gatewright.workers import Limits, Pool, Worker, WorkerLost

_SHELL_WORDS = ("cd", "exec", "export", "for", "if", "read", "set", "source", "while", "exit")
_FIRST_START_SECONDS = 10.0


class CommandVerifier(Verifier):
    """The shell runs the command. Outputs reach it on standard input only, never as arguments."""

    def __init__(self, command: str, limits: Limits, pass_at: float | None = None) -> None:
        self.name = f"cmd:{command}"
        self.pass_at = pass_at
        self.concurrency = limits.workers
        self._limits = limits
        self._folder = limits.folder or Path()
        self._pool = Pool(limits, command)
        self._start_seconds: float | None = None
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise VerifierError(f"Cannot read the command {command!r}: {error}.") from None
        self._check_program(self._words[0] if self._words else "")

    def _check_program(self, program: str) -> None:
        if program in _SHELL_WORDS or not re.fullmatch(r"(\w|[./])[\w./-]*|", program):
            return
        if not shutil.which(self._folder.absolute() / program if "/" in program else program):
            raise VerifierError(
                f"Cannot run {program!r}: no such program, or it is not executable. "
                "Write the command as you would in a shell, such as 'cmd:node grader.js'."
            )

    @cached_property
    def fingerprint(self) -> str:
        named = [self._folder / word for word in self._words]
        # os.path.isfile, unlike Path.is_file, bears an inline script that is too long for a path.
        return fingerprint([self._words, self.pass_at], filter(os.path.isfile, named))

    def judge(self, attempts: Sequence[Attempt]) -> Iterator[Verdict]:
        for attempt in attempts:
            row = {**attempt.case.row(), "output": attempt.output}
            verdict = None
            while verdict is None:
                with self._pool.borrow() as worker:
                    verdict = self._ask(worker, {**row, "case": row})
            yield verdict

    def _ask(self, worker: Worker, request: object) -> Verdict | None:
        """None asks for a fresh worker: a program may answer once and exit."""
        fresh, began = not worker.calls, time.monotonic()
        allowance = (self._start_seconds or _FIRST_START_SECONDS) if fresh else 0
        worker.calls += 1
        worker.send(request)
        stray = b""
        while True:
            try:
                line = worker.receive(began + self._limits.timeout + allowance)
                value = json.loads(line)
            except WorkerLost as lost:
                if not fresh and str(lost).startswith("exited with status 0"):
                    return None
                return Verdict.error(lost.fault, str(lost) + self._hint(lost, stray))
            except (ValueError, RecursionError):
                stray = line.strip() or stray
                continue
            if any(_is_json(extra) for extra in worker.unread()):
                worker.stop()
                return Verdict.error("no-score", "wrote two replies; send logs to standard error")
            self._start_seconds = self._start_seconds or time.monotonic() - began
            return read_result(value, self.pass_at)

    def _hint(self, lost: WorkerLost, stray: bytes) -> str:
        if stray:
            return f"; it printed {stray.decode(errors='replace')!r:.100}, which is not JSON"
        if lost.fault == "timeout" and self._start_seconds is None:
            return "; it must answer each line as it comes, and flush its output"
        return ""

    def close(self) -> None:
        self._pool.close()


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
