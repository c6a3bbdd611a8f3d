"""Writes a result's CSV files, plots and HTML report, from the Result alone."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2
import yaml
from matplotlib.axes import Axes

from emu.report import canvas, diagrams, figures, plots, tables
from emu.results.model import Result, Run
from emu.results.spread import Group, group_runs
from emu.results.storage import PLOTS_FOLDER, PLUGINS_FOLDER, REPORT_FILE, ResultFolder, unique_slugs

_MOST_ROWS = 200
_MOST_LOGGED_SERIES = 12


@dataclass(frozen=True)
class _Picture:
    title: str
    png: bytes

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def write_reports(result: Result, folder: ResultFolder) -> Path:
    """Returns the HTML report's path. With several seeds, the plots over time are the first one's."""
    for name, rows in tables.TABLES.items():
        if content := tables.as_csv(rows(result)):
            folder.write(f"{name}.csv", content)
    for stem, source in zip(unique_slugs(list(result.plugins)), result.plugins.values(), strict=True):
        folder.write(f"{PLUGINS_FOLDER}/{stem}.py", source.encode())

    def save(prefix: str, drawn: dict[str, Axes | None]) -> list[_Picture]:
        pictures = _pictures(drawn)
        for name, picture in pictures.items():
            folder.write(f"{PLOTS_FOLDER}/{prefix}{name}.png", picture.png)
        return list(pictures.values())

    groups = group_runs(result.runs)
    stems = unique_slugs([group.label for group in groups])
    with canvas.styled():
        overview = save("", _overview(groups))
        pictures = [save(f"{stem}-", _plots_of(group.runs[0])) for group, stem in zip(groups, stems, strict=True)]
    page = _render("report.html.j2", result, groups, overview=overview, pictures=pictures)
    folder.write(REPORT_FILE, page.encode(errors="replace"))
    return folder.path / REPORT_FILE


def notebook_html(result: Result) -> str:
    groups = group_runs(result.runs)
    with canvas.styled():
        return _render("notebook.html.j2", result, groups, overview=_pictures(_overview(groups)).values())


def _render(template: str, result: Result, groups: list[Group], **pictures: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(
        result=result,
        groups=groups,
        figures=figures,
        most_rows=_MOST_ROWS,
        as_yaml=lambda scenario: yaml.safe_dump(scenario, sort_keys=False, allow_unicode=True, default_flow_style=None),
        **pictures,
    )


def _pictures(drawn: dict[str, Axes | None]) -> dict[str, _Picture]:
    return {name: _Picture(axes.get_title("left"), canvas.as_png(axes)) for name, axes in drawn.items() if axes}


def _overview(groups: list[Group]) -> dict[str, Axes | None]:
    return {"slowdown": plots.plot_slowdowns(groups), "shares": plots.plot_shares(groups)}


def _plots_of(run: Run) -> dict[str, Axes | None]:
    drawn = {
        "rates": plots.plot_flow_series(run, "goodput_gbps", "Goodput over time", "Gb/s"),
        "queue": plots.plot_queue(run),
        "pauses": plots.plot_pauses(run),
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
    logged = [name for name in changing if name != "goodput_gbps"][:_MOST_LOGGED_SERIES]
    for name, stem in zip(logged, unique_slugs(logged), strict=True):
        drawn[f"cc-{stem}"] = plots.plot_flow_series(run, name, f"The controller's {name}", name)
    return drawn
