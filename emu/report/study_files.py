"""Writes the HTML, plots and CSV of a check, a sweep or a tuning, from its stored record alone."""

from itertools import combinations, islice
from pathlib import Path

from matplotlib.axes import Axes

from emu.report import (
    advice_plots,
    canvas,
    check_tables,
    pages,
    study_figures,
    study_plots,
    tables,
    tune_tables,
    workload_tables,
)
from emu.results.completion import without_speed_if_unfinished
from emu.results.storage import ResultFolder
from emu.tuning.records import Check, Sweep, Tuning

_MOST_HEAT_MAPS = 6


def write_study(study: Check | Sweep | Tuning, folder: ResultFolder) -> Path:
    """Returns the path of the HTML file. A check's needs no other file beside it."""
    stem = Path(study.file).stem
    with canvas.styled():
        if isinstance(study, Check):
            pictures = list(pages.pictures_of({"fan-in": advice_plots.plot_fan_in(study)}).values())
        else:
            pictures = pages.save_pictures(folder, "", _plots_of(study))
    if isinstance(study, Sweep):
        folder.write("sweep.csv", tables.as_csv(map(without_speed_if_unfinished, study.rows)))
    elif isinstance(study, Tuning):
        folder.write("trials.csv", tables.as_csv(tune_tables.csv_rows(study)))
    page = pages.render(
        f"{stem}.html.j2",
        study=study,
        pictures=pictures,
        study_figures=study_figures,
        check_tables=check_tables,
        tune_tables=tune_tables,
        workload_tables=workload_tables,
    )
    folder.write(f"{stem}.html", page.encode(errors="replace"))
    return folder.path / f"{stem}.html"


def _plots_of(study: Sweep | Tuning) -> dict[str, Axes | None]:
    if isinstance(study, Tuning):
        return {"trade-1": advice_plots.plot_trade(study)}
    keys = study_figures.swept_keys(study)
    pairs = islice(combinations(keys, min(len(keys), 2)), _MOST_HEAT_MAPS)
    heat_maps = {f"heat-map-{n}": study_plots.plot_heat_maps(study, pair) for n, pair in enumerate(pairs, 1)}
    return {"scaling": study_plots.plot_scaling(study), **heat_maps}
