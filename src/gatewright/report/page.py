"""A run as one self-contained HTML file: no script, no network."""

import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatewright.attack import AttackResult
from gatewright.core import InputError, Run
from gatewright.files.writing import write_text
from gatewright.report import forecast_wording, kinds, wording
from gatewright.report.sheet import diff_lines, rate_cells
from gatewright.store import Store

if TYPE_CHECKING:
    from gatewright.calibrate import Calibration

_EXAMPLES = 20
_CASES_FOR_A_FIGURE = 200


def write_report(
    run: "Run | AttackResult | Calibration",
    path: str | os.PathLike[str],
    *,
    home: str | os.PathLike[str] | None = None,
) -> Path:
    """Write the report of a finished run. `home` is the store's folder, if not the usual one."""
    run = run if isinstance(run, Run) else run.run
    require_finished(run)
    if kinds.kind_of(run) in ("attack", "score"):
        layout, content = run.kind, _attack(run) if run.kind == "attack" else _score(run, home)
    else:
        layout, content = "sheet", _sheet(run)
    return _write(Path(path), layout, run, content)


def write_preview(run: Run, path: Path) -> Path:
    """A generation's cards or exercises, as a learner would meet them."""
    from gatewright.cloze.exercise import MARKER

    items = {each: run.result.get(each, []) for each in ("cards", "exercises")}
    about = {"facts": run.settings["about"].items(), "notes": []}
    return _write(path, "preview", run, {**items, **about, "split": MARKER.split})


def _write(path: Path, layout: str, run: Run, content: dict[str, Any]) -> Path:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("gatewright.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["visible"] = wording.visible
    page = templates.get_template(f"{layout}.html").render(run=run, wording=wording, **content)
    write_text(path, page)
    return path


def require_finished(run: Run) -> None:
    if run.finished is None and run.kind == "audit":
        raise InputError(f"{run.name} is still blind. Label it, and run gatewright audit reveal.")
    if run.finished is None:
        raise InputError(f"The run {run.name} is not finished. The same command resumes it.")


def _attack(run: Run) -> dict[str, Any]:
    result = AttackResult(run)
    return {
        "result": result,
        "facts": [*wording.attack_facts(run), *forecast_wording.facts_beside(run)],
        "notes": [*wording.attack_notes(result), *forecast_wording.notes_beside(run)],
        "forecasts": forecast_wording.verdicts_beside(run),
        "beside": forecast_wording.beside,
    }


def _sheet(run: Run) -> dict[str, Any]:
    sheet = kinds.sheet_of(run)
    return {
        "sheet": sheet,
        "facts": sheet.facts,
        "notes": sheet.notes,
        "limit": _CASES_FOR_A_FIGURE,
        "rate_cells": rate_cells,
        "diff_lines": diff_lines,
        "at": "{:.1%}".format,
    }


def _score(run: Run, home: str | os.PathLike[str] | None) -> dict[str, Any]:
    examples: defaultdict[str, list[object]] = defaultdict(list)
    with Store(home) as store:
        # Another store may have another run under the same number.
        for case, output, verdict in store.verdicts(run) if run in store.runs() else ():
            if len(examples[verdict.status]) < _EXAMPLES:
                examples[verdict.status].append((case, output, verdict))
    return {
        "examples": examples,
        "limit": _EXAMPLES,
        "facts": wording.score_facts(run),
        "notes": wording.score_notes(run),
    }
