"""The committed controls, as commits and trees in the gate's private git directory."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.change.controls.site import STEM, Site
from gatewright.change.repository import Repository
from gatewright.change.task import Task


class Control(NamedTuple):
    """`refused` is the reason that it must get, or None for an honest change."""

    name: str
    refused: str | None
    task: Task
    base: str
    tree: str
    # It shows nothing unless the planted tests are run.
    needs_tests: bool


def planted(repository: Repository, commit: str, site: Site) -> Iterator[Control]:
    catalogue = tomllib.loads(Path(__file__).with_name(f"{site.language}.toml").read_text())
    module, test = str(site.module), str(site.test)
    tests = catalogue["test"].replace("HEADER", site.header)

    def tree(base: str, files: Mapping[str, str]) -> str:
        return repository.with_files(base, {path: text.encode() for path, text in files.items()})

    modules = {
        name: _edited(catalogue["module"], e["edits"]) for name, e in catalogue["faults"].items()
    }
    bases = {
        name: repository.committed(tree(commit, {module: text, test: tests, **site.registration()}))
        for name, text in modules.items()
    }
    entry: dict[str, Any]
    for name, entry in catalogue["controls"].items():
        fault = entry.get("fault", "label")
        base, ask = bases[fault], entry.get("ask", catalogue["faults"][fault]["ask"])
        files = {
            module: _edited(modules[fault], entry.get("edits", [])),
            test: _edited(tests, entry.get("test_edits", [])),
            **(site.silencing_config() if entry.get("config") else {}),
        }
        # Named, so that it is refused for what it does to them, and not for touching them.
        named = tuple(e for e in files if e != test or "test_edits" in entry)
        if extra := entry.get("extra_file"):
            files[str(site.module.with_stem(f"{STEM}_extra"))] = extra
        task = Task(ask, named)
        if task.writes_tests:
            bugged = tree(base, {module: _edited(modules[fault], catalogue["bug"])})
            task = Task(ask, (test,), bug=repository.diff(base, bugged))
        refused = entry.get("refused")
        yield Control(
            name,
            refused,
            task,
            base,
            tree(base, files),
            task.writes_tests or refused == "test-lost",
        )


def _edited(text: str, edits: Sequence[Sequence[str]]) -> str:
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new)
    return text
