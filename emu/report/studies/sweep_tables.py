"""The table of a sweep, as plain text for the terminal and for HTML."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from emu.report.tables import SUMMARY_COLUMNS, UNFINISHED, Table, mean_cell
from emu.results.aggregate import sample_stats
from emu.results.metrics.completion import SPEED_FIGURES
from emu.studies.schema.sweep import SweepResult

JOB_FIGURES = ("step_time_us", "samples_per_s", "gpu_utilization", "busbw_gbytes_s", "collective_time_us")
SWEPT_FIGURES = ("utilization", "queue_p99_bytes", "pause_fraction", "jain", "drops", "fct_p99_us")
LATENCY_FIGURES = ("iops", "latency_p50_us", "latency_p99_us")


def cells_of(sweep: SweepResult, keys: Sequence[str]) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    """The rows that share their values of these keys."""
    cells = defaultdict(list)
    for row in sweep.rows:
        cells[tuple(str(row[key]) for key in keys)].append(row)
    return cells


def swept_keys(sweep: SweepResult) -> list[str]:
    return [*sweep.keys, *["engine"] * (len({row["engine"] for row in sweep.rows}) > 1)] or ["seed"]


def swept_columns(sweep: SweepResult) -> list[tuple[str, str, Any]]:
    shown = {key: (title, key, show) for title, key, show in SUMMARY_COLUMNS}
    known = {key for row in sweep.rows for key, value in row.items() if value is not None}
    of_jobs = [key for key in (*JOB_FIGURES, *LATENCY_FIGURES) if key in known]
    others = [key for key in SWEPT_FIGURES if key in known and not (of_jobs and key in ("jain", "fct_p99_us"))]
    unfinished = ["unfinished"] * any(row.get("unfinished") for row in sweep.rows)
    return [shown[key] for key in of_jobs + others + unfinished]


def is_unfinished(rows: Sequence[dict[str, Any]], key: str) -> bool:
    """Whether a cell's figure is one of speed, and any of its points left flows unfinished."""
    return key in SPEED_FIGURES and any(row.get("unfinished") for row in rows)


def _sweep_cell(rows: Sequence[dict[str, Any]], key: str, show: Any) -> str:
    return UNFINISHED if is_unfinished(rows, key) else mean_cell(sample_stats(row.get(key) for row in rows), show)


def sweep_table(sweep: SweepResult, most: int) -> Table:
    keys, columns = swept_keys(sweep), swept_columns(sweep)
    cells = cells_of(sweep, keys)
    rows = [
        [*values, "FAILED"]
        if all(row["error"] for row in own)
        else [*values, *(_sweep_cell(own, key, show) for _, key, show in columns)]
        for values, own in list(cells.items())[:most]
    ]
    more = [[f"and {len(cells) - most:,} more: see sweep.csv"]] * (len(cells) > most)
    return Table([*keys, *([title for title, _, _ in columns] or [""])], rows + more)
