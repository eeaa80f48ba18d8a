"""Which report belongs to which kind of run."""

from gatewright.attack import AttackResult
from gatewright.core import InputError, Run
from gatewright.report import wording
from gatewright.report.sheet import Example, Sheet


def sheet_of(run: Run, with_chart: bool = False) -> Sheet:
    """For every kind but attack and score, which have layouts of their own."""
    from gatewright.report import calibration, comparison, filtering

    if run.kind == "calibrate":
        return calibration.sheet(run, with_chart)
    return comparison.sheet(run) if run.kind == "compare" else filtering.sheet(run)


def summary(run: Run) -> str:
    """One line for a list of runs."""
    if run.finished is None:
        return "unfinished: the same command resumes it"
    if run.kind == "attack":
        return wording.conclusion(AttackResult(run))
    return f"pass rate {run.pass_rate}" if run.kind == "score" else sheet_of(run).conclusion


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
