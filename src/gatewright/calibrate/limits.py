"""Is the verifier within the user's limits? Decided on intervals, so few items decide nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from gatewright.calibrate.evidence import Evidence
from gatewright.calibrate.figures import changes, grouped
from gatewright.calibrate.known import Known
from gatewright.calibrate.trial import Outcome, labelled_as, mistakes, share
from gatewright.core import InputError, Rate

Status = Literal["pass", "fail", "inconclusive", "measured"]

# With no limit given, only a verifier that is shown to be worse than this fails.
LENIENT = 0.25
# With more errors than this, the rates describe too little of what the verifier is given.
USUAL_ERRORS = 0.05


@dataclass(frozen=True)
class Limits:
    false_alarms: float | None = None
    misses: float | None = None
    flips: float | None = None
    errors: float | None = None

    def __post_init__(self) -> None:
        for name, limit in self.given().items():
            if not 0 < limit < 1:
                flag = f"--max-{name.replace('_', '-')}"
                raise InputError(
                    f"{flag} is a share above 0 and below 1, such as 0.05, not {limit}."
                )

    def given(self) -> dict[str, float]:
        return {name: limit for name, limit in asdict(self).items() if limit is not None}


def held_rates(found: Evidence, known: Known, pairwise: bool) -> list[dict[str, Any]]:
    """Every rate that a limit applies to, without the known limits.

    A `decisive` one must be shown to be within its limit. The others only must not be shown over.
    """

    def held(measure: str, limit: str, outcomes: Sequence[Outcome], **more: Any) -> dict[str, Any]:
        counted = [each for each in outcomes if not (each.wrong and known.covers(each.trial))]
        entry = {"measure": measure, "kind": "", "limit": limit, "decisive": False, **more}
        return {**entry, "rate": mistakes(counted).to_json(), "known": len(outcomes) - len(counted)}

    def entries() -> Iterator[dict[str, Any]]:
        good, bad = labelled_as(True, found.given), labelled_as(False, found.given)
        if pairwise:
            reversed_too = [each for _, each in found.orders if each.trial.good is not None]
            for limit in ("false_alarms", "misses"):
                yield held("wrong_choices", limit, [*good, *bad, *reversed_too], decisive=True)
        else:
            yield held("false_alarms", "false_alarms", good, decisive=bool(good))
            yield held("controls", "false_alarms", found.controls, decisive=not good)
            yield held("misses", "misses", bad, decisive=bool(bad))
        defects = [e for e in found.sure_defects if not known.covers_kind(e.trial.kind)]
        yield held("planted", "misses", defects, decisive=not bad and not pairwise)
        for measure, outcomes in (("planted", found.sure_defects), ("fooled", found.bait)):
            for kind, alike in grouped(outcomes, lambda each: each.trial.kind).items():
                yield held(measure, "misses", alike, kind=kind)

    plain = [*found.given, *found.controls]
    others = {"flips": changes(found.repeats), "errors": share(plain, lambda e: e.accepted is None)}
    return [each for each in entries() if each["decisive"] or each["rate"]["total"]] + [
        {"measure": name, "kind": "", "limit": name, "decisive": True, "known": 0}
        | {"rate": rate.to_json()}
        for name, rate in others.items()
    ]


def assess(
    held: Sequence[Mapping[str, Any]], limits: Limits
) -> tuple[Status, list[dict[str, Any]]]:
    """The status, and each rate with its `at_most` and its `outcome`."""
    given = limits.given()
    checks = []
    for each in held:
        rate, name = Rate(**each["rate"]), each["limit"]
        at_most = given.get(name, USUAL_ERRORS if name == "errors" else LENIENT)
        if name == "errors" and name not in given:
            outcome = "unsettled" if (rate.value or 0) > at_most else "within"
        elif rate.low > at_most:
            outcome = "over"
        elif not rate.total and (name != "flips" or name in given):
            outcome = "unmeasured"
        else:
            must_show = each["decisive"] and name in given
            outcome = "unsettled" if must_show and rate.high > at_most else "within"
        checks.append({**each, "at_most": at_most, "given": name in given, "outcome": outcome})
    outcomes = {each["outcome"] for each in checks}
    if "over" in outcomes:
        return "fail", checks
    if outcomes != {"within"}:
        return "inconclusive", checks
    return "pass" if given.keys() & {"false_alarms", "misses"} else "measured", checks
