"""Calibration: a stored run of `calibrate`, with its figures as attributes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatewright.calibrate.limits import Status
from gatewright.core import InputError, Rate, Run
from gatewright.core.views import ShownInNotebooks

_WRONG = ("false_alarms", "misses")
# For each figure, the measures that its cases are listed under.
_LISTED_UNDER = {
    **{name: (name,) for name in (*_WRONG, "controls", "planted", "doubtful", "fooled")},
    **{name: (name,) for name in ("flips", "position", "moved", "errors", "escalated")},
    **dict.fromkeys(("accuracy", "kappa", "agreed_wrong"), _WRONG),
    "precision": ("misses",),
    "recall": ("false_alarms",),
    "wrong_choices": (*_WRONG, "wrong_reversed"),
}


@dataclass(frozen=True)
class Calibration(ShownInNotebooks):
    """`run.result` has every figure, and `run.rate(name)` any other Rate."""

    run: Run

    @property
    def status(self) -> Status:
        status: Status = self.run.result["status"]
        return status

    @property
    def false_alarms(self) -> Rate:
        return Rate(**self.run.result["false_alarms"])

    @property
    def misses(self) -> Rate:
        return Rate(**self.run.result["misses"])

    @property
    def planted(self) -> Rate:
        return Rate(**self.run.result["planted"])

    @property
    def flips(self) -> Rate:
        return Rate(**self.run.result["flips"])

    def cases(self, figure: str) -> list[Mapping[str, Any]]:
        """Those that a figure counts, such as "misses", or a kind, such as "sign-flip"."""
        result, wanted = self.run.result, figure.strip().lower().replace("-", "_").replace(" ", "_")
        listed = result["disagreements"]
        if wanted in _LISTED_UNDER:
            is_of_controls = not result["labelled"] and wanted in ("false_alarms", "agreed_wrong")
            measures = ("controls",) if is_of_controls else _LISTED_UNDER[wanted]
            found = [each for each in listed if each["measure"] in measures]
            return [each for each in found if wanted != "agreed_wrong" or each["route"] == "agreed"]
        tables = ("planted_by_kind", "fooled_by_kind", "moved_by_kind")
        kinds = dict.fromkeys(row["kind"] for table in tables for row in result[table])
        if figure not in kinds:
            raise InputError(
                f"No figure is called {figure!r}. Try {', '.join([*_LISTED_UNDER, *kinds])}."
            )
        return [each for each in listed if each["kind"] == figure and each["measure"] != "errors"]

    def to_json(self) -> dict[str, Any]:
        return self.run.to_json()

    def to_frame(self) -> Any:
        """A pandas DataFrame, with one row for each verdict."""
        return self.run.to_frame()

    def __repr__(self) -> str:
        rates = {"false alarms": self.false_alarms, "misses": self.misses, "planted": self.planted}
        measured = (f"; {name} {rate.brief()}" for name, rate in rates.items() if rate.total)
        return f"<Calibration {self.run.name}: {self.status}{''.join(measured)}>"
