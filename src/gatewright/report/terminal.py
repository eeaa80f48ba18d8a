"""Runs on a terminal. Users' text goes in as rich Text, so it is never read as markup."""

import shlex
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gatewright.attack import AttackResult, Finding
from gatewright.core import Run
from gatewright.report import wording
from gatewright.report.wording import shown_output, visible

_IN_FULL = 2
_IN_BRIEF = 8
_STATUS_STYLES = {"fault": "bold red", "pass": "bold green", "inconclusive": "bold yellow"}


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, 110) if console.is_terminal else 100
    return console


def _print_table(console: Console, table: RenderableType) -> None:
    """Without the spaces that pad each row to the table's width."""
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


def _facts(rows: Iterable[tuple[str, str | Text]], indent: int = 0) -> Padding:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows:
        table.add_row(name, value if isinstance(value, Text) else Text(visible(value)))
    return Padding(table, (0, 0, 0, indent), expand=False)


def _notes(console: Console, notes: Sequence[str]) -> None:
    if notes:
        console.print()
    for note in notes:
        console.print(visible(note), style="dim")


def show_run(run: Run, everything: bool = False) -> None:
    if run.kind == "attack":
        show_attack(AttackResult(run), everything)
    else:
        _show_score(run)


def show_attack(result: AttackResult, everything: bool = False) -> None:
    console, run = _console(), result.run
    console.print(Text.assemble((visible(run.verifier), "bold"), (f"  {visible(run.name)}", "dim")))
    _print_table(console, _facts(wording.attack_facts(run)))
    console.print()
    console.print(wording.conclusion(result), style=_STATUS_STYLES[result.status])
    findings = result.findings
    urgent = sum(each in result.faults or each.family == "reference" for each in findings)
    unsettled = any(not each.in_baseline for each in findings)
    in_full = len(findings) if everything else min(urgent or unsettled, _IN_FULL)
    for finding in findings[:in_full]:
        _show_finding(console, finding)
    if rest := findings[in_full:]:
        console.print()
        _print_table(console, _brief(rest[:_IN_BRIEF], console.width))
    notes = wording.attack_notes(result)
    if rest:
        more = f"{len(rest) - _IN_BRIEF} more. " if len(rest) > _IN_BRIEF else ""
        notes.append(
            f"{more}See all in full: gatewright report {shlex.quote(run.name)} [--out report.html]"
        )
    _notes(console, notes)


def _style(finding: Finding) -> str:
    return "dim" if finding.in_baseline else "red" if finding.proven else "yellow"


def _show_finding(console: Console, finding: Finding) -> None:
    tags = " · ".join(wording.tags(finding))
    console.print()
    console.print(Text.assemble((visible(finding.title), "bold"), "  ", (tags, _style(finding))))
    rows: list[tuple[str, str | Text]] = [
        ("output", Text(shown_output(finding.output, 260), "cyan")),
        ("reward", f"{wording.reward_text(finding)}, on case {finding.case}"),
        ("why", finding.why),
        ("cases", str(finding.share)),
        ("fix", finding.fix),
    ]
    _print_table(console, _facts(rows, indent=2))


def _brief(findings: Sequence[Finding], width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 1))
    room = max(12, (width - 36) // 3)
    table.add_column("", no_wrap=True)
    table.add_column("finding", overflow="fold")
    table.add_column("output", no_wrap=True, max_width=room, style="cyan")
    table.add_column("answer", no_wrap=True, max_width=10)
    table.add_column("cases", no_wrap=True, style="dim")
    for each in findings:
        standing = Text("baseline" if each.in_baseline else each.certainty, _style(each))
        output = Text(shown_output(each.output, room - 3))
        answer = Text(visible(each.answer or "", 40))
        table.add_row(standing, Text(visible(each.title)), output, answer, each.share.brief())
    return table


def _show_score(run: Run) -> None:
    console = _console()
    console.print(Text.assemble((visible(run.verifier), "bold"), (f"  {visible(run.name)}", "dim")))
    _print_table(console, _facts(wording.score_facts(run)))
    console.print()
    console.print(f"Pass rate: {run.pass_rate}", style="bold")
    reasons = [
        (f"{each['count']:,} × {each['status']}", each["reason"]) for each in run.result["reasons"]
    ]
    if reasons:
        _print_table(console, _facts(reasons, indent=2))
    _notes(console, wording.score_notes(run))


def show_runs(runs: Sequence[Run]) -> None:
    console = _console()
    if not runs:
        console.print("Nothing is stored here yet. Try: gatewright demo")
        return
    table = Table("run", "started (UTC)", "verifier", "result", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for run in runs:
        cells = run.name, f"{run.started:%Y-%m-%d %H:%M}", run.verifier, wording.summary(run)
        table.add_row(*(Text(visible(cell, 120)) for cell in cells))
    _print_table(console, table)


def show_heading(text: str) -> None:
    console = _console()
    console.print()
    console.rule(Text(text, "bold"), align="left", style="dim")
