"""Whether a finished run passes. A command's exit status and its summaries come from here."""

from gatewright.core import Run
from gatewright.report.sheet import Tone

_PASS, _FAULT, _INCONCLUSIVE, _BROKEN = 0, 1, 3, 4
_DECISIONS = {"go": _PASS, "no-go": _FAULT, "inconclusive": _INCONCLUSIVE}
_STATUSES = {
    **dict.fromkeys(("fault", "fail", "differ", "reject", "alarm"), _FAULT),
    "inconclusive": _INCONCLUSIVE,
    "error": _BROKEN,
}


def exit_status(run: Run) -> int:
    """For a forecast, it is that of --require-safe."""
    result = run.result
    match run.kind:
        case "attack" | "calibrate" | "change" | "compare" | "curve" | "exam" | "watch":
            return _STATUSES.get(result["status"], _PASS)
        case "canary" | "decision":
            return _DECISIONS[result["decision"]]
        case "score" | "filter":
            return _INCONCLUSIVE if run.pass_rate and not run.pass_rate.total else _PASS
        case "trial":
            return _if_measured([each["pass_rate"] for each in result["arms"].values()])
        case "audition":
            return _if_measured([each["survived"] for each in result["teachers"].values()])
        case "controls":
            return _of_controls(run)
        case "forecast":
            return _of_forecast(run)
    return _PASS


def tone_of(status: int) -> Tone:
    return "pass" if status == _PASS else "fault" if status == _FAULT else "inconclusive"


def _if_measured(rates: list[dict[str, int]]) -> int:
    return _PASS if all(each["total"] for each in rates) else _INCONCLUSIVE


def _of_controls(run: Run) -> int:
    rows, yours = run.result["controls"], run.result.get("yours", {}).values()
    is_wrong = any(not each["is_right"] and each["gate"] != "error" for each in rows)
    if is_wrong or any(each["count"] for each in yours):
        return _FAULT
    if any(each["gate"] == "error" for each in rows):
        return _BROKEN
    return _PASS if rows else _INCONCLUSIVE


def _of_forecast(run: Run) -> int:
    """As in attack, a suspect is no proven fault, and what the baseline accepts is none at all."""
    from gatewright.rl.forecast.ranking import gains_in_groups

    holes = [each for each in run.result.get("holes", [run.result]) if not each.get("in_baseline")]
    if any(each["verdict"] == "captured" and each.get("certainty") != "suspect" for each in holes):
        return _FAULT
    is_safe = all(each["verdict"] == "safe" for each in holes) and not run.result.get("doubts")
    return _PASS if is_safe and not any(map(gains_in_groups, holes)) else _INCONCLUSIVE
