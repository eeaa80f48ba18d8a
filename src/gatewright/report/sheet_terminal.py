"""A Sheet on a terminal."""

from collections.abc import Sequence

from rich import table as rich_table
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gatewright.report.screen import (
    TONES,
    new_console,
    print_facts,
    print_head,
    print_notes,
    print_trimmed,
)
from gatewright.report.sheet import Example, Sheet, Table, diff_lines, rate_cells
from gatewright.report.wording import shown_output, visible

_EXAMPLES = 2
_LINE_IN_BRIEF = 240


def show_sheet(title: str, name: str, sheet: Sheet, everything: bool = False) -> None:
    console = new_console()
    print_head(console, title, name, sheet.facts)
    print_trimmed(console, Text(visible(sheet.conclusion), f"bold {TONES[sheet.tone]}"))
    for alert in sheet.alerts:
        print_trimmed(console, Text(visible(alert), "yellow"))
    for table in (each for each in sheet.tables if not each.page_only):
        (_show_cases if table.cases else _show_table)(console, table, everything)
    show_examples(sheet.examples[:_EXAMPLES], _LINE_IN_BRIEF)
    print_notes(console, sheet.notes)


def _show_table(console: Console, table: Table, everything: bool) -> None:
    rows = table.rows if everything else table.rows[: table.in_brief]
    if not rows:
        return
    console.print()
    if table.title:
        print_trimmed(console, Text(visible(table.title), "bold"))
    grid = rich_table.Table.grid(padding=(0, 2))
    width = max(len(row.cells) for row in rows)
    if rows[0].rate and not any(any(row.cells[1:]) for row in rows):
        width = 1
    for index in range(width + 3 * bool(rows[0].rate)):
        is_words = index == 0 or (index == 4 if rows[0].rate else table.is_prose(index))
        grid.add_column(justify="left" if is_words else "right", overflow="fold")
    if table.header:
        grid.add_row(*map(Text, table.header), style="dim")
    for row in rows:
        first, *rest = (Text(visible(cell, 200)) for cell in row.cells[:width])
        figures = rate_cells(row.rate, row.estimated) if row.rate else ()
        styled = (Text(*each) for each in zip(figures, ("", "bold", "dim"), strict=False))
        grid.add_row(first, *styled, *rest, style=TONES[row.tone])
    indent = (0, 0, 0, 2 * bool(table.title))
    print_trimmed(console, Padding(grid, indent, expand=False))
    hidden = len(table.rows) - len(rows)
    for text in filter(None, (f"and {hidden:,} {table.left_out}" * bool(hidden), table.remark)):
        print_trimmed(console, Padding(Text(visible(text)), indent, expand=False))


def _show_cases(console: Console, table: Table, everything: bool) -> None:
    cases = table.cases if everything else table.cases[: table.in_brief]
    if not cases:
        return
    console.print()
    if table.title:
        print_trimmed(console, Text(visible(table.title), "bold"))
    if table.remark:
        print_trimmed(console, Padding(Text(visible(table.remark)), (0, 0, 0, 2), expand=False))
    for example in cases:
        margin, style = ("  ", "") if table.title else ("", "bold")
        print_trimmed(console, Text(margin + visible(example.title, 200), style))
        _show_lines(console, example, 2000 if everything else _LINE_IN_BRIEF, len(margin) + 2)
    if hidden := len(table.cases) - len(cases):
        print_trimmed(console, Text(visible(f"  and {hidden:,} {table.left_out}")))


def show_examples(examples: Sequence[Example], length: int = 2000) -> None:
    console = new_console()
    for example in examples:
        console.print()
        print_trimmed(console, Text(visible(example.title, 200), "bold"))
        _show_lines(console, example, length, indent=2)


def _show_lines(console: Console, example: Example, length: int, indent: int) -> None:
    def shown(name: str, text: str) -> Text:
        if name == "diff":
            styled = (Text(line, TONES[tone] if tone else "dim") for line, tone in diff_lines(text))
            return Text("\n").join(styled)
        return Text(shown_output(text, length), "cyan" if name in example.outputs else "")

    if any(name for name, _ in example.lines):
        print_facts(console, [(name, shown(name, text)) for name, text in example.lines], indent)
        return
    for _, text in example.lines:
        print_trimmed(console, Padding(Text(visible(text)), (0, 0, 0, indent), expand=False))
