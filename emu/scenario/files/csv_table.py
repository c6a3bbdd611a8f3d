"""Rows and numbers as spreadsheets save them: any usual separator, decimal commas and grouped thousands."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from emu.scenario import units
from emu.scenario.files.data_file import DataFile, Row

MOST_TITLE_ROWS = 50
_NUMBER = re.compile(r"([+-]?\d[\d.,' ]*?|[.,]\d+)((?:e[+-]?\d+)?\s*[^\d.,' ]*)", re.I)
_FRACTION = re.compile(r"0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,})")  # whose mark cannot be for thousands
_COMMENT = re.compile(r'\s*(#+(\s|$)|"?sep=|```)', re.I)
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:[kKMG]i?B|%|[mun]s)(?!\S))")
_LATER_COMMENT = re.compile(r"^[ \t]*#+[ \t].{0,500}", re.M)
_GIVES_A_UNIT = re.compile(r"\b(sizes?|values|starts?|times?)\b.*(\bin\b|\()|\bunits?\b", re.I)


class Sheet:
    def __init__(self, file: DataFile) -> None:
        self._file = file
        first = [line for _, line in islice(self._lines(), 200)]
        self.delimiter = _delimiter([line for line in first if re.search(r"\d", line)] or first[:1])
        cells = [cell for line in first for cell in self._cells(line[:2000])]
        marks = {match[1] or match[2] for cell in cells if (match := _FRACTION.fullmatch(cell))}
        self._decimal_mark = marks.pop() if len(marks) == 1 else None

    def _lines(self, after: int = 0) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in self._file.lines() if number > after and not _COMMENT.match(line))

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Those after this line, without blank rows and comments."""
        return ((number, self._cells(line)) for number, line in self._lines(after))

    def has_more_rows(self, most: int, after: int) -> bool:
        """Much quicker than reading them."""
        return next(islice(self._lines(after), most, None), None) is not None

    def top(self, before: int) -> list[Row]:
        """The rows before this line, and the comments among them, since a header may be written as one."""
        lines = islice(self._file.lines(), 20 * MOST_TITLE_ROWS)
        return [(number, self._cells(line[:2000].lstrip("#"))) for number, line in lines if number < before]

    def remarks_on_units(self, after: int) -> list[str]:
        """The comments after this line that say what something is counted in, as a footnote does."""
        comments = islice(_LATER_COMMENT.finditer(self._file.text), 20 * MOST_TITLE_ROWS)
        above = {line.strip() for number, line in islice(self._file.lines(), after) if number <= after}
        return [each[0] for each in comments if each[0].strip() not in above and _GIVES_A_UNIT.search(each[0])]

    def _cells(self, line: str) -> list[str]:
        if '"' in line:
            cells = next(csv.reader([line[:10_000]], delimiter=self.delimiter, skipinitialspace=True))
        elif self.delimiter == " ":
            cells = _SPACE_BEFORE_UNIT.sub("", line).split()
        else:
            cells = line.split(self.delimiter)
        return [cell.strip() for cell in cells]

    def size_bytes(self, cell: str, unit_bytes: float) -> int:
        """A cell's own unit holds before its column's."""
        text = self.number(cell, whole=unit_bytes == 1)
        if unit_bytes == 1 or not text[-1:].isdigit():
            return units.parse_size(text)
        return round(units.parse_ratio(text) * unit_bytes)

    def number(self, cell: str, *, whole: bool = False) -> str:
        """The cell as Python writes a number, its unit kept. `whole` says that a bare number counts things."""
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


def _delimiter(lines: list[str]) -> str:
    """A comma comes last, since it may be a decimal mark between fields that something else separates."""
    bare = [re.sub(r'"[^"]*"', "0", line).strip() for line in lines]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in bare) > len(bare):
            return delimiter
    spaced = sum(bool(re.fullmatch(r"[\d.,e+%-]*[\d%](\s+[\d.,e+%-]+)+", line, re.I)) for line in bare)
    return "," if 2 * spaced <= len(bare) and any("," in line for line in bare) else " "
