"""Plots of a check and of a tuning."""

from collections.abc import Callable
from math import nan
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emu.report.plots.style import COLOURS, add_legend, new_panels, shorten
from emu.report.studies.check_tables import sides_of
from emu.report.studies.tune_tables import Column, columns_of
from emu.studies.schema.check import CheckResult
from emu.studies.schema.tune import Trial, TuneResult

_VENDOR_MARKERS = "^vD<>P"


def plot_fan_in(check: CheckResult) -> Axes | None:
    found = {
        title: finding.figures
        for title, side in sides_of(check).items()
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


def plot_trade(tuning: TuneResult) -> Axes:
    """The first scenario's own traffic, and then the workloads that lower and higher thresholds pull apart."""
    columns = {column.kind: column for column in reversed(columns_of(tuning))}
    queue = Column("own", "Own queue, p99", "KB", str, lambda t: max(t.performance[0].queue_p99_bytes / 1000, 1))
    pairs = [(queue, columns["own"])]
    pairs += [
        (columns["poisson"], columns[kind]) for kind in ("bursts", "alltoall") if {kind, "poisson"} <= set(columns)
    ]
    panels = new_panels("The trade-off, with a mark for each point that was tried", len(pairs) // 2 + 1, 2)
    for axes, (across, up) in zip(panels, pairs, strict=False):
        drawn = {
            label: axes.scatter(_values(across.of, trials), _values(up.of, trials), **style)
            for label, (trials, style) in _groups(tuning).items()
            if trials
        }
        axes.set(xlabel=f"{across.title} ({across.unit})", ylabel=f"{up.title} ({up.unit})")
        axes.set_ylim(0, axes.get_ylim()[1] * 1.08)
    panels[0].set_xscale("log")
    panels[0].xaxis.set_major_formatter("{x:,g}")
    panels[0].xaxis.set_minor_formatter("")
    for spare in panels[len(pairs) :]:
        spare.set_axis_off()
    panels[-1].legend(list(drawn.values()), list(drawn), loc="center")
    return panels[0]


def _values(of: Callable[[Trial], float | None], trials: list[Trial]) -> list[float]:
    return [of(trial) or nan for trial in trials]


def _groups(tuning: TuneResult) -> dict[str, tuple[list[Trial], dict[str, Any]]]:
    own = [trial for trial in tuning.trials if not trial.published_as]
    published = [trial for trial in tuning.trials if trial.published_as]
    recommended = [trial for trial in tuning.trials if trial.settings == tuning.settings]
    return {
        "Tried": (own, {"s": 12, "color": COLOURS[4]}),
        **{
            shorten(trial.published_as or ""): ([trial], {"s": 36, "marker": marker, "color": COLOURS[1]})
            for trial, marker in zip(published, _VENDOR_MARKERS, strict=False)
        },
        "Present": ([tuning.present], {"s": 50, "marker": "s", "color": "black"}),
        "Recommended": (recommended, {"s": 150, "marker": "*", "color": COLOURS[2]}),
        "As good as ECN off": (
            [trial for trial in [tuning.present, *tuning.trials] if trial.turns_ecn_off],
            {"s": 130, "facecolors": "none", "edgecolors": COLOURS[5]},
        ),
    }
