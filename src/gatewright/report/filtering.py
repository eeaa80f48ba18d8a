"""What a filter says: beforehand what it is expected to lose, and then what it kept."""

from gatewright.core import Run
from gatewright.report import wording
from gatewright.report.sheet import Row, Sheet, Table


def forecast(run: Run) -> list[str]:
    settings, lines = run.settings, []
    if settings["override"]:
        lines.append(f"Overridden ({settings['override']}), though: {settings['objection']}")
    rows, loss = wording.counted(settings["case_count"], "row"), settings["expected_loss"]
    if loss is None:
        return [*lines, f"How many good items it will remove from these {rows} is unknown."]
    assumed = "all are good"
    if loss["good_share"] < 1:
        assumed = (
            f"{loss['good_share']:.0%} are good, as there; {loss['if_all_good']:,.0f} if all are"
        )
    return [
        *lines,
        f"By {settings['calibration']}, expect it to remove {loss['value']:,.0f} good items "
        f"(95% interval {loss['low']:,.0f} to {loss['high']:,.0f}) from these {rows}, "
        f"if {assumed}.",
    ]


def conclusion(run: Run) -> str:
    return (
        f"Kept {run.pass_rate}." if run.pass_rate else "A dry run: nothing was judged or written."
    )


def sheet(run: Run) -> Sheet:
    result, rate = run.result, run.pass_rate
    facts = [("cases", f"{run.cases}: {wording.columns(run.settings['mapping'])}")]
    if rate is None:
        return Sheet(facts, conclusion(run), "neutral", forecast(run), notes=run.settings["notes"])
    errors = f", and {rate.errors:,} with no verdict" if rate.errors else ""
    facts += [("kept", result["kept"]), *wording.spending(run)]
    facts += [("set aside", f"{result['rejects']}: {rate.total - rate.count:,} rejected{errors}")]
    reasons = [Row((e["reason"], e["status"], f"{e['count']:,}")) for e in result["reasons"]]
    tables = [Table("Reasons given", reasons, ("", "verdict", "times"))] * bool(reasons)
    notes = [*result["notes"], *wording.resumed(run)]
    return Sheet(facts, conclusion(run), "neutral", forecast(run), tables, notes=notes)
