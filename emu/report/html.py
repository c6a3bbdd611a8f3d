"""Renders the HTML templates, and embeds plots in a page so that it needs no other file."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2
import yaml
from matplotlib.axes import Axes

from emu.report import import_tables, run_tables, side_by_side
from emu.report.plots import style
from emu.results.folders import PLOTS_FOLDER, ResultFolder


@dataclass(frozen=True)
class Picture:
    title: str
    png: bytes

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def render_pictures(plots: dict[str, Axes | None]) -> dict[str, Picture]:
    return {name: Picture(style.title_of(axes), style.as_png(axes)) for name, axes in plots.items() if axes}


def save_pictures(folder: ResultFolder, prefix: str, plots: dict[str, Axes | None]) -> list[Picture]:
    pictures = render_pictures(plots)
    for name, picture in pictures.items():
        folder.write(f"{PLOTS_FOLDER}/{prefix}{name}.png", picture.png)
    return list(pictures.values())


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(import_tables=import_tables, run_tables=run_tables, side_by_side=side_by_side)
    environment.globals["as_yaml"] = lambda scenario: yaml.safe_dump(
        scenario, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    return environment.get_template(template).render(**values)
