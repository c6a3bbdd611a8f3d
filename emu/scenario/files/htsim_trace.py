"""Reads a connection matrix of the htsim simulator."""

import re
from dataclasses import replace
from itertools import islice

from emu.core.time import MICROSECOND, NANOSECOND
from emu.errors import InputError
from emu.scenario import units
from emu.scenario.files.data_file import FormatError
from emu.scenario.files.trace import Trace, TraceRow

_MATRIX_COUNTS = ("nodes", "connections", "triggers", "failures")
_MATRIX_PAIR = re.compile(r"(\d+)->(\d+)")
_MATRIX_KEYS = {"id", "start", "size", "prio"}


def is_htsim_trace(first_line: list[str]) -> bool:
    """The first line is a count such as `Nodes 8`, or a connection such as `0->1 ...`."""
    is_count = first_line[0].lower() in _MATRIX_COUNTS and "".join(first_line[1:]).isdigit()
    return is_count or bool(_MATRIX_PAIR.fullmatch(first_line[0]))


def read_htsim_trace(trace: Trace) -> None:
    file, declared, has_fractions, has_priorities = trace.file, None, False, False
    starts: list[str] = []
    if sum(1 for _ in islice(re.finditer(r"\d->", file.text), trace.max_rows + 1)) > trace.max_rows:
        raise trace.too_long_error()
    for line_number, cells in file.split_lines():
        with file.errors_at(line_number):
            if (word := cells[0].lower()) in _MATRIX_COUNTS:
                if len(cells) != 2 or not re.fullmatch(r"[0-9]{1,12}", cells[1]):
                    raise FormatError(f"expected a count after {word}")
                if word in ("triggers", "failures") and int(cells[1]):
                    raise FormatError(f"{word} are not supported: flows start at fixed times")
                declared = int(cells[1]) if word == "connections" else declared
                continue
            pair, settings = _read_connection(cells)
            start_ps = units.parse_time(settings["start"] + "ps")
            starts.append(settings["start"])
            has_fractions |= units.parse_ratio(settings["start"]) % 1 != 0
            has_priorities |= "prio" in settings
            # In htsim, a flow of size 0 never ends.
            trace.add(TraceRow(line_number, pair[1], pair[2], units.parse_count(settings["size"]) or None, start_ps))
    if declared not in (None, len(trace.rows)):  # htsim refuses this too
        problem = "more: is it cut short?" if declared and declared > len(trace.rows) else "fewer: correct the count"
        raise InputError(f"{file.path}: the file holds {len(trace.rows):,} connections but declares {problem}")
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
        raise FormatError("expected a connection with one start and one size, such as `0->1 start 0 size 1000000`")
    return pair, settings
