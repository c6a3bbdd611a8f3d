"""A flow that gives up fails the run, unless the scenario expects that."""

import pytest

from tests.support.common import printed, run, saved

PAIR = {"from": "h1", "to": "h2"}


@pytest.mark.parametrize(
    "entry", [{}, {"verb": "read"}, {"qps": 2}, {"transport": "tcp"}, {"pattern": "storage"}, {"pattern": "incast"}]
)
def test_a_connection_without_an_end_that_gives_up_fails_the_run(engine, entry):
    scenario = {
        "duration": "400us",
        "fabric": {"hosts_per_leaf": 2, "rate": "10Gbps"},
        "nic": {"timeout": "30us", "retries": 1},
        "faults": {"kind": "loss", "link": ["h2", "leaf1"], "loss": 1, "start": "20us"},
        "traffic": PAIR | entry,
    }
    (result,) = printed("run", saved(scenario), "--engine", engine, status=1)["runs"]
    assert (result["summary"]["unfinished"], result["flows"][0]["failed"]) == (1, True)
    assert result["explanation"][0].startswith("The link ")
    assert "h1-h2 gave up" in result["explanation"][0]


def test_an_expected_failure_of_a_flow_passes_and_any_other_fails_the_run():
    traffic = [PAIR, {"from": "h3", "to": "h4"}]
    scenario = {"duration": "100us", "fabric": {"hosts_per_leaf": 4}, "nic": {"timeout": "20us", "retries": 0}}
    scenario |= {"traffic": traffic, "expect": ["flows.h1-h2.failed == 1"]}
    for cut, passed in (("h2", True), ("host", False)):
        assert run(scenario | {"faults": {"kind": "loss", "link": [cut, "leaf1"], "loss": 1}}).passed == passed


def test_probes_fail_if_none_arrives_but_outlast_a_long_cable():
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"pattern": "probe", "frames": 64}}
    assert not run(scenario, set={"fabric.loss": 1}).passed
    assert run(scenario, set={"fabric.delay": "1ms", "switch.pfc": "off"}).flows[0].delivered_bytes == 640
