"""Plots of collectives and of training."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.axes import Axes

from emu.report.plots.style import COLOURS, add_legend, new_axes, shorten
from emu.result_schema.jobs import NcclLog
from emu.results.aggregate import RunGroup

_BINARY_UNITS = ("", "K", "M", "G", "T")


def _mean(group: RunGroup, key: str) -> float:
    return fmean(getattr(run.summary, key) or 0 for run in group.runs)


def is_size_series(groups: Sequence[RunGroup]) -> bool:
    """Whether all groups ran the same collective, each with a different size, as `emu nccl` does."""
    rows = [row for group in groups if not group.runs[0].training for row in group.runs[0].collectives[:1]]
    one_kind = len({(row.op, row.algorithm, row.ranks) for row in rows}) == 1
    return one_kind and len({row.size_bytes for row in rows}) == len(groups) > 1


def plot_bus_bandwidth(groups: Sequence[RunGroup], log: NcclLog | None) -> Axes | None:
    timed = [group for group in groups if group.summary_stats("busbw_gbytes_s")]
    if not timed:
        return None
    rows = [group.runs[0].collectives[0] for group in timed]
    if log or is_size_series(timed):
        points = sorted(
            (row.size_bytes, _mean(group, "busbw_gbytes_s")) for row, group in zip(rows, timed, strict=True)
        )
        return _plot_by_size(f"Bus bandwidth of {rows[0].op} among {rows[0].ranks} ranks", points, log)
    axes = new_axes("Bus bandwidth", 2.8)
    bandwidths = [stats for group in timed if (stats := group.summary_stats("busbw_gbytes_s"))]
    errors = [stats.stdev or 0 for stats in bandwidths]
    heights = [stats.mean for stats in bandwidths]
    bars = axes.bar(range(len(timed)), heights, 0.6, color=COLOURS[0], yerr=errors if any(errors) else None)
    axes.bar_label(bars, fmt="{:.1f}", fontsize=7.5, padding=1)
    axes.set_xticks(range(len(timed)), [shorten(group.label) for group in timed], rotation=30 * (len(timed) > 5))
    axes.set_ylabel("Bus bandwidth (GB/s)")
    axes.margins(y=0.1)
    return axes


def _plot_by_size(title: str, points: list[tuple[int, float]], log: NcclLog | None) -> Axes:
    axes = new_axes(title, 3.2)
    curves = {"emu": points}
    if log:
        curves[f"Measured: {log.file}"] = [(row.size_bytes, row.busbw_gbytes_s) for row in log.rows if row.size_bytes]
    lines = [
        axes.plot(*zip(*curve, strict=True), "o-", color=colour, markersize=3)[0]
        for curve, colour in zip(curves.values(), COLOURS, strict=False)
    ]
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda size_bytes, _: _format_binary_size(size_bytes))
    axes.set(xlabel="Size in bytes (K, M and G are powers of 1,024)", ylabel="Bus bandwidth (GB/s)", ylim=0)
    add_legend(axes, lines, list(map(shorten, curves)))
    return axes


def _format_binary_size(size_bytes: float) -> str:
    power = min(max(int(size_bytes).bit_length() - 1, 0) // 10, len(_BINARY_UNITS) - 1)
    return f"{size_bytes / 1024**power:g}{_BINARY_UNITS[power]}"


def plot_steps(groups: Sequence[RunGroup]) -> Axes | None:
    trained = [
        (group, training)
        for group in groups
        if (training := group.runs[0].training) and group.summary_stats("step_time_us")
    ]
    if not trained:
        return None
    axes = new_axes("How each GPU spends a training step", 1.2 + 0.45 * len(trained))
    steps_us = [_mean(group, "step_time_us") for group, _ in trained]
    unit_us, unit = (1e6, "s") if max(steps_us) >= 1e6 else (1e3, "ms")
    computing = [training.compute_us / unit_us for _, training in trained]
    waiting = [step_us / unit_us - busy for step_us, busy in zip(steps_us, computing, strict=True)]
    positions = range(len(trained))
    bars = [
        axes.barh(positions, computing, 0.6, color=COLOURS[0]),
        axes.barh(positions, waiting, 0.6, left=computing, color=COLOURS[1]),
    ]
    labels = [f"{_mean(group, 'gpu_utilization'):.0%} computing" for group, _ in trained]
    axes.bar_label(bars[1], labels, fontsize=7.5, padding=3)
    axes.set_yticks(positions, [shorten(group.label) for group, _ in trained])
    axes.invert_yaxis()
    axes.set(xlabel=f"Time ({unit})", xlim=(0, 1.18 * max(steps_us) / unit_us))
    add_legend(axes, bars, ["Computing", "Waiting"])
    return axes
