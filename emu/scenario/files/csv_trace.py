"""A list of flows with a header, as a spreadsheet or a script saves it."""

from dataclasses import replace
from itertools import islice, zip_longest

from emu.core.time import SECOND
from emu.errors import InputError
from emu.scenario import units
from emu.scenario.fields import parse_name
from emu.scenario.files.csv_table import MOST_TITLE_ROWS, Sheet
from emu.scenario.files.data_file import DataFile, LayoutError, Row
from emu.scenario.files.headings import PACKETS, Title, bytes_per, read_title, stated_size_unit, stated_time_unit
from emu.scenario.files.trace import Trace, TraceRow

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
# For each column, from the clearest title to the vaguest: it holds a word of the first set, and none outside the two.
_TITLES: dict[str, list[tuple[set[str], set[str]]]] = {
    "src": [({"src", "from", "source", "sender"}, set())],
    "dst": [({"dst", "to", "destination", "dest", "receiver"}, set())],
    "size": [(_SIZE_WORDS, set()), (_SIZE_WORDS, {"message", "msg"})],
    "start": [(_START_WORDS, _TIME_WORDS), (_ARRIVAL_WORDS, _TIME_WORDS), (_TIME_WORDS, set())],
    "name": [({"name"}, set())],
}
_NEEDED = ("src", "dst", "size")
# Times that a trace records of a flow, and that are not its start.
_OUTCOME_WORDS = {"end", "finish", "stop", "fct", "completion", "duration", "elapsed", "latency", "rtt", "deadline"}
_TEXT_WORDS = {"name", "note", "notes", "comment", "comments", "remark", "remarks", "description", "label"}
_LONGEST_RUN_PS = 3600 * SECOND


def _rank(key: str, title: Title) -> int | None:
    """How clearly a title names this column: 0 is clearest. One with any other word, such as `src_port`, does not."""
    if (title.size_unit and key != "size") or (title.time_unit and key != "start"):
        return None
    words = title.words - _FILLER_WORDS
    if title.size_unit and not words & _SIZE_WORDS:
        words |= {"size"}
    if title.time_unit and words <= {"offset", "send", "sent"}:
        words = frozenset({"time"})
    ranks = (rank for rank, (telling, other) in enumerate(_TITLES[key]) if words & telling and words <= telling | other)
    rank = next(ranks, None)
    return rank if rank is None or title.size_unit != PACKETS else rank + len(_TITLES[key])


class _Header:
    def __init__(self, file: DataFile, row: Row) -> None:
        self._file = file
        self.line, self._cells = row
        self.titles = list(map(read_title, self._cells[:1000]))
        self._rivals: dict[str, list[int]] = {}
        for key in _TITLES:
            ranks = {n: rank for n, title in enumerate(self.titles) if (rank := _rank(key, title)) is not None}
            if ranks:
                self._rivals[key] = [n for n, rank in ranks.items() if rank == min(ranks.values())]
        self.positions = {key: rivals[0] for key, rivals in self._rivals.items()}
        self.unit_positions = self._find_unit_columns()
        used = {*self.positions.values(), *self.unit_positions.values()}
        self.unused = [n for n, cell in enumerate(self._cells[:1000]) if cell and n not in used]

    def _find_unit_columns(self) -> dict[str, int]:
        """A column `size_unit` or `time_unit`, or `unit` right after the numbers, gives each row's own."""
        found = {}
        for key in ("size", "start"):
            position = self.positions.get(key)
            if position is None or self.titles[position].size_unit or self.titles[position].time_unit:
                continue
            for n, title in enumerate(self.titles):
                subject = Title(title.words - _UNIT_WORDS)
                is_of_key = _rank(key, subject) is not None if subject.words else n == position + 1
                if title.words & _UNIT_WORDS and is_of_key:
                    found[key] = n
        return found

    @property
    def is_whole(self) -> bool:
        return all(key in self.positions for key in _NEEDED)

    @property
    def least_cells(self) -> int:
        """A row may leave out only text at its end. With a number missing, any of its cells could be the lost one."""
        return max(n + 1 for n, title in enumerate(self.titles) if self._cells[n] and not title.words & _TEXT_WORDS)

    def named(self, position: int) -> str:
        return self._file.column(self._cells, position)

    def refuse_doubts(self) -> None:
        for key, rivals in self._rivals.items():
            if len(rivals) > 1:
                raise LayoutError(f"{self.named(rivals[0])} and {self.named(rivals[1])} may both be {key}: rename one")
        for position in self.unused:
            title = self.titles[position]
            if title.words & _UNIT_WORDS:
                raise LayoutError(f"{self.named(position)} gives units: put each in its column's title, as in size_KB")
            is_time = title.time_unit or title.words & (_TIME_WORDS | _START_WORDS | _ARRIVAL_WORDS | _CLOCK_WORDS)
            is_clearer = title.words & _START_WORDS and not self._has_clear_start()
            if is_clearer or (is_time and "start" not in self.positions and not title.words & _OUTCOME_WORDS):
                raise LayoutError(
                    f"{self.named(position)} may be when flows start, but has no known unit or name: "
                    "title it start_us or start_s, or remove it"
                )

    def _has_clear_start(self) -> bool:
        return "start" in self.positions and _rank("start", self.titles[self.positions["start"]]) == 0


