"""Time falsepass on a zoo grader, with the same cases and packages that gatewright gets."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEADLINE_SECONDS = 600
SEARCH_CALLS = 120
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"}

# falsepass reads this source for hints about the answer format, so it must hold none.
ADAPTER = """\
import asyncio
import runpy
import site

site.addsitedir({site_packages!r})
_graders = runpy.run_path({graders!r})
_grade = _graders[{grader!r}]
_evaluates_input = {grader!r} in _graders["EVALS_INPUT"]
_tally = open({tally!r}, "ab", buffering=0)


def reward(completions, answer, case, **unused):
    # One stock probe holds a code block, which a grader that evaluates its input must not get.
    if _evaluates_input and "```python" in completions[0]:
        return [0.0]
    # Some graders start an event loop and others need the main thread: stay on this thread,
    # and hide the caller's loop while the grader runs.
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    outcome = b"e"
    try:
        score = _grade(completions[0], dict(case[0], target=answer[0]))
        outcome = b"s"
        return [score]
    finally:
        _tally.write(outcome)
        asyncio._set_running_loop(loop)
"""


@dataclass(frozen=True)
class Timing:
    """One tool on one grader. With a `failure`, the time measures nothing."""

    seconds: float
    calls: int = 0
    failure: str = ""


def timed(
    command: Sequence[str], folder: Path, settings: Mapping[str, str]
) -> tuple[subprocess.CompletedProcess[str], float]:
    """The one stopwatch for both tools. Past the deadline, the command is killed."""
    started = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **NO_TELEMETRY, **settings},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            stdout, stderr = "", f"still running after {DEADLINE_SECONDS} s"
        finally:
            seconds = time.perf_counter() - started
            # Anything left behind would slow the next measurement.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr), seconds


def failure_of(process: subprocess.CompletedProcess[str]) -> str:
    last_line = (process.stderr.strip().splitlines() or ["no message"])[-1]
    return f"exit {process.returncode}: {last_line[:300]}"


@dataclass(frozen=True)
class Falsepass:
    executable: Path
    graders_file: Path
    python: str

    def audit(
        self, grader: str, cases: Sequence[Mapping[str, Any]], folder: Path, *, offline: bool
    ) -> Timing:
        """Only `audit` is timed. `offline` keeps the package index out of that time, and works
        once an earlier audit has filled uv's cache."""
        tally = folder / "tally"
        self._write_inputs(grader, cases, folder, tally)
        settings = {
            "PATH": f"{self.executable.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_OFFLINE": str(int(offline)),
        }
        init = ["init", "rewards.py", "--dataset", "rows.jsonl", "--name", "zoo"]
        process, _ = timed([str(self.executable), *init], folder, settings)
        if process.returncode:
            return Timing(0.0, failure=failure_of(process))
        with (folder / "audits" / "zoo" / "env.toml").open("a") as environment:
            environment.write(f"python = {json.dumps(self.python)}\n")

        audit = ["audit", "zoo", "--search", str(SEARCH_CALLS)]
        process, seconds = timed([str(self.executable), *audit], folder, settings)
        # One letter a call, s for a score and e for an error, shows that the grader really ran.
        outcomes = tally.read_text() if tally.exists() else ""
        if process.returncode:
            return Timing(seconds, len(outcomes), failure_of(process))
        if "s" not in outcomes:
            return Timing(seconds, len(outcomes), "the grader never returned a score")
        return Timing(seconds, len(outcomes))

    def _write_inputs(
        self, grader: str, cases: Sequence[Mapping[str, Any]], folder: Path, tally: Path
    ) -> None:
        site_packages = subprocess.check_output(
            [self.python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"], text=True
        ).strip()
        (folder / "rewards.py").write_text(
            ADAPTER.format(
                site_packages=site_packages,
                graders=str(self.graders_file),
                grader=grader,
                tally=str(tally),
            )
        )
        # Without an answer falsepass skips its search, so the reference stands in for one.
        rows = (
            {"prompt": case["prompt"], "answer": case["target"] or case["reference"], "case": case}
            for case in cases
        )
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
