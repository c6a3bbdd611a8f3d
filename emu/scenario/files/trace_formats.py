"""Detects the format of a trace, and reads it."""

from pathlib import Path

from emu.errors import InputError
from emu.scenario.files.csv_trace import read_csv_trace
from emu.scenario.files.data_file import DataFile
from emu.scenario.files.htsim_trace import is_htsim_trace, read_htsim_trace
from emu.scenario.files.ns3_trace import is_ns3_trace, read_ns3_trace
from emu.scenario.files.trace import Trace


def load_trace(folder: Path, name: str, max_rows: int) -> Trace:
    trace = Trace(DataFile.read(folder, name), max_rows)
    _, first_line = next(trace.file.split_lines(), (1, [""]))
    if is_htsim_trace(first_line):
        read_htsim_trace(trace)
    elif is_ns3_trace(first_line):
        read_ns3_trace(trace, int(first_line[0]))
    else:
        read_csv_trace(trace)
    if not trace.rows:
        raise InputError(f"{trace.file.path}: the file holds no flows")
    return trace
