"""Plots of a check, a sweep and a tuning."""

from collections.abc import Callable, Sequence
from math import isnan, nan
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from emu.report import study_figures as figures
from emu.report.canvas import COLOURS, add_legend, new_axes, new_panels, short
from emu.report.figures import UNFINISHED
from emu.tuning.goals import PACES
from emu.tuning.records import Check, Sweep, Trial, Tuning

_MOST_LABELLED_CELLS = 48
_MOST_TICKS = 12


def plot_fan_in(check: Check) -> Axes | None:
    found = {
        title: finding.figures
        for title, side in figures.sides_of(check).items()
        for finding in side.checks
        if finding.name == "fan-in"
    }
    if not found:
        return None
    queues, pauses = new_panels(
        "An incast's opening burst, by fan-in (lines are means, and bands the seeds' range)", 1, 2
    )
    lines = []
    for (title, own), colour in zip(found.items(), COLOURS, strict=False):
        for axes, key, scale in ((queues, "peak_queue_bytes", 1e6), (pauses, "pause_fraction", 1)):
            low, mean, high = ([pick(seeds) / scale for seeds in own[key]] for pick in (min, fmean, max))
            axes.fill_between(own["fan_ins"], low, high, color=colour, alpha=0.2, linewidth=0)
            (line,) = axes.plot(own["fan_ins"], mean, "o-", color=colour, markersize=3)
            marker = axes.axvline(own["own_fan_in"], color="black", linestyle=":", linewidth=1)
        lines.append((line, title if check.proposed else "As configured"))
    for axes, label in ((queues, "Deepest queue (MB)"), (pauses, "Time paused")):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="Senders", ylabel=label)
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.01))
    pauses.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(pauses, [*(line for line, _ in lines), marker], [*(title for _, title in lines), "The scenario's"])
    return queues


def plot_heat_maps(sweep: Sweep, keys: Sequence[str]) -> Axes | None:
    """Over one key or two. Each cell is the mean over the seeds, and over any other keys."""
    columns = figures.swept_columns(sweep)
    if not columns:
        return None
    cells = figures.cells_of(sweep, keys)
    across = list(dict.fromkeys(values[-1] for values in cells))
    down = list(dict.fromkeys(values[:-1] for values in cells))
    others = [key for key in figures.swept_keys(sweep) if key not in keys]
    title = f"By {' and '.join(keys)}" + f", averaged over {', '.join(others)}" * bool(others)
    panels = new_panels(title, -(-len(columns) // 2), 2, min(1.1 + 0.3 * len(down), 3.5))
    for axes, (name, key, show) in zip(panels, columns, strict=False):
        grid = [[_mean(cells.get((*row, column), []), key) for column in across] for row in down]
        _draw_heat_map(axes, grid, show)
        for (*row, column), own in cells.items():
            if figures.is_unfinished(own, key):
                _mark_unfinished(axes, across.index(column), down.index(tuple(row)), _is_labelled(grid))
        axes.set_title(name + " (grey: unfinished)" * figures.is_unfinished(sweep.rows, key))
        for axis, labels in ((axes.xaxis, across), (axes.yaxis, [" ".join(row) for row in down])):
            step = -(-len(labels) // _MOST_TICKS)
            axis.set_ticks(range(0, len(labels), step), [short(label) for label in labels[::step]], fontsize=7.5)
        if sum(map(len, across[:_MOST_TICKS])) > 36:
            axes.tick_params(axis="x", labelrotation=40)
        axes.set(xlabel=keys[-1], ylabel=" ".join(keys[:-1]))
    for spare in panels[len(columns) :]:
        spare.set_axis_off()
    return panels[0]


def plot_scaling(sweep: Sweep) -> Axes | None:
    """A job's pace by its number of ranks, with a line for each value of the other keys."""
    keys = figures.swept_keys(sweep)
    across = next((key for key in keys if key.endswith(".ranks")), None)
    trains = any(row.get("samples_per_s") for row in sweep.rows)
    figure, label = ("samples_per_s", "Samples a second") if trains else ("busbw_gbytes_s", "Bus bandwidth (GB/s)")
    if across is None or not all(str(row[across]).isdecimal() for row in sweep.rows):
        return None
    curves: dict[str, list[tuple[int, float]]] = {}
    for (ranks, *others), rows in figures.cells_of(sweep, [across, *(key for key in keys if key != across)]).items():
        if not isnan(mean := _mean(rows, figure)):
            curves.setdefault(", ".join(others) or sweep.variant, []).append((int(ranks), mean))
    if not curves:
        return None
    axes = new_axes("Scaling with the number of GPUs", 3.2)
    lines = {
        short(name): axes.plot(*zip(*sorted(points), strict=True), "o-", color=colour, markersize=3)[0]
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
    return fmean(known) if known and not figures.is_unfinished(rows, key) else nan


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


def plot_trade(tuning: Tuning, number: int) -> Axes:
    name = tuning.present.performance[number].scenario
    pace = PACES[tuning.goal]
    axes = new_axes(f"{short(name)}: what a shorter queue costs, with a dot per trial", 3.6)

    def draw(trials: Sequence[Trial], **style: Any) -> Any:
        own = [trial.performance[number] for trial in trials]
        return axes.scatter(
            [max(each.queue_p99_bytes, 1000) / 1000 for each in own], [pace.of(each) or nan for each in own], **style
        )

    paused = [trial for trial in tuning.trials if trial.performance[number].pause_frames]
    groups: dict[str, tuple[list[Trial], dict[str, Any]]] = {
        "No pause": ([trial for trial in tuning.trials if trial not in paused], {"s": 14, "color": COLOURS[4]}),
        "With pauses": (paused, {"s": 14, "color": COLOURS[5]}),
        "Beaten by none": (
            [t for t in tuning.trials if t.on_front],
            {"s": 44, "facecolors": "none", "edgecolors": COLOURS[6]},
        ),
        "Present": ([tuning.present], {"s": 60, "marker": "s", "color": "black"}),
        "Recommended": (
            [t for t in tuning.trials if t.settings == tuning.settings],
            {"s": 150, "marker": "*", "color": COLOURS[2]},
        ),
    }
    drawn = {label: draw(trials, **style) for label, (trials, style) in groups.items() if trials}
    axes.set(xscale="log", xlabel="99th-percentile queue (KB)", ylabel=f"{pace.title} ({pace.unit})")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    add_legend(axes, list(drawn.values()), list(drawn))
    return axes
