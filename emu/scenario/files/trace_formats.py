"""Lists of flows. This tells their formats apart, and reads those of the ns-3 RDMA model and of htsim."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from emu.core.time import MICROSECOND, NANOSECOND
from emu.errors import InputError
from emu.scenario import units
from emu.scenario.files.csv_trace import read_csv
from emu.scenario.files.data_file import DataFile, LayoutError, Row
from emu.scenario.files.trace import Trace, TraceRow

_USUAL_PRIORITY = 3
_LATEST_START_S = 3600
_MATRIX_COUNTS = ("nodes", "connections", "triggers", "failures")
_MATRIX_PAIR = re.compile(r"(\d+)->(\d+)")
_MATRIX_KEYS = {"id", "start", "size", "prio"}


def load_trace(folder: Path, name: str, most_rows: int) -> Trace:
    trace = Trace(DataFile.read(folder, name), most_rows)
    _, first = next(trace.file.words(), (1, [""]))
    if _MATRIX_PAIR.fullmatch(first[0]) or (first[0].lower() in _MATRIX_COUNTS and "".join(first[1:]).isdigit()):
        _read_matrix(trace)
    elif len(first) == 1 and re.fullmatch("[0-9]{1,12}", first[0]):
        _read_ns3(trace, int(first[0]))
    else:
        read_csv(trace)
    if not trace.rows:
        raise InputError(f"{trace.file.path}: it holds no flows")
    return trace


def _read_ns3(trace: Trace, count: int) -> None:
    """Each row starts with source, destination and priority. The model's forks differ in what follows.

    HPCC, PowerTCP, SimAI:  port, bytes, start in seconds
    ConWeave:               bytes, start
    DCQCN's (ns3-rdma):     packets, start, stop
    """
    file = trace.file
    if count > trace.most_rows:
        raise trace.too_long()
    rows = file.declared_rows(islice(file.words(), 1, None), count, "flows", trace.notes)
    for number, cells in rows:
        if len(cells) not in (5, 6):
            raise file.error(number, "expected: source, destination, priority, port if any, bytes, start in seconds")
        if len(cells) != len(rows[0][1]):
            raise file.error(number, f"this row has {len(cells)} columns, and the first has {len(rows[0][1])}")
    trace.counts_packets = bool(rows) and len(rows[0][1]) == 6 and _ends_in_two_times(file, rows)
    priorities = set()
    for number, (src, dst, priority, *rest) in rows:
        with file.blaming(number):
            priorities.add(units.parse_count(priority))
            stop_ps = units.parse_time(rest.pop() + "s") if trace.counts_packets else None
            size, start_ps = units.parse_count(rest[-2]), units.parse_time(rest[-1] + "s")
        trace.add(TraceRow(number, src, dst, size, start_ps, stop_ps=stop_ps))
    if priorities - {_USUAL_PRIORITY}:
        trace.note("has priorities other than 3. All its flows take the entry's DSCP here.")


def _ends_in_two_times(file: DataFile, rows: list[Row]) -> bool:
    """Whether six columns end in a start and a stop, or else in bytes and a start."""
    ends = []
    for number, cells in rows:
        with file.blaming(number):
            ends.append((units.parse_ratio(cells[4]), units.parse_ratio(cells[5])))
        if ends[-1][0] >= _LATEST_START_S:
            return False
    rises = all(fifth < sixth for fifth, sixth in ends)
    has_point = [any("." in cells[position] for _, cells in rows) for position in (4, 5)]
    if rises and all(has_point):
        return True
    if rises or has_point[0]:
        raise file.error(
            rows[0][0],
            "the last three columns may be port, bytes and start, or packets, start and stop: "
            "write bytes as whole numbers, or both times with a decimal point. Or use a CSV file with a header",
        )
    return False


def _read_matrix(trace: Trace) -> None:
    file, declared, has_fractions, has_priorities = trace.file, None, False, False
    starts: list[str] = []
    if sum(1 for _ in islice(re.finditer(r"\d->", file.text), trace.most_rows + 1)) > trace.most_rows:
        raise trace.too_long()
    for number, cells in file.words():
        with file.blaming(number):
            if (word := cells[0].lower()) in _MATRIX_COUNTS:
                if len(cells) != 2 or not re.fullmatch(r"[0-9]{1,12}", cells[1]):
                    raise LayoutError(f"expected a count after {word}")
                if word in ("triggers", "failures") and int(cells[1]):
                    raise LayoutError(f"{word} are not supported: flows start at fixed times")
                declared = int(cells[1]) if word == "connections" else declared
                continue
            pair, settings = _read_connection(cells)
            start_ps = units.parse_time(settings["start"] + "ps")
            starts.append(settings["start"])
            has_fractions |= units.parse_ratio(settings["start"]) % 1 != 0
            has_priorities |= "prio" in settings
            # htsim sets no size for 0, and such a flow never ends.
            trace.add(TraceRow(number, pair[1], pair[2], units.parse_count(settings["size"]) or None, start_ps))
    if declared not in (None, len(trace.rows)):  # as htsim does
        problem = "more: is it cut short?" if declared and declared > len(trace.rows) else "fewer: correct the count"
        raise InputError(f"{file.path}: it holds {len(trace.rows):,} connections but declares {problem}")
    latest = max(map(units.parse_ratio, starts), default=0)
    # htsim's RoCE and UEC senders count microseconds, and its others picoseconds. No one staggers flows by under 1 ns.
    if 0 < latest < NANOSECOND:
        rows = zip(trace.rows, starts, strict=True)
        trace.rows = [replace(row, start_ps=units.parse_time(start + "us")) for row, start in rows]
        trace.note("has starts below 1,000, so they are microseconds, as htsim's RoCE and UEC senders read them.")
    elif has_fractions and latest < MICROSECOND:
        raise InputError(
            f"{file.path}: its starts have fractions, so they may be microseconds, as htsim's RoCE sender reads them, "
            "or picoseconds, as its NDP does: write them in whole picoseconds"
        )
    if has_priorities:
        trace.note("gives `prio`, which was not used: a NIC serves its flows in turn.")
    trace.counts_from_zero = True


def _read_connection(cells: list[str]) -> tuple[re.Match[str], dict[str, str]]:
    pair, keys = _MATRIX_PAIR.fullmatch(cells[0]), [key.lower() for key in cells[1::2]]
    if pair and (unknown := [key for key in keys if key not in _MATRIX_KEYS]):
        raise ValueError(f"'{unknown[0][:60]}' is not supported: only id, start, size and prio are")
    settings = dict(zip(keys, cells[2::2], strict=False))
    if pair is None or len(settings) != len(keys) or not {"start", "size"} <= settings.keys():
        raise LayoutError("expected a connection with one start and one size, such as `0->1 start 0 size 1000000`")
    return pair, settings
