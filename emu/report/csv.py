"""A result as rows, for CSV files and pandas. The columns are the result keys, in their stored order."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from emu.errors import CannotRunError, InputError
from emu.result_schema.keys import keys_of
from emu.result_schema.result import StoredResult
from emu.result_schema.run import Run
from emu.result_schema.stored_model import StoredModel
from emu.results.aggregate import withhold_if_unfinished

Row = dict[str, Any]


def _run_columns(run: Run) -> Row:
    """The columns with which every table begins."""
    return {"variant": run.variant, "engine": run.engine, "seed": run.seed, "valid": run.valid}


def _key_columns(row: StoredModel) -> Row:
    keys = keys_of(type(row))
    values = row.model_dump(exclude={name for name, key in keys.items() if not key.in_csv})
    return values | {name: key.csv_format(getattr(row, name)) for name, key in keys.items() if key.csv_format}


def summary_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        yield _run_columns(run) | withhold_if_unfinished(_key_columns(run.summary)) | {"complete": result.complete}


def flow_rows(result: StoredResult) -> Iterator[Row]:
    return (_run_columns(run) | _key_columns(flow) for run in result.runs for flow in run.flows)


def port_rows(result: StoredResult) -> Iterator[Row]:
    return (_run_columns(run) | _key_columns(port) for run in result.runs for port in run.ports)


def priority_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for port in run.ports:
            for priority in port.priorities:
                yield _run_columns(run) | {"port": port.name} | _key_columns(priority)


def event_rows(result: StoredResult) -> Iterator[Row]:
    return (_run_columns(run) | _key_columns(event) for run in result.runs for event in run.events)


def collective_rows(result: StoredResult) -> Iterator[Row]:
    return (_run_columns(run) | _key_columns(collective) for run in result.runs for collective in run.collectives)


def slowdown_rows(result: StoredResult) -> Iterator[Row]:
    return (_run_columns(run) | _key_columns(size_class) for run in result.runs for size_class in run.slowdown_by_size)


def series_rows(result: StoredResult) -> Iterator[Row]:
    for run in result.runs:
        for kind, series_by_name in (("flow", run.series.flows), ("port", run.series.ports)):
            for name, series in series_by_name.items():
                for quantity, values in series.items():
                    labels = _run_columns(run) | {"kind": kind, "name": name, "figure": quantity}
                    for time_us, value in zip(run.series.time_us, values, strict=False):
                        yield labels | {"time_us": time_us, "value": value}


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
    try:
        import pandas
    except ImportError:
        raise CannotRunError("to_pandas needs pandas: run `pip install pandas`") from None
    return pandas.DataFrame(TABLES[table](result))


def as_csv(rows: Iterable[Row]) -> bytes:
    """The first row decides the columns. No rows give no bytes."""
    remaining = iter(rows)
    first = next(remaining, None)
    output = io.StringIO()
    if first is not None:
        writer = csv.writer(output)
        writer.writerow(map(_escape_formula, first))
        writer.writerows([_escape_formula(row.get(key)) for key in first] for row in chain([first], remaining))
    return output.getvalue().encode()


def _escape_formula(value: Any) -> Any:
    """Keep a spreadsheet from running text, such as a flow's name, as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
