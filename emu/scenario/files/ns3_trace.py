"""Reads the flow files of the ns-3 RDMA simulators."""

import re
from itertools import islice

from emu.scenario import units
from emu.scenario.files.data_file import DataFile, Row
from emu.scenario.files.trace import Trace, TraceRow

_DEFAULT_PRIORITY = 3
_MAX_START_S = 3600


def is_ns3_trace(first_line: list[str]) -> bool:
    """The first line is the number of flows."""
    return len(first_line) == 1 and bool(re.fullmatch("[0-9]{1,12}", first_line[0]))


def read_ns3_trace(trace: Trace, count: int) -> None:
    """Each row starts with source, destination and priority. The simulators differ in what follows.

    HPCC, PowerTCP, SimAI:  port, bytes, start in seconds
    ConWeave:               bytes, start
    DCQCN's (ns3-rdma):     packets, start, stop
    """
    file = trace.file
    if count > trace.max_rows:
        raise trace.too_long_error()
    rows = file.take_declared_rows(islice(file.split_lines(), 1, None), count, "flows", trace.notes)
    for line_number, cells in rows:
        if len(cells) not in (5, 6):
            raise file.error(
                line_number, "expected: source, destination, priority, port if any, bytes, start in seconds"
            )
        if len(cells) != len(rows[0].cells):
            raise file.error(line_number, f"this row has {len(cells)} columns, and the first has {len(rows[0].cells)}")
    trace.counts_packets = bool(rows) and len(rows[0].cells) == 6 and _ends_in_two_times(file, rows)
    priorities = set()
    for line_number, (src, dst, priority, *rest) in rows:
        with file.errors_at(line_number):
            priorities.add(units.parse_count(priority))
            stop_ps = units.parse_time(rest.pop() + "s") if trace.counts_packets else None
            size, start_ps = units.parse_count(rest[-2]), units.parse_time(rest[-1] + "s")
        trace.add(TraceRow(line_number, src, dst, size, start_ps, stop_ps=stop_ps))
    if priorities - {_DEFAULT_PRIORITY}:
        trace.note("has priorities other than 3. All its flows use the traffic entry's DSCP instead.")


def _ends_in_two_times(file: DataFile, rows: list[Row]) -> bool:
    """Whether six columns end in a start and a stop, or else in bytes and a start."""
    last_two = []
    for line_number, cells in rows:
        with file.errors_at(line_number):
            last_two.append((units.parse_ratio(cells[4]), units.parse_ratio(cells[5])))
        if last_two[-1][0] >= _MAX_START_S:
            return False
    rises = all(fifth < sixth for fifth, sixth in last_two)
    has_point = [any("." in cells[position] for _, cells in rows) for position in (4, 5)]
    if rises and all(has_point):
        return True
    if rises or has_point[0]:
        raise file.error(
            rows[0].line,
            "the last three columns may be port, bytes and start, or packets, start and stop: "
            "write bytes as whole numbers, or both times with a decimal point. Or use a CSV file with a header",
        )
    return False
