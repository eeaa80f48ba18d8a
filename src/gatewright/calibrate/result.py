"""Calibration: a stored run of `calibrate`, with its figures as attributes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatewright.calibrate.limits import Status
from gatewright.core import InputError, Rate, Run

MEASURES = (
    *("false_alarms", "misses", "controls", "planted", "doubtful", "fooled", "flips", "position"),
    *("moved", "errors", "agreed_wrong", "wrong_choices", "wrong_reversed"),
)


@dataclass(frozen=True)
class Calibration:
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
        if wanted == "agreed_wrong":
            plain = ("false_alarms", "misses") if result["labelled"] else ("controls",)
            return [
                each for each in listed if each["route"] == "agreed" and each["measure"] in plain
            ]
        if wanted == "wrong_choices":
            wrong = ("false_alarms", "misses", "wrong_reversed")
            return [each for each in listed if each["measure"] in wrong]
        if wanted == "false_alarms" and not result["labelled"]:
            wanted = "controls"
        if wanted in MEASURES:
            return [each for each in listed if each["measure"] == wanted]
        tables = ("planted_by_kind", "fooled_by_kind", "moved_by_kind")
        kinds = dict.fromkeys(row["kind"] for table in tables for row in result[table])
        if figure not in kinds:
            raise InputError(
                f"No figure is called {figure!r}. Try {', '.join([*MEASURES, *kinds])}."
            )
        return [each for each in listed if each["kind"] == figure and each["measure"] != "errors"]

    def to_json(self) -> dict[str, Any]:
        return self.run.to_json()
