"""The plot of `emu check`."""

from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emu.report.plots.style import COLOURS, add_legend, new_panels
from emu.report.studies.check_tables import configurations
from emu.studies.schema.check import CheckResult


def plot_fan_in(check: CheckResult) -> Axes | None:
    results_by_title = {
        title: finding.figures
        for title, assessment in configurations(check).items()
        for finding in assessment.checks
        if finding.name == "fan-in"
    }
    if not results_by_title:
        return None
    queues, pauses = new_panels(
        "The first burst of an incast, by number of senders (line: mean, band: range over the seeds)", 1, 2
    )
    lines = []
    for (title, results), colour in zip(results_by_title.items(), COLOURS, strict=False):
        for axes, key, scale in ((queues, "peak_queue_bytes", 1e6), (pauses, "pause_fraction", 1)):
            low, mean, high = ([pick(seeds) / scale for seeds in results[key]] for pick in (min, fmean, max))
            axes.fill_between(results["fan_ins"], low, high, color=colour, alpha=0.2, linewidth=0)
            (line,) = axes.plot(results["fan_ins"], mean, "o-", color=colour, markersize=3)
            marker = axes.axvline(results["own_fan_in"], color="black", linestyle=":", linewidth=1)
        lines.append((line, title if check.proposed else "As configured"))
    for axes, label in ((queues, "Peak queue depth (MB)"), (pauses, "Time paused")):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="Senders", ylabel=label)
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.01))
    pauses.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(pauses, [*(line for line, _ in lines), marker], [*(title for _, title in lines), "Your scenario"])
    return queues
