"""A result in the terminal. Whatever came from a file is printed as text: never as markup or control codes."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from emu.report import figures
from emu.results.model import Result, Run

_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_FLOWS = 16
_VERDICT_STYLES = {"INVALID": "bold red", "FAILED": "bold red", "as expected": "green"}


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("\ufffd", text), style=style)


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    return console


def print_line(console: Console, text: str, style: str = "") -> None:
    """Unwrapped, so that a path or a command in it can be copied."""
    console.print(plain(text, style), soft_wrap=True)


def print_table(console: Console, *tables: figures.Table, left_columns: int = 1) -> None:
    """Tables with the same columns, as sections of one."""
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(tables[0].header):
        shown.add_column(plain(title), justify="left" if number < left_columns else "right", overflow="fold")
    for table in tables:
        for row in table.rows:
            shown.add_row(*(plain(cell, _VERDICT_STYLES.get(cell, "")) for cell in row))
        shown.add_section()
    console.print(shown)


def print_side_by_side(console: Console, runs: Sequence[Run], labels: Sequence[str]) -> None:
    per_table = max((console.width - 18) // 19, 1)
    for first in range(0, len(runs), per_table):
        some = (runs[first : first + per_table], labels[first : first + per_table])
        console.print()
        print_table(console, figures.share_table(*some, _MOST_FLOWS), figures.summary_table(*some))


def print_result(console: Console, result: Result) -> None:
    console.print(plain(result.name, "bold"))
    if result.description:
        console.print(plain(result.description))
    print_side_by_side(console, result.runs, result.labels())
    for run, label in zip(result.runs, result.labels(), strict=True):
        console.print()
        console.print(plain(label, "bold"))
        points = RichTable.grid(padding=(0, 1))
        for sentence in run.explanation:
            points.add_row(" -", plain(sentence))
        for verdict in run.expectations:
            if not verdict.met:
                outcome = "Not met" if verdict.met is False else "Not checked"
                points.add_row(" -", plain(f"{outcome}: {verdict.expect} (found: {verdict.found})", "red"))
        if run.capture:
            points.add_row(" -", plain(figures.capture_sentence(run)))
        console.print(points)
        if run.capture:
            console.print()
            print_table(console, figures.capture_table(run), left_columns=2)
