"""The plots that open a report. They compare the result's variants."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from math import nan
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from emu.report.plots.style import COLOURS, add_legend, new_axes, new_panels, shorten
from emu.results.aggregate import RunGroup
from emu.results.metrics.completion import timed_flows
from emu.results.metrics.statistics import percentile_with_unfinished

_MAX_NAMED_FLOWS = 10
_FLOWS_PER_SIZE_CLASS = 25
_MAX_SIZE_CLASSES = 12
_MAX_PANELS = 3


def plot_shares(groups: Sequence[RunGroup]) -> Axes:
    axes = new_axes("Each flow's share of the goodput", 2.8)
    labels = [shorten(group.label) for group in groups]
    shares_by_group = [group.flow_stats("share") for group in groups]
    names = list(dict.fromkeys(name for shares in shares_by_group for name in shares))
    if len(names) > _MAX_NAMED_FLOWS:
        ranked = [sorted((flow.share or 0 for flow in group.runs[0].flows), reverse=True) for group in groups]
        lines = [
            axes.plot(range(1, len(shares) + 1), shares, drawstyle="steps-mid", color=colour)[0]
            for shares, colour in zip(ranked, cycle(COLOURS))
        ]
        axes.set_xlabel("Flows, from the largest share to the smallest")
        add_legend(axes, lines[:_MAX_NAMED_FLOWS], labels[:_MAX_NAMED_FLOWS])
    elif names:
        width = 0.86 / len(names)
        bars = []
        for number, (name, colour) in enumerate(zip(names, COLOURS, strict=False)):
            stats_by_group = [shares.get(name) for shares in shares_by_group]
            positions = [position + (number + 0.5) * width - 0.43 for position in range(len(groups))]
            errors = [stats.stdev or 0 if stats else 0 for stats in stats_by_group]
            heights = [stats.mean if stats else nan for stats in stats_by_group]
            bars.append(axes.bar(positions, heights, width * 0.92, color=colour, yerr=errors if any(errors) else None))
            if len(names) * len(groups) <= 24:
                axes.bar_label(bars[-1], fmt="{:.0%}", fontsize=7.5, padding=1)
        axes.set_xticks(range(len(groups)), labels, rotation=30 * (len(groups) > 5))
        add_legend(axes, bars, [shorten(name) for name in names])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def plot_slowdowns(groups: Sequence[RunGroup]) -> Axes | None:
    """Pool the flows of each group's seeds, and split them by size into classes with equal numbers of flows."""
    axes = new_axes("Slowdown by flow size: 99th percentile (solid) and median (dashed)")
    lines = []
    for group, colour in zip(groups, cycle(COLOURS)):
        timed = [flow for run in group.runs for flow in timed_flows(run.flows) if flow.ideal_fct_us]
        flows = sorted(((flow.size_bytes or 0, flow.slowdown) for flow in timed), key=lambda flow: flow[0])
        if not flows or flows[0][0] == flows[-1][0]:
            return None
        count = min(max(len(flows) // _FLOWS_PER_SIZE_CLASS, 2), _MAX_SIZE_CLASSES)
        classes = [flows[len(flows) * n // count : len(flows) * (n + 1) // count] for n in range(count)]
        sizes_kb = [members[len(members) // 2][0] / 1000 for members in classes]
        for fraction, style in ((0.5, "--"), (0.99, "o-")):
            slowdowns = [
                percentile_with_unfinished([slowdown for _, slowdown in members], fraction) or nan
                for members in classes
            ]
            (line,) = axes.plot(sizes_kb, slowdowns, style, color=colour, linewidth=1.2, markersize=3)
        lines.append(line)
    if not any(flow.slowdown for group in groups for run in group.runs for flow in timed_flows(run.flows)):
        return None
    axes.update_datalim([(sizes_kb[0], 1.0)])
    axes.loglog()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter("")
    axes.set_xlabel("Flow size (KB)")
    axes.set_ylabel("Slowdown (completion time / ideal time)")
    labels = [shorten(group.label) + f" ({group.unfinished:,} unfinished)" * bool(group.unfinished) for group in groups]
    add_legend(axes, lines, labels)
    return axes


def plot_recovery(groups: Sequence[RunGroup]) -> Axes | None:
    """Only for runs with stalls, and with so few flows that every one has a time series."""
    runs = [group.runs[0] for group in groups[: len(COLOURS)]]
    if not any(run.summary.stalled_us for run in runs) or any(len(r.series.flows) < len(r.flows) for r in runs):
        return None
    axes = new_axes("Total goodput over time (data delivered in order)")
    lines = []
    for run, colour in zip(runs, COLOURS, strict=False):
        rates = [series["goodput_gbps"] for series in run.series.flows.values() if "goodput_gbps" in series]
        totals = [sum(values[n] or 0 for values in rates) for n in range(len(run.series.time_us))]
        lines += axes.plot([time_us / 1000 for time_us in run.series.time_us], totals, color=colour, linewidth=1)
    axes.set(xlabel="Fabric time (ms)", ylabel="Goodput (Gb/s)", ylim=0)
    add_legend(axes, lines, [shorten(group.label) for group in groups[: len(lines)]])
    return axes


def plot_probes(groups: Sequence[RunGroup]) -> Axes | None:
    """Draw a panel for each group, with a line for each number of switches on the path."""
    probed = [group for group in groups if any(flow.frame_bytes for flow in group.runs[0].flows)][:_MAX_PANELS]
    if not probed:
        return None
    panels = new_panels("Latency by frame size, from the first bit sent to the first bit received", 1, len(probed))
    lines = {}
    for axes, group in zip(panels, probed, strict=True):
        by_hops = defaultdict(list)
        for flow in group.runs[0].flows:
            if flow.frame_bytes and flow.latency_us is not None:
                by_hops[len(flow.path) - 2].append((flow.frame_bytes, flow.latency_us))
        for (hops, points), colour in zip(sorted(by_hops.items()), cycle(COLOURS)):
            (line,) = axes.plot(*zip(*sorted(points), strict=True), "o-", color=colour, markersize=3)
            lines[f"{hops} switch" + "es" * (hops != 1)] = line
        axes.set(title=shorten(group.label), xlabel="Frame size (bytes)", ylabel="Latency (us)", xlim=0)
        axes.set_ylim(0, axes.dataLim.y1 * 1.1 if by_hops else 1)
    add_legend(panels[-1], list(lines.values())[::-1], list(lines)[::-1])
    return panels[0]


def plot_io_latency(groups: Sequence[RunGroup]) -> Axes | None:
    storage_groups = [group for group in groups if group.runs[0].summary.iops and not group.unfinished][: len(COLOURS)]
    if not storage_groups:
        return None
    axes = new_axes("Latency of storage commands", 2.8)
    keys = {"median": "latency_p50_us", "99th percentile": "latency_p99_us", "99.9th percentile": "latency_p999_us"}
    width, bars = 0.8 / len(storage_groups), []
    for number, (group, colour) in enumerate(zip(storage_groups, COLOURS, strict=False)):
        heights = [fmean(getattr(run.summary, key) or 0 for run in group.runs) for key in keys.values()]
        bars.append(
            axes.bar([n + (number + 0.5) * width - 0.4 for n in range(len(keys))], heights, width * 0.92, color=colour)
        )
        axes.bar_label(bars[-1], fmt="{:,.0f}", fontsize=7.5, padding=1)
    axes.set_xticks(range(len(keys)), list(keys))
    axes.set_ylabel("Latency (us)")
    iops = [fmean(run.summary.iops or 0 for run in group.runs) for group in storage_groups]
    add_legend(
        axes,
        bars,
        [f"{shorten(group.label)}: {rate:,.0f} IOPS" for group, rate in zip(storage_groups, iops, strict=True)],
    )
    return axes
