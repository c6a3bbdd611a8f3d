"""Rows and numbers as spreadsheets save them: any usual separator, decimal commas and grouped thousands."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

_SPELT_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "milli": "m", "micro": "u", "nano": "n", "pico": "p"}
_UNIT_WORD = re.compile(r"([kmg]i?)?(b|bytes?|bits?)|packets?|pkts?|[munp]?(s|secs?|seconds?)", re.I)
_NUMBER = re.compile(r"([+-]?\d[\d.,' ]*?|[.,]\d+)((?:e[+-]?\d+)?\s*[^\d.,' ]*)", re.I)


@dataclass(frozen=True)
class Sheet:
    rows: list[tuple[int, list[str]]]  # with their line numbers; blank rows and comments are left out
    delimiter: str

    def number(self, cell: str, *, whole: bool = False) -> str:
        """The cell as Python writes a number, its unit kept. `whole` says that a bare number counts things."""
        match = _NUMBER.fullmatch(cell)
        if match is None:
            return cell
        digits, unit = re.sub(r"[' ](?=\d{3})", "", match[1]), match[2]
        marks = re.findall(r"[.,]", digits)
        if len(marks) == 1 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            if marks == [","] and self.delimiter == ",":
                return digits.replace(",", "") + unit
            if whole and not unit.strip():
                readings = f"{re.sub('[.,]', '', digits)} or {float(digits.replace(',', '.')):g}"
                raise ValueError(f"'{cell}' may mean {readings}: save the file without thousands separators")
        if len(marks) > 1:
            grouping = marks[0]
            if not re.fullmatch(rf"\d{{1,3}}(\{grouping}\d{{3}})+((?!\{grouping})[.,]\d+)?", digits):
                return cell
            digits = digits.replace(grouping, "")
        return digits.replace(",", ".") + unit


def read_title(cell: str) -> tuple[list[str], str]:
    """A column title's words, and apart from them its unit: `Flow size (KB)` gives flow, size and KB."""
    text = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", cell)
    for word, prefix in _SPELT_PREFIXES.items():
        text = re.sub(rf"{word}\W?", prefix, text, flags=re.I)
    words = re.findall(r"[A-Za-z]+", re.sub(r"([a-z]{3})([A-Z])", r"\1 \2", text))
    unit = words.pop() if words and _UNIT_WORD.fullmatch(words[-1]) else ""
    return [word.lower() for word in words], re.sub(r"sec(ond)?s?$", "s", unit, flags=re.I)


def read_sheet(lines: list[str]) -> Sheet:
    kept = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(' \t,;"') and not re.match(r'\s*(#+(\s|$)|"?sep=)', line, re.I)
    ]
    delimiter = _delimiter([line for _, line in kept[:200] if re.search(r"\d", line)] or [line for _, line in kept[:1]])
    return Sheet([(number, cells) for number, cells in _split(kept, delimiter)], delimiter)


def _delimiter(lines: list[str]) -> str:
    """A comma comes last, since it may be a decimal mark between fields that something else separates."""
    bare = [re.sub(r'"[^"]*"', "0", line).strip() for line in lines]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in bare) > len(bare):
            return delimiter
    spaced = sum(bool(re.fullmatch(r"[\d.,e+%-]*[\d%](\s+[\d.,e+%-]+)+", line, re.I)) for line in bare)
    return "," if 2 * spaced <= len(bare) and any("," in line for line in bare) else " "


def _split(lines: list[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        if delimiter == " ":
            yield number, line.split()
        else:
            cells = line.split(delimiter) if '"' not in line else next(csv.reader([line[:10_000]], delimiter=delimiter))
            yield number, [cell.strip() for cell in cells]
