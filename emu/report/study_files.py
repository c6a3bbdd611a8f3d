"""Writes the HTML, plots and CSV of a check, a sweep or a tuning, from its stored record alone."""

from itertools import combinations, islice
from pathlib import Path

from matplotlib.axes import Axes

from emu.report import canvas, pages, study_figures, study_plots, tables
from emu.results.completion import without_speed_if_unfinished
from emu.results.storage import ResultFolder
from emu.tuning.records import Check, Sweep, Tuning

_MOST_HEAT_MAPS = 6


def write_study(study: Check | Sweep | Tuning, folder: ResultFolder) -> Path:
    """Returns the path of the HTML file. A check's needs no other file beside it."""
    stem = Path(study.file).stem
    with canvas.styled():
        if isinstance(study, Check):
            pictures = list(pages.pictures_of({"fan-in": study_plots.plot_fan_in(study)}).values())
        else:
            pictures = pages.save_pictures(folder, "", _plots_of(study))
    if isinstance(study, Sweep):
        folder.write("sweep.csv", tables.as_csv(map(without_speed_if_unfinished, study.rows)))
    elif isinstance(study, Tuning):
        rows = (
            trial.settings
            | {"on_front": trial.on_front}
            | each.model_dump(exclude={"seeds", "utilization_range", "queue_p99_range_bytes"})
            for trial in study.trials
            for each in trial.performance
        )
        folder.write("trials.csv", tables.as_csv(rows))
    page = pages.render(f"{stem}.html.j2", study=study, study_figures=study_figures, pictures=pictures)
    folder.write(f"{stem}.html", page.encode(errors="replace"))
    return folder.path / f"{stem}.html"


def _plots_of(study: Sweep | Tuning) -> dict[str, Axes | None]:
    if isinstance(study, Tuning):
        return {f"trade-{n + 1}": study_plots.plot_trade(study, n) for n in range(len(study.present.performance))}
    keys = study_figures.swept_keys(study)
    pairs = islice(combinations(keys, min(len(keys), 2)), _MOST_HEAT_MAPS)
    heat_maps = {f"heat-map-{n}": study_plots.plot_heat_maps(study, pair) for n, pair in enumerate(pairs, 1)}
    return {"scaling": study_plots.plot_scaling(study), **heat_maps}
