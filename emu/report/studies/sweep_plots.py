"""Plots of a sweep."""

from collections.abc import Callable, Sequence
from math import isnan, nan
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from emu.report.plots.style import COLOURS, add_legend, new_axes, new_panels, shorten
from emu.report.studies import sweep_tables
from emu.report.tables import UNFINISHED
from emu.studies.schema.sweep import SweepResult

_MOST_LABELLED_CELLS = 48
_MOST_TICKS = 12


def plot_heat_maps(sweep: SweepResult, keys: Sequence[str]) -> Axes | None:
    """Over one key or two. Each cell is the mean over the seeds, and over any other keys."""
    columns = sweep_tables.result_columns(sweep)
    if not columns:
        return None
    cells = sweep_tables.group_rows(sweep, keys)
    across = list(dict.fromkeys(values[-1] for values in cells))
    down = list(dict.fromkeys(values[:-1] for values in cells))
    others = [key for key in sweep_tables.swept_keys(sweep) if key not in keys]
    title = f"By {' and '.join(keys)}" + f", averaged over {', '.join(others)}" * bool(others)
    panels = new_panels(title, -(-len(columns) // 2), 2, min(1.1 + 0.3 * len(down), 3.5))
    for axes, result_column in zip(panels, columns, strict=False):
        key = result_column.key
        grid = [[_mean(cells.get((*row, column), []), key) for column in across] for row in down]
        _draw_heat_map(axes, grid, result_column.format)
        for (*row, column), own in cells.items():
            if sweep_tables.is_withheld(own, key):
                _mark_unfinished(axes, across.index(column), down.index(tuple(row)), _is_labelled(grid))
        axes.set_title(result_column.label + " (grey: unfinished)" * sweep_tables.is_withheld(sweep.rows, key))
        for axis, labels in ((axes.xaxis, across), (axes.yaxis, [" ".join(row) for row in down])):
            step = -(-len(labels) // _MOST_TICKS)
            axis.set_ticks(range(0, len(labels), step), [shorten(label) for label in labels[::step]], fontsize=7.5)
        if sum(map(len, across[:_MOST_TICKS])) > 36:
            axes.tick_params(axis="x", labelrotation=40)
        axes.set(xlabel=keys[-1], ylabel=" ".join(keys[:-1]))
    for spare in panels[len(columns) :]:
        spare.set_axis_off()
    return panels[0]


def plot_scaling(sweep: SweepResult) -> Axes | None:
    """A job's pace by its number of ranks, with a line for each value of the other keys."""
    keys = sweep_tables.swept_keys(sweep)
    across = next((key for key in keys if key.endswith(".ranks")), None)
    trains = any(row.get("samples_per_s") for row in sweep.rows)
    figure, label = ("samples_per_s", "Samples a second") if trains else ("busbw_gbytes_s", "Bus bandwidth (GB/s)")
    if across is None or not all(str(row[across]).isdecimal() for row in sweep.rows):
        return None
    curves: dict[str, list[tuple[int, float]]] = {}
    for (ranks, *others), rows in sweep_tables.group_rows(
        sweep, [across, *(key for key in keys if key != across)]
    ).items():
        if not isnan(mean := _mean(rows, figure)):
            curves.setdefault(", ".join(others) or sweep.variant, []).append((int(ranks), mean))
    if not curves:
        return None
    axes = new_axes("Scaling with the number of GPUs", 3.2)
    lines = {
        shorten(name): axes.plot(*zip(*sorted(points), strict=True), "o-", color=colour, markersize=3)[0]
        for (name, points), colour in zip(curves.items(), COLOURS, strict=False)
    }
    counts = sorted({ranks for points in curves.values() for ranks, _ in points})
    if trains:
        fewest, pace = min((point for points in curves.values() for point in points), key=lambda p: (p[0], -p[1]))
        lines["In proportion"] = axes.plot(counts, [pace * count / fewest for count in counts], ":", color="black")[0]
    axes.set(xlabel="GPUs", ylabel=label, xlim=0, ylim=0, xticks=counts[-_MOST_TICKS:])
    add_legend(axes, list(lines.values()), list(lines))
    return axes


def _mean(rows: list[dict[str, Any]], key: str) -> float:
    known = [row[key] for row in rows if row.get(key) is not None]
    return fmean(known) if known and not sweep_tables.is_withheld(rows, key) else nan


def _is_labelled(grid: list[list[float]]) -> bool:
    return len(grid) * len(grid[0]) <= _MOST_LABELLED_CELLS and len(grid[0]) <= 7


def _mark_unfinished(axes: Axes, x: int, y: int, labelled: bool) -> None:
    """An empty cell would be white, and so pass for the lowest value."""
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor="0.6", linewidth=0, zorder=4))
    if labelled:
        axes.text(x, y, UNFINISHED, ha="center", va="center", fontsize=7, zorder=5)


def _draw_heat_map(axes: Axes, grid: list[list[float]], show: Callable[[float], str]) -> None:
    known = [value for row in grid for value in row if not isnan(value)] or [0]
    low, high = min(known), max(known)
    image = axes.imshow(
        grid, cmap="Blues", vmin=low, vmax=high if high > low else low + 1, aspect="auto", origin="lower"
    )
    if not _is_labelled(grid):
        axes.figure.colorbar(image, ax=axes).ax.yaxis.set_major_formatter(lambda value, _: show(value))
        return
    for y, row in enumerate(grid):
        for x, value in enumerate(row):
            colour = "white" if high > low and (value - low) / (high - low) > 0.6 else "black"
            axes.text(x, y, "-" if isnan(value) else show(value), ha="center", va="center", color=colour, fontsize=7)
