"""Reads a trace from a CSV file with a header, as a spreadsheet or a script saves it."""

from dataclasses import replace
from itertools import islice, zip_longest

from emu.errors import InputError
from emu.scenario import units
from emu.scenario.fields import parse_name
from emu.scenario.files.column_names import (
    PACKETS,
    ColumnName,
    bytes_per_unit,
    parse_column_name,
    size_unit_in_text,
    time_unit_in_text,
)
from emu.scenario.files.csv_table import MAX_HEADER_ROWS, CsvTable
from emu.scenario.files.data_file import DataFile, FormatError, Row
from emu.scenario.files.trace import Trace, TraceRow
from emu.scenario.limits import MAX_DURATION_PS

_FILLER_WORDS = {"flow", "host", "node", "id", "in", "of", "per", "at", "the", "total"}
_TIME_WORDS = {"time", "t", "timestamp", "stamp", "ts"}
_START_WORDS = {"start", "starts", "started", "starting", "starttime"}
_ARRIVAL_WORDS = {
    *("arrival", "arrivals", "arrive", "arrives", "arrived", "begin", "begins", "launch", "release", "when"),
    *("timestamp", "stamp", "ts", "issue", "issued", "submit", "submitted", "inject", "injected", "injection"),
}
_CLOCK_WORDS = {"at", "date", "datetime", "clock", "epoch", "tick", "ticks", "cycle", "cycles", "delay", "gap"}
_UNIT_WORDS = {"unit", "units"}
_SIZE_WORDS = {"size", "flowsize", "length", "len", "volume", "payload"}
# The names that each column may have, from the clearest to the vaguest. A name matches a pair of sets if it has a word
# of the first, and no word that is outside both.
_COLUMN_NAMES: dict[str, list[tuple[set[str], set[str]]]] = {
    "src": [({"src", "from", "source", "sender"}, set())],
    "dst": [({"dst", "to", "destination", "dest", "receiver"}, set())],
    "size": [(_SIZE_WORDS, set()), (_SIZE_WORDS, {"message", "msg"})],
    "start": [(_START_WORDS, _TIME_WORDS), (_ARRIVAL_WORDS, _TIME_WORDS), (_TIME_WORDS, set())],
    "name": [({"name"}, set())],
}
_REQUIRED_COLUMNS = ("src", "dst", "size")
# Times that a trace records of a flow, and that are not its start.
_OUTCOME_WORDS = {"end", "finish", "stop", "fct", "completion", "duration", "elapsed", "latency", "rtt", "deadline"}
_TEXT_WORDS = {"name", "note", "notes", "comment", "comments", "remark", "remarks", "description", "label"}


def _match_rank(key: str, column: ColumnName) -> int | None:
    """How clearly a name means this column: 0 is clearest. None if it has any other word, as `src_port` has."""
    if (column.size_unit and key != "size") or (column.time_unit and key != "start"):
        return None
    words = column.words - _FILLER_WORDS
    if column.size_unit and not words & _SIZE_WORDS:
        words |= {"size"}
    if column.time_unit and words <= {"offset", "send", "sent"}:
        words = frozenset({"time"})
    ranks = (
        rank
        for rank, (required, optional) in enumerate(_COLUMN_NAMES[key])
        if words & required and words <= required | optional
    )
    rank = next(ranks, None)
    return rank if rank is None or column.size_unit != PACKETS else rank + len(_COLUMN_NAMES[key])


class _Header:
    """A row that may be the header, and the columns that it names."""

    def __init__(self, file: DataFile, row: Row) -> None:
        self._file = file
        self.line, self._cells = row
        self.columns = list(map(parse_column_name, self._cells[:1000]))
        self._candidates: dict[str, list[int]] = {}
        for key in _COLUMN_NAMES:
            ranks = {n: rank for n, column in enumerate(self.columns) if (rank := _match_rank(key, column)) is not None}
            if ranks:
                self._candidates[key] = [n for n, rank in ranks.items() if rank == min(ranks.values())]
        self.positions = {key: candidates[0] for key, candidates in self._candidates.items()}
        self.unit_positions = self._find_unit_columns()
        used = {*self.positions.values(), *self.unit_positions.values()}
        self.unused = [n for n, cell in enumerate(self._cells[:1000]) if cell and n not in used]

    def _find_unit_columns(self) -> dict[str, int]:
        """Columns that give a unit for each row: `size_unit`, `time_unit`, or `unit` right after the numbers."""
        unit_positions = {}
        for key in ("size", "start"):
            position = self.positions.get(key)
            if position is None or self.columns[position].size_unit or self.columns[position].time_unit:
                continue
            for n, column in enumerate(self.columns):
                subject = ColumnName(column.words - _UNIT_WORDS)
                is_of_key = _match_rank(key, subject) is not None if subject.words else n == position + 1
                if column.words & _UNIT_WORDS and is_of_key:
                    unit_positions[key] = n
        return unit_positions

    @property
    def has_required_columns(self) -> bool:
        return all(key in self.positions for key in _REQUIRED_COLUMNS)

    @property
    def min_cells(self) -> int:
        """A row may omit only text columns at its end. If a number is missing, there is no telling which one."""
        return max(n + 1 for n, column in enumerate(self.columns) if self._cells[n] and not column.words & _TEXT_WORDS)

    def label(self, position: int) -> str:
        return self._file.column_label(self._cells, position)

    def refuse_ambiguous_columns(self) -> None:
        for key, candidates in self._candidates.items():
            if len(candidates) > 1:
                raise FormatError(
                    f"{self.label(candidates[0])} and {self.label(candidates[1])} may both be {key}: rename one"
                )
        for position in self.unused:
            column = self.columns[position]
            if column.words & _UNIT_WORDS:
                raise FormatError(f"{self.label(position)} gives units: put each in its column's name, as in size_KB")
            is_time = column.time_unit or column.words & (_TIME_WORDS | _START_WORDS | _ARRIVAL_WORDS | _CLOCK_WORDS)
            is_clearer = column.words & _START_WORDS and not self._has_clear_start()
            if is_clearer or (is_time and "start" not in self.positions and not column.words & _OUTCOME_WORDS):
                raise FormatError(
                    f"{self.label(position)} may be when flows start, but has no known unit or name: "
                    "name it start_us or start_s, or remove it"
                )

    def _has_clear_start(self) -> bool:
        return "start" in self.positions and _match_rank("start", self.columns[self.positions["start"]]) == 0


