"""Writes the HTML, plots and CSV files of `emu check`, `emu sweep` or `emu tune`, from the stored result alone."""

from itertools import combinations, islice
from pathlib import Path

from matplotlib.axes import Axes

from emu.report import csv, html
from emu.report.plots import style
from emu.report.studies import (
    check_plots,
    check_tables,
    sweep_plots,
    sweep_tables,
    tune_plots,
    tune_tables,
    workload_tables,
)
from emu.results.aggregate import withhold_if_unfinished
from emu.results.folders import ResultFolder
from emu.studies.schema.check import CheckResult
from emu.studies.schema.sweep import SweepResult
from emu.studies.schema.tune import TuneResult

_MAX_HEAT_MAPS = 6


def write_study(study: CheckResult | SweepResult | TuneResult, folder: ResultFolder) -> Path:
    """Return the path of the HTML file. For a check, that is the only file written."""
    stem = Path(study.file).stem
    with style.plot_style():
        if isinstance(study, CheckResult):
            pictures = list(html.render_pictures({"fan-in": check_plots.plot_fan_in(study)}).values())
        else:
            pictures = html.save_pictures(folder, "", _plot_study(study))
    if isinstance(study, SweepResult):
        folder.write("sweep.csv", csv.as_csv(map(withhold_if_unfinished, study.rows)))
    elif isinstance(study, TuneResult):
        folder.write("trials.csv", csv.as_csv(tune_tables.csv_rows(study)))
    page = html.render(
        f"{stem}.html.j2",
        study=study,
        pictures=pictures,
        sweep_tables=sweep_tables,
        check_tables=check_tables,
        tune_tables=tune_tables,
        workload_tables=workload_tables,
    )
    folder.write(f"{stem}.html", page.encode(errors="replace"))
    return folder.path / f"{stem}.html"


def _plot_study(study: SweepResult | TuneResult) -> dict[str, Axes | None]:
    if isinstance(study, TuneResult):
        return {"trade-1": tune_plots.plot_trade_off(study)}
    keys = sweep_tables.swept_keys(study)
    pairs = islice(combinations(keys, min(len(keys), 2)), _MAX_HEAT_MAPS)
    heat_maps = {f"heat-map-{n}": sweep_plots.plot_heat_maps(study, pair) for n, pair in enumerate(pairs, 1)}
    return {"scaling": sweep_plots.plot_scaling(study), **heat_maps}
