"""Plots of shares, and of what changes over time."""

from collections.abc import Sequence
from itertools import cycle
from math import nan

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from emu.report.canvas import COLOURS, add_legend, new_axes, short, time_axes
from emu.results.metrics import nearest_rank
from emu.results.model import PortResult, Run
from emu.results.spread import Group
from emu.scenario.units import format_size

_MOST_NAMED_FLOWS = 10
_MOST_DRAWN_FLOWS = 60
_MOST_PAUSED_PORTS = 24
_FLOWS_IN_A_CLASS = 25
_MOST_SIZE_CLASSES = 12


def plot_shares(groups: Sequence[Group]) -> Axes:
    axes = new_axes("Each flow's share of the goodput", 2.8)
    labels = [short(group.label) for group in groups]
    spreads = [group.flow_spreads("share") for group in groups]
    names = list(dict.fromkeys(name for shares in spreads for name in shares))
    if len(names) > _MOST_NAMED_FLOWS:
        ranked = [sorted((flow.share or 0 for flow in group.runs[0].flows), reverse=True) for group in groups]
        lines = [
            axes.plot(range(1, len(shares) + 1), shares, drawstyle="steps-mid", color=colour)[0]
            for shares, colour in zip(ranked, cycle(COLOURS))
        ]
        axes.set_xlabel("Flows, from the largest share to the smallest")
        add_legend(axes, lines[:_MOST_NAMED_FLOWS], labels[:_MOST_NAMED_FLOWS])
    elif names:
        width = 0.86 / len(names)
        bars = []
        for number, (name, colour) in enumerate(zip(names, COLOURS, strict=False)):
            found = [shares.get(name) for shares in spreads]
            places = [place + (number + 0.5) * width - 0.43 for place in range(len(groups))]
            errors = [each.stdev or 0 if each else 0 for each in found]
            heights = [each.mean if each else nan for each in found]
            bars.append(axes.bar(places, heights, width * 0.92, color=colour, yerr=errors if any(errors) else None))
            if len(names) * len(groups) <= 24:
                axes.bar_label(bars[-1], fmt="{:.0%}", fontsize=7.5, padding=1)
        axes.set_xticks(range(len(groups)), labels, rotation=30 * (len(groups) > 5))
        add_legend(axes, bars, [short(name) for name in names])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def plot_slowdowns(groups: Sequence[Group]) -> Axes | None:
    """Over the flows of all of a group's seeds, in classes that each hold as many flows."""
    axes = new_axes("Slowdown by flow size: 99th percentile (solid) and median (dashed)")
    lines = []
    for group, colour in zip(groups, cycle(COLOURS)):
        flows = sorted(
            (f.size_bytes, f.slowdown) for run in group.runs for f in run.flows if f.size_bytes and f.slowdown
        )
        if not flows or flows[0][0] == flows[-1][0]:
            return None
        count = min(max(len(flows) // _FLOWS_IN_A_CLASS, 2), _MOST_SIZE_CLASSES)
        classes = [flows[len(flows) * n // count : len(flows) * (n + 1) // count] for n in range(count)]
        sizes_kb = [each[len(each) // 2][0] / 1000 for each in classes]
        for fraction, style in ((0.5, "--"), (0.99, "o-")):
            slowdowns = [nearest_rank([slowdown for _, slowdown in each], fraction) for each in classes]
            (line,) = axes.plot(sizes_kb, slowdowns, style, color=colour, linewidth=1.2, markersize=3)
        lines.append(line)
    axes.loglog()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter("")
    axes.set_xlabel("Flow size (KB)")
    axes.set_ylabel("Completion time over the ideal")
    add_legend(axes, lines, [short(group.label) for group in groups])
    return axes


def plot_flow_series(run: Run, figure: str, title: str, unit: str) -> Axes | None:
    having = [(name, series[figure]) for name, series in run.series.flows.items() if figure in series]
    if not having:
        return None
    more = f" ({_MOST_DRAWN_FLOWS} of the largest flows)" if len(run.flows) > _MOST_DRAWN_FLOWS else ""
    axes, edges = time_axes(title + more, run)
    lines = [
        axes.plot(edges[1:], [nan if value is None else value for value in values], color=colour, linewidth=1)[0]
        for (_, values), colour in zip(having[:_MOST_DRAWN_FLOWS], cycle(COLOURS))
    ]
    axes.set_ylabel(unit)
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
    if len(having) <= _MOST_NAMED_FLOWS:
        add_legend(axes, lines, [short(name) for name, _ in having])
    return axes


def deepest_port(run: Run) -> PortResult | None:
    """The switch port with the deepest queue."""
    ports = [port for port in run.ports if port.slice is not None]
    return max(ports, key=lambda port: (port.queue_mean_bytes or 0, port.sent_bytes), default=None)


def plot_queue(run: Run) -> Axes | None:
    port = deepest_port(run)
    if port is None:
        return None
    axes, edges = time_axes(f"The deepest queue, {port.name}, against its thresholds", run)
    series = run.series.ports.get(port.name, {})
    peaks, means = (
        [size / 1000 for size in series.get(figure, [0] * len(run.series.time_us))]
        for figure in ("queue_max_bytes", "queue_mean_bytes")
    )
    handles = [
        axes.stairs(peaks, edges, fill=True, color=COLOURS[4], alpha=0.4),
        axes.stairs(means, edges, color=COLOURS[0], baseline=None),
    ]
    labels = ["Peak", "Mean"]
    sliced = any(len(switch.pool_bytes) > 1 for switch in run.switches if switch.name == port.node)
    thresholds = [
        ("Kmin" + " per slice" * sliced, port.kmin_bytes, COLOURS[2]),
        ("Kmax" + " per slice" * sliced, port.kmax_bytes, COLOURS[1]),
        ("XOFF on all its inputs", port.queue_at_xoff_bytes, COLOURS[5]),
    ]
    levels = [(name, size, colour) for name, size, colour in thresholds if size is not None]
    for name, size, colour in levels:
        handles.append(axes.axhline(size / 1000, color=colour, linestyle="--", linewidth=1))  # type: ignore[arg-type]
        labels.append(f"{name}: {format_size(size)}")
    top_kb = max(*peaks, *(size / 1000 for _, size, _ in levels), 1)
    if top_kb > 20 * max((port.queue_mean_bytes or 0) / 1000, 10):
        axes.set_yscale("symlog", linthresh=10, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set_ylim(0, top_kb * 1.15)
    axes.set_ylabel("KB")
    add_legend(axes, handles, labels)
    return axes


def plot_pauses(run: Run) -> Axes:
    held = {name: series["pause_fraction"] for name, series in run.series.ports.items() if "pause_fraction" in series}
    most_held = set(sorted(held, key=lambda name: -sum(held[name]))[:_MOST_PAUSED_PORTS])
    names = [name for name in held if name in most_held]
    axes, edges = time_axes("When each port was paused by its peer", run, 1.5 + 0.18 * len(names))
    if not names:
        axes.text(0.5, 0.5, "No port was ever paused", transform=axes.transAxes, ha="center", va="center")
        axes.set_yticks([])
        return axes
    mesh = axes.pcolormesh(edges, range(len(names) + 1), [held[name] for name in names], cmap="Reds", vmin=0, vmax=1)
    axes.set_yticks([row + 0.5 for row in range(len(names))], names)
    axes.invert_yaxis()
    axes.figure.colorbar(mesh, ax=axes, format=PercentFormatter(1), label="Time paused")
    return axes
