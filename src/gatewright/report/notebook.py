"""Records in a notebook. `core.views` finds this module by its entry point."""

from gatewright.attack import AttackResult, Finding
from gatewright.calibrate import Calibration
from gatewright.core import Rate, Run
from gatewright.report import page
from gatewright.report.frames import as_frame

__all__ = ["as_frame", "as_html"]

# A notebook keeps every output in its file.
_CASES_FOR_A_FIGURE = 5


def as_html(record: Run | AttackResult | Calibration | Finding | Rate) -> str:
    if isinstance(record, Finding | Rate):
        return page.render("notebook", **{type(record).__name__.lower(): record})
    run = record if isinstance(record, Run) else record.run
    return page.render("notebook", view=page.view_of(run, limit=_CASES_FOR_A_FIGURE))
