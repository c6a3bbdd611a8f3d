"""Finds the scenario settings in which runs differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from emu.result_schema.run import Run

_IGNORED_KEYS = ("name", "description", "expect")


def _flatten(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _flatten(f"{key}.{name}", child)
    elif key == "traffic":
        for position, entry in enumerate(value):
            yield from _flatten(f"{key}.{position}", entry)
    else:
        yield key, value


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """For each dotted key whose values differ, the value in each run, or None if that run has no such key."""
    settings = [
        dict(pair for key, value in run.scenario.items() if key not in _IGNORED_KEYS for pair in _flatten(key, value))
        for run in runs
    ]
    rows = {key: [run_settings.get(key) for run_settings in settings] for key in sorted(set().union(*settings))}
    return {key: values for key, values in rows.items() if any(value != values[0] for value in values)}
