"""Which report belongs to which kind of run."""

from types import ModuleType

from gatewright.attack import AttackResult
from gatewright.core import InputError, Run
from gatewright.report import wording
from gatewright.report.sheet import Example, Sheet


def _view(run: Run) -> ModuleType:
    """For every kind but attack and score, which have layouts of their own."""
    from gatewright.report import calibration, comparison, filtering

    return {"calibrate": calibration, "compare": comparison, "filter": filtering}[run.kind]


def sheet_of(run: Run) -> Sheet:
    sheet: Sheet = _view(run).sheet(run)
    return sheet


def summary(run: Run) -> str:
    """One line for a list of runs."""
    if run.finished is None:
        return "unfinished: the same command resumes it"
    if run.kind == "attack":
        return wording.conclusion(AttackResult(run))
    return f"pass rate {run.pass_rate}" if run.kind == "score" else _view(run).conclusion(run)


def cases_behind(run: Run, figure: str) -> tuple[list[object], list[Example]]:
    """As they are stored, and as they are shown."""
    from gatewright.calibrate import Calibration
    from gatewright.report import calibration_tables, comparison

    if run.kind == "compare":
        return run.result["disagreements"], comparison.examples(run)
    if run.kind != "calibrate":
        raise InputError(
            f"--cases is for runs of calibrate and compare, and {run.name} is neither."
        )
    listed = run.result["disagreements"] if figure == "all" else Calibration(run).cases(figure)
    return list(listed), [calibration_tables.example(each, run) for each in listed]
