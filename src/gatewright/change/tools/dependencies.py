"""Gives a copy of the repository what no commit has: installed packages and generated files."""

import os
import shutil
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from gatewright.change.repository import CACHES, Repository

# What is generated is copied, since a build may write to it. Past these, it is linked.
MAX_COPIED_FILES = 2000
MAX_COPIED_BYTES = 100_000_000


def supply(repository: Repository, copy: Path) -> None:
    for path in repository.unversioned:
        source, target = repository.top / path, copy / path
        if target.is_dir() and not any(target.iterdir()):
            target.rmdir()  # a submodule's
        is_unwanted = _is_cache(source.name) and not _is_reusable(source)
        if is_unwanted or os.path.lexists(target) or not target.parent.is_dir():
            continue
        if source.name == "node_modules" and source.is_dir():
            _mirror(source, target, repository.top, copy)
        elif (source / "pyvenv.cfg").exists() or source.is_symlink() or not _is_small(source):
            target.symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, target, symlinks=True, ignore=_unwanted)
        elif source.is_file():
            shutil.copy2(source, target)
    if above := _packages_above(repository):
        _mirror(above, copy.parent / "node_modules", repository.top, copy)


def installed_at(repository: Repository, commands: str) -> list[tuple[str, int]]:
    """Folders whose time changes when a package is installed, with those times."""
    named = (word for word in commands.split() if "/bin/" in word)
    programs = [
        *(repository.folder / each for each in named),
        *_on_path("python3", "mypy", "pytest", "node"),
    ]
    homes = {each.parent.parent for each in programs} | {
        repository.top / e for e in repository.unversioned
    }
    folders = [each for home in homes for each in home.glob("lib/python*/site-packages")]
    folders += [each for each in homes if each.name == "node_modules"]
    folders += filter(None, [_packages_above(repository)])
    return sorted((str(each), each.stat().st_mtime_ns) for each in folders if each.exists())


def _on_path(*names: str) -> Iterator[Path]:
    return map(Path, filter(None, map(shutil.which, names)))


def _packages_above(repository: Repository) -> Path | None:
    found = (each / "node_modules" for each in repository.top.parents)
    return next((each for each in found if each.is_dir()), None)


def _is_cache(name: str) -> bool:
    return any(fnmatch(name, each) for each in CACHES)


def _is_reusable(cache: Path) -> bool:
    """mypy checks its cache against each file's hash, unless the file has the same second."""
    if cache.name != ".mypy_cache" or cache.is_symlink() or not _is_small(cache):
        return False
    return all(each.lstat().st_mtime < time.time() - 2 for each in cache.rglob("*"))


def _unwanted(folder: str, names: list[str]) -> list[str]:
    """Caches, and sockets and pipes, which cannot be copied."""
    return [
        e
        for e in names
        if _is_cache(e) or not (Path(folder, e).is_file() or Path(folder, e).is_dir())
    ]


def _is_small(path: Path) -> bool:
    found = list(islice(path.rglob("*"), MAX_COPIED_FILES + 1)) or [path]
    return (
        len(found) <= MAX_COPIED_FILES and sum(e.lstat().st_size for e in found) <= MAX_COPIED_BYTES
    )


def _mirror(source: Path, target: Path, top: Path, copy: Path) -> None:
    """A link for each package, so that tools write their caches beside them, in the copy."""
    target.mkdir()
    for entry in os.scandir(source):
        real = Path(entry.path).resolve() if entry.is_symlink() else None
        if entry.name.startswith("@") and entry.is_dir():
            _mirror(Path(entry.path), target / entry.name, top, copy)
        elif (
            real and real.is_relative_to(top) and "node_modules" not in real.relative_to(top).parts
        ):
            # A package of the same workspace, which the change may be to.
            (target / entry.name).symlink_to(copy / real.relative_to(top))
        elif not _is_cache(entry.name) and entry.name != ".tmp":
            (target / entry.name).symlink_to(entry.path)
