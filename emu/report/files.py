"""Writes a result's CSV files, plots and HTML report, from the Result alone."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2
import yaml
from matplotlib.axes import Axes

from emu.report import canvas, diagrams, figures, plots, tables
from emu.results.model import Result, Run
from emu.results.storage import PLOTS_FOLDER, REPORT_FILE, ResultFolder, unique_slugs

_MOST_ROWS = 200


@dataclass(frozen=True)
class _Picture:
    title: str
    png: bytes

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def write_reports(result: Result, folder: ResultFolder) -> Path:
    """Returns the HTML report's path."""
    for name, rows in tables.TABLES.items():
        folder.write(f"{name}.csv", tables.as_csv(rows(result)))

    def save(name: str, axes: Axes) -> _Picture:
        picture = _Picture(axes.get_title("left"), canvas.as_png(axes))
        folder.write(f"{PLOTS_FOLDER}/{name}.png", picture.png)
        return picture

    labels = result.labels()
    with canvas.styled():
        overview = [save("shares", plots.plot_shares(result.runs, labels))]
        pictures = [
            [save(f"{stem}-{name}", axes) for name, axes in _plots_of(run).items() if axes is not None]
            for run, stem in zip(result.runs, unique_slugs(labels), strict=True)
        ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("report.html.j2").render(
        result=result,
        labels=labels,
        overview=overview,
        pictures=pictures,
        figures=figures,
        most_rows=_MOST_ROWS,
        as_yaml=lambda scenario: yaml.safe_dump(scenario, sort_keys=False, allow_unicode=True, default_flow_style=None),
    )
    folder.write(REPORT_FILE, page.encode(errors="replace"))
    return folder.path / REPORT_FILE


def _plots_of(run: Run) -> dict[str, Axes | None]:
    return {
        "rates": plots.plot_flow_series(run, "goodput_gbps", "Goodput over time", "Gb/s"),
        "queue": plots.plot_queue(run),
        "pauses": plots.plot_pauses(run),
        "topology": diagrams.plot_topology(run),
        "buffer": diagrams.plot_buffer_budget(run),
    }
