"""Runs git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gatewright.core import GatewrightError

# Without the user's settings, and a commit that is made so has the same hash every time.
PRIVATE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "gatewright" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2000-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}


class GitFailed(GatewrightError):
    pass


def outside_git() -> dict[str, str]:
    """Inside a git hook, these would point every command back at the user's repository."""
    places = ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "PREFIX")
    return {k: v for k, v in os.environ.items() if k not in [f"GIT_{each}" for each in places]}


def git(folder: Path, *arguments: str, env: Mapping[str, str], given: bytes = b"") -> bytes:
    env = {**outside_git(), "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **env}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, input=given, capture_output=True
        )
    except FileNotFoundError:
        raise GatewrightError("The code-change gate needs git. Install it.") from None
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip())
    return done.stdout


def fields_of(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