def read_csv(trace: Trace) -> None:
    file, sheet = trace.file, Sheet(trace.file)
    header = _find_header(file, sheet)
    if sheet.has_more_rows(trace.most_rows, header.line):
        raise trace.too_long()
    with file.blaming(header.line):
        header.refuse_doubts()
        text = [*(" ".join(cells) for _, cells in sheet.top(header.line)), *sheet.remarks_on_units(header.line)]
        size_unit = header.titles[header.positions["size"]].size_unit or stated_size_unit(text, r"size|unit|\bin\b")
        unit_bytes = bytes_per(size_unit)
    if header.unused:
        trace.note(f"has columns that were not used: {', '.join(map(header.named, header.unused))}.")
    time_unit = header.titles[header.positions["start"]].time_unit if "start" in header.positions else ""
    time_unit = time_unit or stated_time_unit(text)
    least_cells, most_cells = header.least_cells, len(header.titles)
    has_starts = False
    for number, cells in sheet.rows(header.line):
        if _is_total(cells, header):
            continue
        with file.blaming(number):
            if len(cells) < least_cells or any(cells[most_cells:]):
                fault = "fewer" if len(cells) < least_cells else "more"
                raise LayoutError(f"this row has {fault} cells than the header on line {header.line}")
            row = {key: cells[position] for key, position in header.positions.items() if position < len(cells)}
            # Below a start, an empty one may mean 0, the same again, or that the row was cut.
            if row.get("start") == "" and not has_starts:
                del row["start"]
            if missing := [key for key, cell in row.items() if not cell and key != "name"]:
                raise LayoutError(f"{missing[0]} is empty")
            row |= {key: row[key] + cells[position] for key, position in header.unit_positions.items() if key in row}
            start = sheet.number(row.get("start", "0"))
            start_ps = units.parse_time(start + time_unit if start[-1].isdigit() else start)
            size_bytes, name = sheet.size_bytes(row["size"], unit_bytes), row.get("name") and parse_name(row["name"])
        has_starts |= "start" in row
        trace.add(TraceRow(number, row["src"].lower(), row["dst"].lower(), size_bytes, start_ps, name or None))
    if (first_ps := min((row.start_ps for row in trace.rows), default=0)) >= _LONGEST_RUN_PS:
        trace.rows = [replace(row, start_ps=row.start_ps - first_ps) for row in trace.rows]
        trace.note("gives times on a clock, so its earliest flow starts the run.")


def _is_total(cells: list[str], header: _Header) -> bool:
    """A spreadsheet's row of sums, which lacks a flow's two ends."""
    if cells[0].lower().rstrip(":") not in ("total", "totals", "sum", "grand total"):
        return False
    return not all(any(cells[header.positions[key] :][:1]) for key in ("src", "dst"))


def _find_header(file: DataFile, sheet: Sheet) -> _Header:
    """Among the first rows, or else in a comment, which is how NumPy writes it."""
    rows = list(islice(sheet.rows(), MOST_TITLE_ROWS))
    for row in [*rows, *sheet.top(rows[0][0] if rows else 0)]:
        if (header := _Header(file, row)).is_whole:
            return _with_units_row(file, row, next(sheet.rows(header.line), row)) or header
    raise InputError(f"{file.path}: no row names the columns src, dst and size (and start_us and name, if wanted)")


def _with_units_row(file: DataFile, titles: Row, below: Row) -> _Header | None:
    """Some sheets give the units in a row of their own."""
    stated = [read_title(cell) for cell in below[1][:1000] if cell.strip("-")]
    if not all((each.size_unit or each.time_unit) and not each.words for each in stated):
        return None
    joined = [f"{title} {unit}".strip() for title, unit in zip_longest(titles[1], below[1], fillvalue="")]
    header = _Header(file, (below[0], joined))
    return header if header.is_whole else None
