"""Writes a result's CSV files, plots and HTML report, from the Result alone."""

from pathlib import Path

from matplotlib.axes import Axes

from emu.report import csv, html
from emu.report.plots import diagrams, jobs, overview, style
from emu.report.plots import run as run_plots
from emu.result_schema.result import StoredResult
from emu.result_schema.run import Run
from emu.results.aggregate import RunGroup, group_runs
from emu.results.folders import PLUGINS_FOLDER, REPORT_FILE, ResultFolder, unique_slugs

_MAX_ROWS = 200
_MAX_LOGGED_SERIES = 12


def write_reports(result: StoredResult, folder: ResultFolder) -> Path:
    """Return the path of the HTML report. With several seeds, the plots over time show the first seed."""
    for name, rows in csv.TABLES.items():
        if content := csv.as_csv(rows(result)):
            folder.write(f"{name}.csv", content)
    for stem, source in zip(unique_slugs(list(result.plugins)), result.plugins.values(), strict=True):
        folder.write(f"{PLUGINS_FOLDER}/{stem}.py", source.encode())

    groups = group_runs(result.runs, result.complete)
    stems = unique_slugs([group.label for group in groups])
    with style.plot_style():
        overview_pictures = html.save_pictures(folder, "", _plot_overview(result, groups))
        plotted = groups[-1:] if jobs.is_size_series(groups) else groups
        pictures = [
            html.save_pictures(folder, f"{stem}-", _plot_run(group.runs[0]) if group in plotted else {})
            for group, stem in zip(groups, stems, strict=True)
        ]
    page = html.render(
        "report.html.j2",
        result=result,
        groups=groups,
        max_rows=_MAX_ROWS,
        overview=overview_pictures,
        pictures=pictures,
    )
    folder.write(REPORT_FILE, page.encode(errors="replace"))
    return folder.path / REPORT_FILE


def notebook_html(result: StoredResult) -> str:
    groups = group_runs(result.runs, result.complete)
    with style.plot_style():
        pictures = html.render_pictures(_plot_overview(result, groups)).values()
    return html.render("notebook.html.j2", result=result, groups=groups, overview=pictures)


def _plot_overview(result: StoredResult, groups: list[RunGroup]) -> dict[str, Axes | None]:
    only_probes = all(flow.frame_bytes for group in groups for flow in group.runs[0].flows)
    has_jobs = all(group.runs[0].collectives or group.runs[0].training for group in groups)
    return {
        "step": jobs.plot_steps(groups),
        "bus-bandwidth": jobs.plot_bus_bandwidth(groups, result.nccl_log),
        "recovery": overview.plot_recovery(groups),
        "latency": overview.plot_probes(groups),
        "io-latency": overview.plot_io_latency(groups),
        "slowdown": overview.plot_slowdowns(groups),
        "shares": None if only_probes or has_jobs else overview.plot_shares(groups),
    }


def _plot_run(run: Run) -> dict[str, Axes | None]:
    if not run.flows:
        return {}
    plots = {
        "rates": run_plots.plot_flow_series(run, "goodput_gbps", "Each flow's goodput over time", "Goodput (Gb/s)"),
        "queue": run_plots.plot_queue(run),
        "pauses": run_plots.plot_pauses(run),
        "queue-histogram": run_plots.plot_queue_histogram(run),
        "pause-tree": diagrams.plot_pause_tree(run),
        "topology": diagrams.plot_topology(run),
        "buffer": diagrams.plot_buffer_budget(run),
    }
    # A series that never changes, such as the rate of a controller that sets only a window, is not worth a plot.
    changing = {
        name: None
        for series in run.series.flows.values()
        for name, values in series.items()
        if len({*values} - {None}) > 1
    }
    logged = [name for name in changing if name != "goodput_gbps"][:_MAX_LOGGED_SERIES]
    for name, stem in zip(logged, unique_slugs(logged), strict=True):
        plots[f"cc-{stem}"] = run_plots.plot_flow_series(run, name, f"Congestion control's {name} over time", name)
    return plots
