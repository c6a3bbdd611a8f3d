"""The functions and classes that `import emu` offers."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from emu.engines.progress import Progress
from emu.errors import InputError
from emu.planner.experiment import Experiment
from emu.report.csv import data_frame
from emu.result_schema.flows import FlowResult
from emu.result_schema.ports import PortResult
from emu.result_schema.result import StoredResult
from emu.result_schema.run import Run
from emu.result_schema.summary import Summary
from emu.results import folders
from emu.runner.runner import Runner
from emu.scenario import yaml_tree
from emu.scenario.plugins import PluginSource
from emu.scenario.source import ScenarioSource

__all__ = ["Experiment", "FlowResult", "PortResult", "Result", "Run", "Summary", "load", "load_result", "run"]


class Result(StoredResult):
    """All runs of a scenario. Its attributes are the keys of result.json."""

    def to_pandas(self, table: str = "flows") -> Any:
        """Return `summary`, `flows`, `ports` or another of the CSV tables as a DataFrame, with every run in it."""
        return data_frame(self, table)

    def save(self, folder: str | Path) -> Path:
        """Write a result folder, as `emu run --out` does, and return the path of its HTML report."""
        from emu.report.files import write_reports  # matplotlib is slow to import

        with folders.new_result_folder(Path(folder), self.name) as result_folder:
            result_folder.save(self)
            return write_reports(self, result_folder)

    def _repr_html_(self) -> str:
        from emu.report.files import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        state = "" if self.complete else " (incomplete)"
        return f"<emu.Result {self.name!r}: {', '.join(dict.fromkeys(run.variant for run in self.runs))}{state}>"

    __str__ = __repr__


def load(
    scenario: str | os.PathLike[str] | Mapping[str, Any],
    *,
    variants: str | Iterable[str] = (),
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    plugins: Iterable[PluginSource] = (),
) -> Experiment:
    """Read and check a scenario: a path, a shipped name, or a dict with a scenario file's keys.

    `set` maps dotted keys to values, as `--set` does. `plugins` holds Controller subclasses, or files that define them.
    """
    plugins = [plugins] if isinstance(plugins, str | Path | type) else plugins
    if isinstance(scenario, Mapping):
        source = ScenarioSource(_as_node(scenario, "the scenario"), Path(), "scenario", plugins)
    else:
        source = ScenarioSource.from_file(os.fspath(scenario), plugins)
    settings = [(key, _as_node(value, f"set['{key}']")) for key, value in (set or {}).items()]
    return Experiment(source, [variants] if isinstance(variants, str) else list(variants), settings, seed)


def run(
    scenario: Experiment | str | os.PathLike[str] | Mapping[str, Any],
    *,
    engine: str = "sim",
    seeds: int = 1,
    dilation: int | None = None,
    **options: Any,
) -> Result:
    """Run a scenario and return its result. No files are written: call `Result.save` for that.

    `scenario` is an Experiment from `load`, or anything that `load` accepts together with its `options`.
    """
    if isinstance(scenario, Experiment) and options:
        raise InputError(f"this scenario is already loaded: give {', '.join(options)} to emu.load")
    experiment = scenario if isinstance(scenario, Experiment) else load(scenario, **options)
    runner = Runner(experiment, engine, seeds, dilation, None)
    runner.run(None, _NotesOnStandardError())
    return _as_result(runner.result)


def load_result(folder: str | os.PathLike[str]) -> Result:
    """Open a folder that `emu run` or `Result.save` wrote."""
    return _as_result(folders.load_result(Path(folder)))


def _as_result(stored: StoredResult) -> Result:
    return Result.model_construct(stored.model_fields_set, **dict(stored))


class _NotesOnStandardError(Progress):
    def note(self, sentence: str) -> None:
        print(sentence, file=sys.stderr)


def _as_node(value: Any, source: str) -> yaml_tree.YamlNode:
    try:
        text = json.dumps(value, default=lambda item: dict(item) if isinstance(item, Mapping) else str(item))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None
    return yaml_tree.parse_yaml(text, source, numbered=False)
