"""Each traffic pattern and each kind of fault takes its own keys, and is stored with the keys that were given."""

import json

import jsonschema
import pytest

import emu
from tests.scenario.helpers import flows_of, on_eight_hosts
from tests.support.common import ROOT, refusal, saved

PAIR = {"from": "h1", "to": "h2"}
FLOW = PAIR | {"size": "1KB"}
BURST = FLOW | {"pattern": "burst", "every": "10us", "repeat": 2}
JSON_SCHEMA = json.loads((ROOT / "docs" / "scenario.schema.json").read_text())


def stored(scenario, key="traffic", **options):
    return emu.load(scenario, **options).variants["default"][key][0]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (FLOW | {"every": "1us"}, "every: this key belongs to the pattern burst or probe, not flow"),
        (FLOW | {"pattern": "burst"}, "every: this key is required for the pattern burst: add it"),
        (BURST | {"every": None}, "every: this key is required for the pattern burst: add it"),
        (BURST | {"every": "10"}, "every: a time needs its unit"),
        (FLOW | {"pattern": "incest"}, "pattern: 'incest' is not available: did you mean 'incast'?"),
        ({"pattern": "allreduce", "op": "sum"}, "pattern: 'allreduce' is not available: did you mean 'all_reduce'?"),
        (FLOW | {"pattern": None}, "pattern: expected a name, not nothing: choose from flow, incast"),
        (FLOW | {"pattern": ["a"]}, "pattern: expected a name, not a list: choose from flow, incast"),
        (FLOW | {"ranks": 4}, "ranks: this key belongs to the pattern all_reduce, all_gather, reduce_scatter, "),
        (FLOW | {"patern": "incast"}, "patern: unknown key: did you mean 'pattern'?"),
        ({"pattern": "trace", "xyz": 1}, "xyz: unknown key: choose from pattern, name, start, file, rate"),
        ({"pattern": "alltoall", "size": 1, "from": "h1"}, "from: in alltoall every host sends and receives"),
        (PAIR | {"pattern": "probe", "frames": 64, "qps": 2}, "qps: this key has no meaning for the pattern probe"),
        ({"pattern": "training", "model": {"parameters": "1B", "layer": 2}}, "model.layer: unknown key"),
    ],
)
def test_a_wrong_key_of_a_pattern_is_reported_at_its_line(entry, message):
    text = f"fabric: {{hosts_per_leaf: 2}}\ntraffic:\n  - {json.dumps(FLOW)}\n  - {json.dumps(entry)}\n"
    assert f"mine.yaml, line 4: traffic.1.{message}" in refusal(saved(text, "mine.yaml"))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"host": "h1"}, "kind: this key is required"),
        ({"kind": "slow_receiver", "host": "h1"}, "rate: this key is required for the fault slow_receiver"),
        ({"kind": "pause_storm", "host": "h1", "member": 1}, "member: this key belongs to the fault loss or link_down"),
        ({"kind": "pause_storm", "host": "h1", "start": "2us", "until": "1us"}, "until: this must lie after `start`"),
    ],
)
def test_a_wrong_key_of_a_fault_is_refused(fault, message):
    assert f"faults.0.{message}" in refusal(on_eight_hosts(FLOW, faults=[fault]))


def test_a_variant_changes_the_pattern_and_clears_the_old_ones_keys():
    change = {"traffic.0.pattern": "Incast", "traffic.0.every": None, "traffic.0.repeat": None}
    assert len(flows_of(on_eight_hosts(BURST))) == 2
    assert flows_of(on_eight_hosts(BURST, variants={"once": change})) == [("h1", "h2", 1000, 0)]
    assert stored(on_eight_hosts(BURST), set=change)["pattern"] == "incast"
    assert "belongs to the pattern burst" in refusal(on_eight_hosts(BURST), set={"traffic.0.pattern": "incast"})


@pytest.mark.parametrize(
    ("entry", "keys"),
    [
        (PAIR | {"pattern": "storage", "queue_depth": 8}, "pattern from to start queue_depth qps transport verb"),
        (FLOW | {"transport": "tcp", "name": "a"}, "pattern name from to size start qps transport"),
        (
            {"chunk": 99, "algorithm": "ring", "ranks": 2, "repeat": 1, "size": 99, "pattern": "all_reduce"},
            "pattern size start repeat ranks algorithm chunk qps transport verb",
        ),
    ],
)
def test_an_entry_is_stored_with_the_common_keys_and_those_given_in_a_fixed_order(entry, keys):
    assert list(stored(on_eight_hosts(entry, duration="1ms"))) == keys.split()


def test_a_fault_is_stored_with_its_keys_in_a_fixed_order():
    fault = {"member": 1, "loss": "1%", "link": ["h1", "leaf1"], "kind": "loss"}
    assert list(stored(on_eight_hosts(FLOW, faults=fault), "faults")) == ["kind", "start", "link", "loss", "member"]


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ({"traffic": BURST}, True),
        ({"traffic": [FLOW | {"every": None}]}, True),
        ({"traffic": [FLOW | {"every": "1us"}]}, False),
        ({"traffic": [BURST | {"pattern": "bursts"}]}, False),
        ({"traffic": [PAIR | {"pattern": "storage", "operation": "erase"}]}, False),
        ({"traffic": [{"pattern": "training", "model": {"layer": 2}}]}, False),
        ({"faults": [{"kind": "pause_storm", "host": "h1"}]}, True),
        ({"faults": [{"kind": "pause_storm", "link": ["h1", "leaf1"]}]}, False),
    ],
)
def test_the_json_schema_knows_the_keys_of_each_pattern_and_fault(keys, is_valid):
    assert jsonschema.Draft7Validator(JSON_SCHEMA).is_valid(on_eight_hosts(FLOW) | keys) == is_valid
