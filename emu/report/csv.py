"""A result as rows, for CSV files and pandas. Headers carry units, and no text passes for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from typing import Any

from emu.errors import CannotRunError, InputError
from emu.result_schema.result import Run, StoredResult
from emu.results.metrics.completion import without_speed_if_unfinished

Row = dict[str, Any]


def _identity(run: Run) -> Row:
    return {"variant": run.variant, "engine": run.engine, "seed": run.seed, "valid": run.valid}


def summary_rows(result: StoredResult) -> Iterator[Row]:
    return (
        _identity(run) | without_speed_if_unfinished(run.summary.model_dump()) | {"complete": result.complete}
        for run in result.runs
    )


def flow_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for flow in run.flows:
            yield _identity(run) | flow.model_dump() | {"path": ">".join(flow.path)}


def port_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for port in run.ports:
            causes = "; ".join(f"priority {drop.priority} {drop.cause}: {drop.packets}" for drop in port.drop_causes)
            yield _identity(run) | port.model_dump(exclude={"priorities", "queue_histogram"}) | {"drop_causes": causes}


def priority_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for port in run.ports:
            for row in port.priorities:
                drops = "; ".join(f"{cause}: {packets}" for cause, packets in row.drops.items())
                figures = row.model_dump(exclude={"queue_histogram"}) | {"drops": drops}
                yield _identity(run) | {"port": port.name} | figures


def event_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for event in run.events:
            yield _identity(run) | event.model_dump() | {"flows": " ".join(event.flows)}


def collective_rows(result: StoredResult) -> Iterator[Row]:
    return (_identity(run) | row.model_dump() for run in result.runs for row in run.collectives)


def slowdown_rows(result: StoredResult) -> Iterator[Row]:
    return (_identity(run) | size_class.model_dump() for run in result.runs for size_class in run.slowdown_by_size)


def series_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for kind, owners in (("flow", run.series.flows), ("port", run.series.ports)):
            for name, series in owners.items():
                for figure, values in series.items():
                    head = _identity(run) | {"kind": kind, "name": name, "figure": figure}
                    for time_us, value in zip(run.series.time_us, values, strict=False):
                        yield head | {"time_us": time_us, "value": value}


TABLES = {
    "summary": summary_rows,
    "flows": flow_rows,
    "ports": port_rows,
    "priorities": priority_rows,
    "events": event_rows,
    "collectives": collective_rows,
    "slowdown": slowdown_rows,
    "series": series_rows,
}


def data_frame(result: StoredResult, table: str) -> Any:
    if table not in TABLES:
        raise InputError(f"there is no table '{table}': choose from {', '.join(TABLES)}")
    if find_spec("pandas") is None:
        raise CannotRunError("tables need pandas: run `pip install pandas`")
    return import_module("pandas").DataFrame(TABLES[table](result))


def as_csv(rows: Iterable[Row]) -> bytes:
    rest = iter(rows)
    first = next(rest, None)
    output = io.StringIO()
    if first is not None:
        writer = csv.writer(output)
        writer.writerow(map(_inert, first))
        writer.writerows([_inert(row.get(key)) for key in first] for row in chain([first], rest))
    return output.getvalue().encode()


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
