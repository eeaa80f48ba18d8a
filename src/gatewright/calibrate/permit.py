"""May this verifier filter a data set, and what is that expected to cost in good items?"""

from dataclasses import dataclass
from typing import Any

from gatewright.calibrate.limits import Limits, assess
from gatewright.core import GatewrightError, Rate, Run, Verifier
from gatewright.store import Store

_OVERRIDE = 'To filter without that, give --override "REASON".'


class NotPermitted(GatewrightError):
    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(f"{message} {_OVERRIDE}")
        self.exit_status = exit_status


@dataclass(frozen=True)
class Permit:
    """`objection` says why the verifier may not act, and is None where it may."""

    calibration: Run | None
    objection: str | None = None
    has_failed: bool = False

    def require(self) -> None:
        if self.objection:
            raise NotPermitted(self.objection, 1 if self.has_failed else 3)


def permit_for(store: Store, verifier: Verifier, pass_at: float | None, limits: Limits) -> Permit:
    """Only the latest calibration counts, so an earlier and luckier one cannot be picked."""
    name, run = verifier.name, store.latest("calibrate", verifier.fingerprint)
    scale = run.settings["scale"] if run else {}
    if run is None or pass_at != (scale["pass_at"] if scale["basis"] == "given" else None):
        earlier = [
            e for e in store.runs() if e.kind == "calibrate" and e.verifier == name and e.finished
        ]
        state = f"has changed since {earlier[-1].name}" if earlier else "has no calibration here"
        also = " (its code, prompt, model or --pass-at)" * bool(earlier)
        return Permit(None, f"{name} {state}{also}. Run gatewright calibrate on it.")
    status, checks = assess(run.result["checks"], Limits(**run.result["limits"] | limits.given()))
    if status == "pass":
        return Permit(run)
    if status == "measured":
        return Permit(
            run, f"{run.name} was held to no limits. Give --max-false-alarms and --max-misses."
        )
    cause = next(
        e
        for e in checks
        if e["outcome"] == "over" or (status != "fail" and e["outcome"] != "within")
    )
    figure = " ".join(filter(None, (cause["measure"].replace("_", " "), cause["kind"])))
    verdict = "fails" if status == "fail" else "is not shown to be within"
    said = f"In {run.name}, {name} {verdict} the limit of {cause['at_most'] * 100:g}% on {figure}"
    return Permit(run, f"{said}: {Rate(**cause['rate'])}.", status == "fail")


def expected_loss(calibration: Run | None, count: int) -> dict[str, Any] | None:
    """Good items that it would reject among `count`, with known limits counted as losses."""
    if calibration is None:
        return None
    result = calibration.result
    measured = (Rate(**result[name]) for name in ("false_alarms", "controls"))
    if (alarms := next((each for each in measured if each.total), None)) is None:
        return None
    good, bad = (sum(result["confusion"][label].values()) for label in ("good", "bad"))
    # Controls and planted defects say nothing about how much of real data is good.
    good_share = good / (good + bad) if good and bad else 1.0
    return {
        "good_share": good_share,
        "value": count * good_share * (alarms.value or 0),
        "low": count * good_share * alarms.low,
        "high": count * good_share * alarms.high,
        "if_all_good": count * (alarms.value or 0),
    }
