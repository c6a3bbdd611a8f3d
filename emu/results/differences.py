"""The settings in which runs differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from emu.result_schema.run import Run

_PROSE = ("name", "description", "expect")


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _flattened(f"{key}.{name}", child)
    elif key == "traffic":
        for position, entry in enumerate(value):
            yield from _flattened(f"{key}.{position}", entry)
    else:
        yield key, value


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """By dotted key, each run's value, or None where it has no such key."""
    settings = [
        dict(pair for key, value in run.scenario.items() if key not in _PROSE for pair in _flattened(key, value))
        for run in runs
    ]
    rows = {key: [each.get(key) for each in settings] for run_settings in settings for key in run_settings}
    return {key: values for key, values in sorted(rows.items()) if any(value != values[0] for value in values)}
