"""The functions that `import emu` offers."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from emu.engines.progress import Progress
from emu.errors import InputError
from emu.planner.experiment import Experiment, ScenarioSource
from emu.results.schema.result import Result
from emu.results.storage import load_result as _load_result
from emu.runner.runner import Runner
from emu.scenario import document
from emu.scenario.plugins import PluginSource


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
    """Run a scenario and return its result. It writes no files: `Result.save` does.

    `scenario` is what `load` returned, or what `load` takes, along with its options.
    """
    if isinstance(scenario, Experiment) and options:
        raise InputError(f"this scenario is loaded already: give {', '.join(options)} to emu.load")
    experiment = scenario if isinstance(scenario, Experiment) else load(scenario, **options)
    runner = Runner(experiment, engine, seeds, dilation, None)
    runner.run(None, _NotesOnStandardError())
    return runner.result


def load_result(folder: str | os.PathLike[str]) -> Result:
    """Open a folder that `emu run` or `Result.save` wrote."""
    return _load_result(Path(folder))


class _NotesOnStandardError(Progress):
    def note(self, sentence: str) -> None:
        print(sentence, file=sys.stderr)


def _as_node(value: Any, source: str) -> document.Node:
    try:
        text = json.dumps(value, default=lambda each: dict(each) if isinstance(each, Mapping) else str(each))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None
    return document.parse(text, source, numbered=False)
