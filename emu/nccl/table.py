"""Prints a result in the columns of nccl-tests, so that any tool that reads its output can read emu's."""

from collections.abc import Iterator
from statistics import fmean

from rich.console import Console

from emu.report.terminal import print_line
from emu.result_schema.jobs import CollectiveResult, NcclLog
from emu.result_schema.result import StoredResult
from emu.results.aggregate import RunGroup, group_runs
from emu.scenario.patterns import COLLECTIVES

_FLOAT_BYTES = 4
_SIZE_COLUMNS = "{:>12}  {:>12}  {:>8}  {:>6}  {:>6}"
_TIMING_COLUMNS = "  {:>7}  {:>6}  {:>6} {:>6}"


def print_nccl_table(console: Console, result: StoredResult) -> None:
    for line in _table_lines(result):
        print_line(console, line)
    if result.incomplete_notice:
        print_line(console, f"# {result.incomplete_notice}")


def _table_lines(result: StoredResult) -> Iterator[str]:
    groups = group_runs(result.runs)
    first, last = (groups[end].runs[0].collectives[0] for end in (0, -1))
    yield f"# emu {first.op} ({first.algorithm}) on {result.name}, engine {result.runs[0].engine}"
    yield f"# nGpus {first.ranks} minBytes {first.size_bytes} maxBytes {last.size_bytes} iters: {first.rounds}"
    if (count := len(result.runs[0].collectives)) > 1:
        yield f"# {count} groups of {first.ranks} ranks run at the same time, and each row is their mean."
    yield "# emu computes no sums, so #wrong is N/A. The in-place columns repeat the out-of-place ones."
    yield "#"
    yield "#" + " " * 61 + "out-of-place" + " " * 23 + "in-place"
    for start, timing in (
        (("size", "count", "type", "redop", "root"), ("time", "algbw", "busbw", "#wrong")),
        (("(B)", "(elements)", "", "", ""), ("(us)", "(GB/s)", "(GB/s)", "")),
    ):
        yield ("#" + _SIZE_COLUMNS.format(*start)[1:] + _TIMING_COLUMNS.format(*timing) * 2).rstrip()
    finished = [group for group in groups if _mean(group, "time_us")]
    for group in groups:
        yield _row(group) if group in finished else f"# {group.label} did not finish"
    yield "# Out of bounds values : 0 OK"
    yield f"# Avg bus bandwidth    : {fmean([_mean(group, 'busbw_gbytes_s') for group in finished] or [0]):g}"
    yield "#"
    if result.nccl_log:
        yield from _comparison_lines(finished, result.nccl_log)


def _mean(group: RunGroup, key: str) -> float:
    """The mean over the seeds and the groups of ranks. 0 unless the collective finished in all of them."""
    values = [getattr(row, key) for run in group.runs for row in run.collectives]
    return fmean(values) if all(values) else 0.0


def _elements(row: CollectiveResult) -> int:
    return row.size_bytes // _FLOAT_BYTES // (row.ranks if COLLECTIVES[row.op].has_share_per_rank else 1)


def _row(group: RunGroup) -> str:
    row, time_us = group.runs[0].collectives[0], _mean(group, "time_us")
    redop = "sum" if COLLECTIVES[row.op].sums_data else "none"
    shown_time = f"{time_us:.{0 if time_us >= 10_000 else 1 if time_us >= 100 else 2}f}"
    bandwidths = (f"{_mean(group, key):.2f}" for key in ("algbw_gbytes_s", "busbw_gbytes_s"))
    timing = _TIMING_COLUMNS.format(shown_time, *bandwidths, "N/A")
    return _SIZE_COLUMNS.format(row.size_bytes, _elements(row), "float", redop, -1) + timing * 2


def _comparison_lines(groups: list[RunGroup], log: NcclLog) -> Iterator[str]:
    logged = {row.size_bytes: row.busbw_gbytes_s for row in log.rows}
    yield f"# Bus bandwidth (GB/s) compared with {log.file}"
    yield f"#{'size':>11}  {'emu':>8}  {'log':>8}  {'emu/log':>8}"
    for group in groups:
        size_bytes, emulated = group.runs[0].collectives[0].size_bytes, _mean(group, "busbw_gbytes_s")
        measured = logged.get(size_bytes)
        shown = "-" if measured is None else f"{measured:.2f}"
        yield f"#{size_bytes:>11}  {emulated:>8.2f}  {shown:>8}  {f'{emulated / measured:.2f}' if measured else '-':>8}"
