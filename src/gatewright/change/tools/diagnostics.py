"""Runs the type checker, and reads the errors of mypy, pyright or tsc in any of their layouts."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gatewright.change.tools.workspace import CannotRun, Workspace

_WHAT = "The type checker"
_LAYOUTS = [
    re.compile(r"(?P<file>[^\s:][^:]*?)" + rest)
    for rest in (
        r"\((?P<line>\d+),\d+\): error (?P<code>TS\d+): (?P<text>.*)",
        r":(?P<line>\d+):\d+ - error (?P<code>TS\d+): (?P<text>.*)",
        r":(?P<line>\d+):\d+ - error: (?P<text>.*?)(?: \((?P<code>report\w+)\))?$",
        r"(?::(?P<line>\d+)(?::\d+)*)?: error: (?P<text>.*?)(?: +\[(?P<code>[\w-]+)\])?$",
    )
]
_BROKEN = re.compile(
    r"(?m)^\s*error TS\d+:|INTERNAL ERROR|^Traceback \(most|: (?:command )?not found$"
    r"|No module named \S+$"
)
_SYNTAX = re.compile(r"TS1(?:00[2-59]|01[01]|109|110|12[6-8]|13[1-6]|16[01]|434)|syntax")


class Diagnostic(NamedTuple):
    file: str
    line: int
    code: str
    text: str

    def __str__(self) -> str:
        return f"{self.text} [{self.code}]" if self.code else self.text


class TypeReport(NamedTuple):
    """A checker that `builds` leaves files behind, which the tests may need."""

    errors: list[Diagnostic]
    builds: bool = False

    @property
    def is_cut_short(self) -> bool:
        """At a syntax error, mypy and tsc stop looking for any other."""
        return bool(self.errors) and all(_SYNTAX.fullmatch(each.code) for each in self.errors)


def check_types(workspace: Workspace, command: str) -> TypeReport:
    if re.fullmatch(r"(?:npx )?tsc(?: --noEmit)?", command) and only_refers(workspace.folder):
        cause = "checks no file, since tsconfig.json only refers to other projects"
        raise CannotRun(_WHAT, cause, remedy="Use tsc -b.")
    before = workspace.files()
    ended = workspace.run(_WHAT, command)
    errors = [_placed(each, workspace) for each in read_errors(ended.output)]
    in_code = [
        each for each in errors if re.search(r"\.(pyi?|[cm]?[jt]sx?|vue|svelte)$", each.file)
    ]
    is_blocked = (
        "errors prevented further checking" in ended.output and not TypeReport(errors).is_cut_short
    )
    status = ended.status or 0
    if len(in_code) < len(errors) or is_blocked or _BROKEN.search(ended.output) or status > 2:
        raise CannotRun(
            _WHAT, f"could not check the code ({ended.problem or 'exit status 0'})", ended
        )
    if status and not errors:
        remedy = "The errors of mypy, pyright and tsc are understood."
        raise CannotRun(_WHAT, f"failed with {ended.problem}, and named no error", ended, remedy)
    written = [path for path, time in workspace.files().items() if before.get(path) != time]
    return TypeReport(errors, any(each.suffix != ".tsbuildinfo" for each in written))


def only_refers(folder: Path) -> bool:
    """As the tsconfig.json of Vite's templates does."""
    path = folder / "tsconfig.json"
    text = path.read_text(errors="replace") if path.is_file() else ""
    return bool(re.search(r'"files"\s*:\s*\[\s*\]', text)) and '"include"' not in text


def read_errors(output: str) -> list[Diagnostic]:
    found = list(_in_json(output))
    for line in output.splitlines():
        matches = (each.match(line.strip()[:4000]) for each in _LAYOUTS) if "error" in line else ()
        # mypy --pretty quotes the code, indented, and that may look like anything.
        if (error := next(filter(None, matches), None)) and not line.startswith("    "):
            found.append(
                Diagnostic(
                    error["file"], int(error["line"] or 1), error["code"] or "", error["text"]
                )
            )
    return found


def _in_json(output: str) -> Iterator[Diagnostic]:
    for start in re.finditer(r"(?m)^\{", output):
        with suppress(ValueError, LookupError, TypeError):
            data, _ = json.JSONDecoder().raw_decode(output, start.start())
            for each in data.get("generalDiagnostics", [data]):
                if each["severity"] == "error":
                    line = (
                        each["range"]["start"]["line"] + 1
                        if "range" in each
                        else each.get("line", 1)
                    )
                    code = each.get("rule") or each.get("code") or ""
                    yield Diagnostic(each["file"], line, code, each["message"].partition("\n")[0])


def _placed(error: Diagnostic, workspace: Workspace) -> Diagnostic:
    """A command that changes folder gives its paths from there."""
    path = os.path.normpath(error.file)
    if not (workspace.folder / path).exists():
        folders = (each for pattern in ("*", "*/*") for each in workspace.folder.glob(pattern))
        homes = [e for e in folders if "node_modules" not in e.parts[-2:] and (e / path).exists()]
        path = os.path.relpath(homes[0] / path, workspace.folder) if len(homes) == 1 else path
    return error._replace(file=path)