def read_csv_trace(trace: Trace) -> None:
    file, table = trace.file, CsvTable(trace.file)
    header = _find_header(file, table)
    if table.has_more_rows(trace.max_rows, header.line):
        raise trace.too_long_error()
    with file.errors_at(header.line):
        header.refuse_ambiguous_columns()
        text = [*(" ".join(cells) for _, cells in table.preamble(header.line)), *table.unit_comments(header.line)]
        size_unit = header.columns[header.positions["size"]].size_unit or size_unit_in_text(text, r"size|unit|\bin\b")
        unit_bytes = bytes_per_unit(size_unit)
    if header.unused:
        trace.note(f"has columns that were not used: {', '.join(map(header.label, header.unused))}.")
    time_unit = header.columns[header.positions["start"]].time_unit if "start" in header.positions else ""
    time_unit = time_unit or time_unit_in_text(text)
    min_cells, max_cells = header.min_cells, len(header.columns)
    has_starts = False
    for line_number, cells in table.rows(header.line):
        if _is_total_row(cells, header):
            continue
        with file.errors_at(line_number):
            if len(cells) < min_cells or any(cells[max_cells:]):
                comparison = "fewer" if len(cells) < min_cells else "more"
                raise FormatError(f"this row has {comparison} cells than the header on line {header.line}")
            row = {key: cells[position] for key, position in header.positions.items() if position < len(cells)}
            # After a row with a start, an empty start is ambiguous: 0, the same again, or a row that was cut short.
            if row.get("start") == "" and not has_starts:
                del row["start"]
            if missing := [key for key, cell in row.items() if not cell and key != "name"]:
                raise FormatError(f"{missing[0]} is empty")
            row |= {key: row[key] + cells[position] for key, position in header.unit_positions.items() if key in row}
            start = table.normalize_number(row.get("start", "0"))
            start_ps = units.parse_time(start + time_unit if start[-1].isdigit() else start)
            size_bytes, name = table.parse_size(row["size"], unit_bytes), row.get("name") and parse_name(row["name"])
        has_starts |= "start" in row
        trace.add(TraceRow(line_number, row["src"].lower(), row["dst"].lower(), size_bytes, start_ps, name or None))
    if (first_ps := min((row.start_ps for row in trace.rows), default=0)) >= MAX_DURATION_PS:
        trace.rows = [replace(row, start_ps=row.start_ps - first_ps) for row in trace.rows]
        trace.note("gives times on a clock, so the run starts with its earliest flow.")


def _is_total_row(cells: list[str], header: _Header) -> bool:
    """A spreadsheet's row of sums, which lacks a flow's two ends."""
    if cells[0].lower().rstrip(":") not in ("total", "totals", "sum", "grand total"):
        return False
    return not all(any(cells[header.positions[key] :][:1]) for key in ("src", "dst"))


def _find_header(file: DataFile, table: CsvTable) -> _Header:
    """The header is among the first rows, or else in a comment, which is how NumPy writes it."""
    rows = list(islice(table.rows(), MAX_HEADER_ROWS))
    for row in [*rows, *table.preamble(rows[0].line if rows else 0)]:
        if (header := _Header(file, row)).has_required_columns:
            return _with_units_row(file, row, next(table.rows(header.line), row)) or header
    raise InputError(f"{file.path}: no row names the columns src, dst and size (and start_us and name, if wanted)")


def _with_units_row(file: DataFile, names: Row, below: Row) -> _Header | None:
    """The header joined with the row below it, if that row holds only units."""
    stated = [parse_column_name(cell) for cell in below.cells[:1000] if cell.strip("-")]
    if not all((cell.size_unit or cell.time_unit) and not cell.words for cell in stated):
        return None
    joined = [f"{name} {unit}".strip() for name, unit in zip_longest(names.cells, below.cells, fillvalue="")]
    header = _Header(file, Row(below.line, joined))
    return header if header.has_required_columns else None
