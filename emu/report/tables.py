"""A table of text, which the terminal and the HTML report can both show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from emu.results.aggregate import SampleStats

ABSENT = "-"
UNFINISHED = "unfinished"  # stands in for a value that is withheld because flows did not finish


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def mean_cell(stats: SampleStats | None, format_value: Callable[[Any], str]) -> str:
    """The mean, with the standard deviation if there were several values."""
    if stats is None:
        return ABSENT
    if stats.stdev is None:
        return format_value(stats.mean)
    return f"{format_value(stats.mean)} \N{PLUS-MINUS SIGN} {format_value(stats.stdev)}"
