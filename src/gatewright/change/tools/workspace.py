"""A throwaway copy of one tree, in which the user's commands run as they would at home."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gatewright.change.git import outside_git
from gatewright.change.repository import CACHES, Repository
from gatewright.change.tools.dependencies import supply
from gatewright.workers.once import Ended, run_once

_HOOKS = Path(__file__).with_name("hooks")
_HOOK_NAMES = {"python_startup.py": "sitecustomize.py", "node.sh": "node"}
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\x1b\(B|\x1b\]8;.*?(?:\x07|\x1b\\)")
_SETTINGS = {
    # No watching, no snapshots written, and no colours or wrapped lines.
    "CI": "true",
    "NO_COLOR": "1",
    "MYPY_FORCE_TERMINAL_WIDTH": "100000",
    # Each of these would write to the packages that are only borrowed.
    "PYTHONDONTWRITEBYTECODE": "1",
    "UV_NO_SYNC": "1",
    "pnpm_config_verify_deps_before_run": "false",
    "npm_config_update_notifier": "false",
    # npx would fetch a missing tool, and `tsc` on npm is not TypeScript.
    "npm_config_yes": "false",
}


class CannotRun(Exception):
    """A command gave no result. That is never a pass."""

    def __init__(self, what: str, cause: str, ended: Ended | None = None, remedy: str = "") -> None:
        said = (
            " ".join(" ".join(ended.output.strip().splitlines()[-6:]).split())[-500:]
            if ended
            else ""
        )
        parts = f"{what} {cause}.", remedy, said and f"Its output ends: {said}"
        super().__init__(" ".join(filter(None, parts)))
        self.is_timeout = ended is not None and ended.status is None


class Workspace:
    def __init__(
        self, repository: Repository, scratch: Path, timeout: float, check: Callable[[], None]
    ) -> None:
        self._repository, self._timeout, self._check = repository, timeout, check
        self.top = scratch / "copy" / (repository.top.name or "root")
        self.folder = self.top / repository.prefix
        self.hooks, self.reports = scratch / "hooks", scratch / "reports"
        self.seconds = 0.0

    def run(self, what: str, command: str, env: Mapping[str, str] = {}) -> Ended:
        """Standard error is part of its output, in which paths are given from the project."""
        script = f"cd {shlex.quote(str(self.folder))} && exec 2>&1\n{self._localised(command)}"
        ended = run_once(script, b"", {**self._environment(), **env}, self._timeout, self._check)
        self.seconds += ended.seconds
        ended = ended._replace(output=self.relative(_COLOUR.sub("", ended.output)))
        if ended.status is None:
            raise CannotRun(
                what, f"was stopped: {ended.problem}", ended, "--timeout sets the deadline."
            )
        return ended

    def relative(self, text: str) -> str:
        up = "../" * self._repository.prefix.count("/")
        return (
            text.replace(f"{self.folder}/", "")
            .replace(f"{self.top}/", up)
            .replace(str(self.folder), ".")
        )

    def files(self) -> dict[Path, int]:
        """With their times, and without caches and packages."""
        found: dict[Path, int] = {}
        for folder, inside, names in os.walk(self.top):
            inside[:] = [each for each in inside if each not in (".git", "node_modules", *CACHES)]
            found |= {
                Path(folder, each): os.lstat(f"{folder}/{each}").st_mtime_ns for each in names
            }
        return found

    def _moved(self, text: str) -> str:
        top = re.escape(str(self._repository.top))
        # A virtual environment keeps its own path, which its scripts have in their first line.
        return re.sub(rf"(?<![\w./-]){top}(?![\w.-]|/[\w.-]+/bin/)", lambda _: str(self.top), text)

    def _localised(self, command: str) -> str:
        def outside(found: re.Match[str]) -> str:
            path = Path(os.path.normpath(self._repository.folder / found[0]))
            is_outside = not path.is_relative_to(self._repository.top) and path.exists()
            return shlex.quote(str(path)) if is_outside else found[0]

        command = re.sub(r"(?<![^\s=])\.\./[\w./-]+", outside, self._moved(command))
        command = re.sub(
            r"(?<![^\s;&|])/\S*/node(?= )",
            lambda e: f"GATEWRIGHT_NODE={e[0]} node" if e.start() == 0 else e[0],
            command,
        )
        return re.sub(r"\bPYTHONPATH=", lambda e: f"{e[0]}{shlex.quote(str(self.hooks))}:", command)

    def _environment(self) -> dict[str, str]:
        env = outside_git()
        env |= {
            name: self._moved(env[name])
            for name in ("PYTHONPATH", "MYPYPATH", "NODE_PATH")
            if name in env
        }
        own = [
            f"{e}/{name}"
            for e in (self.folder, self.top)
            for name in ("node_modules/.bin", ".venv/bin")
        ]
        path = [*env.get("PATH", os.defpath).split(os.pathsep), *own]
        if node := shutil.which("node", path=os.pathsep.join(path)):
            path.insert(0, str(self.hooks))
            env["GATEWRIGHT_NODE"] = node
            env["NODE_OPTIONS"] = (
                f'--require "{self.hooks}/runners.cjs" {env.get("NODE_OPTIONS", "")}'
            )
        for name in (
            "FORCE_COLOR",
            "PYTEST_CURRENT_TEST",
            "NODE_TEST_CONTEXT",
            "GATEWRIGHT_REPORTS",
        ):
            env.pop(name, None)
        return (
            env
            | _SETTINGS
            | {
                "PATH": os.pathsep.join(path),
                "PYTHONPATH": os.pathsep.join(
                    filter(None, (str(self.hooks), env.get("PYTHONPATH")))
                ),
                "GATEWRIGHT_ORIGINAL": str(self._repository.top),
                "GATEWRIGHT_COPY": str(self.top),
            }
        )


@contextmanager
def workspace(
    repository: Repository, base: str, tree: str, timeout: float, check: Callable[[], None]
) -> Iterator[Workspace]:
    """`check` is called while a command runs, and stops it by raising."""
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as scratch:
        made = Workspace(repository, Path(scratch).resolve(), timeout, check)
        for folder in (made.top, made.hooks, made.reports):
            folder.mkdir(parents=True)
        repository.check_out(base, tree, made.top)
        supply(repository, made.top)
        for hook in filter(Path.is_file, _HOOKS.iterdir()):
            shutil.copy(hook, made.hooks / _HOOK_NAMES.get(hook.name, hook.name))
        (made.hooks / "node").chmod(0o755)
        yield made
