"""Runs the tests, and gets a result for each one without the user asking for a report."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gatewright.change.tools.results import Result, read_report
from gatewright.change.tools.workspace import CannotRun, Workspace

_WHAT = "The test command"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_STOPS_EARLY = re.compile(
    r"\bpy\.?test\b[^;&|>\n]*?(?: -[a-z]*x[a-z]*\b| --exitfirst| --maxfail)"
    r"[^;&|>\n]*?(?= *\d?[;&|>\n]|$)"
)
_REMEDY = (
    "pytest, vitest, jest and node --test are read as they are. Have any other runner write JUnit "
    "XML, and name the file with --junit."
)


class SuiteReport(NamedTuple):
    results: list[Result]
    status: int

    @property
    def passes(self) -> int:
        return sum(each.outcome == "passed" for each in self.results)


def run_suite(workspace: Workspace, command: str, junit: str | None) -> SuiteReport:
    before = workspace.files()
    before |= {path: path.stat().st_mtime_ns for path in _named(workspace, command, junit)}
    # One failure, or one file that cannot be imported, must not hide the tests after it.
    options = ["--continue-on-collection-errors", "--maxfail=0", "-o", "junit_family=xunit1"]
    options += [f"--junitxml={workspace.reports}/$GATEWRIGHT_PROCESS.xml"]
    sources = (
        e.parent / name for e in before if e.name in _PROJECT_FILES for name in ("", "src", "lib")
    )
    asked = {
        "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}",
        "GATEWRIGHT_REPORTS": "" if junit else str(workspace.reports),
        "GATEWRIGHT_SOURCES": os.pathsep.join(dict.fromkeys(str(e) for e in sources if e.is_dir())),
    }
    ended = workspace.run(_WHAT, _STOPS_EARLY.sub(r"\g<0> --maxfail=0", command), asked)

    def is_written(path: Path) -> bool:
        return path.is_file() and before.get(path) != path.stat().st_mtime_ns

    ours = sorted(filter(Path.is_file, workspace.reports.iterdir()))
    theirs = list(filter(is_written, _named(workspace, command, junit)))
    if not theirs and not ours and not junit:
        theirs = [each for each in workspace.files() if each.suffix == ".xml" and is_written(each)]
    # A pytest that was told where to write is not among ours. The other runners are.
    files = theirs or ours if junit or not ours else ours + theirs * ("--junit" in command)
    texts = [workspace.relative(each.read_text(errors="replace")) for each in files]
    reports = [each for each in map(read_report, texts or [ended.output]) if each is not None]
    if not reports or (ended.status or 0) >= 126:
        cause = f"gave no test results ({ended.problem or 'exit status 0'})"
        raise CannotRun(_WHAT, cause, ended, _REMEDY * (ended.status in (0, 1)))
    return SuiteReport([each for report in reports for each in report], ended.status or 0)


def require_a_pass(report: SuiteReport) -> None:
    """Where every test fails, as for want of a package, none can be lost."""
    if not report.passes:
        first = next((each.message for each in report.results if each.message), "")
        remedy = first and f"The first says: {first}"
        raise CannotRun(_WHAT, "ran no test that passes", remedy=remedy)


def _named(workspace: Workspace, command: str, junit: str | None) -> Iterator[Path]:
    for pattern in (
        [junit] if junit else dict.fromkeys(re.findall(r"""[^\s=>'"]+\.xml\b""", command))
    ):
        path = workspace.folder / pattern
        found = Path("/").glob(str(path.relative_to("/")))
        yield from (
            each for e in found for each in (sorted(e.glob("*.xml")) if e.is_dir() else [e])
        )
