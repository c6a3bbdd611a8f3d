"""Reads rows and numbers as spreadsheets save them, with any usual delimiter, decimal commas and grouped thousands."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from emu.scenario import units
from emu.scenario.files.data_file import DataFile, Row

MAX_HEADER_ROWS = 50
_NUMBER = re.compile(r"([+-]?\d[\d.,' ]*?|[.,]\d+)((?:e[+-]?\d+)?\s*[^\d.,' ]*)", re.I)
_FRACTION = re.compile(r"0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,})")  # its point or comma cannot be a thousands separator
_COMMENT = re.compile(r'\s*(#+(\s|$)|"?sep=|```)', re.I)
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:[kKMG]i?B|%|[mun]s)(?!\S))")
_COMMENT_LINE = re.compile(r"^[ \t]*#+[ \t].{0,500}", re.M)
_MENTIONS_UNIT = re.compile(r"\b(sizes?|values|starts?|times?)\b.*(\bin\b|\()|\bunits?\b", re.I)


class CsvTable:
    """The delimiter and the decimal mark are detected from the first lines."""

    def __init__(self, file: DataFile) -> None:
        self._file = file
        first = [line for _, line in islice(self._lines(), 200)]
        self.delimiter = _detect_delimiter([line for line in first if re.search(r"\d", line)] or first[:1])
        cells = [cell for line in first for cell in self._cells(line[:2000])]
        marks = {match[1] or match[2] for cell in cells if (match := _FRACTION.fullmatch(cell))}
        self._decimal_mark = marks.pop() if len(marks) == 1 else None

    def _lines(self, after: int = 0) -> Iterator[tuple[int, str]]:
        return (
            (line_number, line)
            for line_number, line in self._file.lines()
            if line_number > after and not _COMMENT.match(line)
        )

    def rows(self, after: int = 0) -> Iterator[Row]:
        """The rows after this line, without blank rows and comments."""
        return (Row(line_number, self._cells(line)) for line_number, line in self._lines(after))

    def has_more_rows(self, max_rows: int, after: int) -> bool:
        """Whether more than `max_rows` rows follow this line. It does not split them, and so is fast."""
        return next(islice(self._lines(after), max_rows, None), None) is not None

    def preamble(self, before: int) -> list[Row]:
        """The rows before this line. Comments are included, since a header may be written as a comment."""
        lines = islice(self._file.lines(), 20 * MAX_HEADER_ROWS)
        return [
            Row(line_number, self._cells(line[:2000].lstrip("#")))
            for line_number, line in lines
            if line_number < before
        ]

    def unit_comments(self, after: int) -> list[str]:
        """The comments after this line that mention a unit, such as `# sizes in KB`."""
        comments = islice(_COMMENT_LINE.finditer(self._file.text), 20 * MAX_HEADER_ROWS)
        above = {line.strip() for line_number, line in islice(self._file.lines(), after) if line_number <= after}
        return [match[0] for match in comments if match[0].strip() not in above and _MENTIONS_UNIT.search(match[0])]

    def _cells(self, line: str) -> list[str]:
        if '"' in line:
            cells = next(csv.reader([line[:10_000]], delimiter=self.delimiter, skipinitialspace=True))
        elif self.delimiter == " ":
            cells = _SPACE_BEFORE_UNIT.sub("", line).split()
        else:
            cells = line.split(self.delimiter)
        return [cell.strip() for cell in cells]

    def parse_size(self, cell: str, unit_bytes: float) -> int:
        """A size in bytes. A unit in the cell takes precedence over the column's `unit_bytes`."""
        text = self.normalize_number(cell, whole=unit_bytes == 1)
        if unit_bytes == 1 or not text[-1:].isdigit():
            return units.parse_size(text)
        return round(units.parse_ratio(text) * unit_bytes)

    def normalize_number(self, cell: str, *, whole: bool = False) -> str:
        """Rewrite a number with a decimal point and no thousands separators, and keep its unit.

        With `whole`, a number without a unit must be an integer, and so an ambiguous `1.500` is refused.
        """
        match = _NUMBER.fullmatch(cell)
        if match is None:
            return cell
        digits, unit = re.sub(r"[' ](?=\d{3})", "", match[1]), match[2]
        marks = re.findall(r"[.,]", digits)
        if len(marks) == 1 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            if marks[0] == self.delimiter or self._decimal_mark not in (None, marks[0]):
                return digits.replace(marks[0], "") + unit
            if whole and not unit.strip():
                readings = f"{re.sub('[.,]', '', digits)} or {float(digits.replace(',', '.')):g}"
                raise ValueError(f"'{cell}' may mean {readings}: save the file without thousands separators")
        if len(marks) > 1:
            grouping = marks[0]
            if not re.fullmatch(rf"\d{{1,3}}(\{grouping}\d{{3}})+((?!\{grouping})[.,]\d+)?", digits):
                return cell
            digits = digits.replace(grouping, "")
        return digits.replace(",", ".") + unit


def _detect_delimiter(lines: list[str]) -> str:
    """A comma is tried last, since it may be the decimal mark in a file with another delimiter."""
    unquoted = [re.sub(r'"[^"]*"', "0", line).strip() for line in lines]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in unquoted) > len(unquoted):
            return delimiter
    spaced = sum(bool(re.fullmatch(r"[\d.,e+%-]*[\d%](\s+[\d.,e+%-]+)+", line, re.I)) for line in unquoted)
    return "," if 2 * spaced <= len(unquoted) and any("," in line for line in unquoted) else " "
