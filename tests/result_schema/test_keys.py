"""Each result key has one definition, from which expectations, tables and CSV files follow."""

import json
from typing import Annotated, get_args

import pytest

import emu
from emu.report import csv
from emu.report.columns import table_of
from emu.result_schema.flows import FlowResult
from emu.result_schema.jobs import CollectiveResult, TrainingResult
from emu.result_schema.keys import Column, Key, Unit, keys_of, metrics_of
from emu.result_schema.ports import PortResult
from emu.result_schema.result import StoredResult
from emu.result_schema.stored_model import StoredModel
from emu.result_schema.summary import Summary
from emu.results.folders import refuse_if_taken
from emu.scenario.expectations import parse_expectation
from tests.support.common import DATA

UNITS_BY_SUFFIX = {"_bytes": Unit.BYTES, "_us": Unit.MICROSECONDS, "_gbps": Unit.GBPS, "_gbytes_s": Unit.GBYTES_PER_S}


def models_in(annotation):
    if annotation in StoredModel.__subclasses__():
        return {annotation}.union(*(models_in(field.annotation) for field in annotation.model_fields.values()))
    return set().union(*map(models_in, get_args(annotation)))


@pytest.mark.parametrize("model", sorted(models_in(StoredResult), key=str))
def test_every_key_is_described_and_has_the_unit_that_its_name_says(model):
    for name, key in keys_of(model).items():
        assert key.description and "|" not in key.description, name
        assert all(key.unit is unit for suffix, unit in UNITS_BY_SUFFIX.items() if name.endswith(suffix)), name
        assert key.column or not key.sweep, name


def test_a_field_without_a_definition_is_refused():
    class Row(StoredModel):
        drops: int

    with pytest.raises(TypeError, match=r"Row\.drops has no definition"):
        keys_of(Row)


@pytest.mark.parametrize(
    ("prefix", "model"),
    [
        ("", Summary),
        ("flows.*.", FlowResult),
        ("ports.h1>leaf1.", PortResult),
        ("collectives.*.", CollectiveResult),
        ("training.", TrainingResult),
    ],
)
def test_an_expectation_may_name_the_metrics_and_no_other_key(prefix, model):
    for name in keys_of(model):
        if name in metrics_of(model):
            assert parse_expectation(f"{prefix}{name} >= 0", ()).metrics[0].key == name
        else:
            with pytest.raises(ValueError, match="unknown"):
                parse_expectation(f"{prefix}{name} >= 0", ())


def test_a_table_follows_the_positions_labels_and_units_of_its_keys():
    class Row(StoredModel):
        late_us: Annotated[float, Key("", Unit.MICROSECONDS, Column("Last"))]
        size_bytes: Annotated[int | None, Key("", Unit.BYTES, Column("Second", 20))]
        share: Annotated[float, Key("", Unit.FRACTION, Column("First", 10))]
        never_set: Annotated[int | None, Key("", Unit.COUNT, Column("Empty", 15))] = None
        hidden: Annotated[int, Key("", Unit.COUNT)] = 1

    table = table_of(Row, [Row(late_us=1500, size_bytes=2000, share=0.25), Row(late_us=2, size_bytes=None, share=1)])
    assert table.header == ["First", "Second", "Last"]
    assert table.rows == [["25.0%", "2 KB", "1.5 ms"], ["100.0%", "-", "2 us"]]


def test_the_columns_of_a_csv_file_keep_their_order_and_new_ones_come_after_them():
    result = emu.load_result(DATA / "result-format-1.json")
    stored = json.loads((DATA / "result-format-1.json").read_text())["runs"][0]
    for table, row in (("summary", stored["summary"]), ("flows", stored["flows"][0])):
        header = list(next(csv.TABLES[table](result)))
        assert header[: 4 + len(row)] == ["variant", "engine", "seed", "valid", *row]


@pytest.mark.parametrize("table", csv.TABLES)
def test_no_csv_file_of_an_earlier_result_is_overwritten(table, tmp_path):
    (tmp_path / f"{table}.csv").touch()
    with pytest.raises(emu.InputError, match="never overwritten"):
        refuse_if_taken(tmp_path)
