"""A run ends in a standstill only when pauses have stopped all traffic for good."""

import pytest
from pytest import approx

from tests.support.common import run, says

IDLE_STORM = {"kind": "pause_storm", "host": "h3"}
PAIR = {"from": "h1", "to": "h2"}


@pytest.mark.parametrize(
    "changes",
    [
        {"traffic": {"pattern": "training", "ranks": 2, "model": {"parameters": "100K"}}, "server": {"tflops": 0.2}},
        {"traffic": PAIR | {"size": "3KB", "rate": "2Mbps"}},
        {"traffic": PAIR | {"pattern": "storage", "size": "8KiB", "block": "4KiB", "service_time": "5ms"}},
        {"traffic": PAIR | {"pattern": "probe", "frames": 64, "repeat": 2, "every": "5ms"}},
        {"faults": [IDLE_STORM, {"kind": "loss", "link": ["h2", "leaf1"], "loss": 1, "until": "10us"}]},
        {"faults": [IDLE_STORM, {"kind": "slow_receiver", "host": "h2", "rate": "20Mbps", "xoff": "2KB"}]},
    ],
    ids=["computing", "pacing", "drive", "probes", "timeout", "slow receiver"],
)
def test_silence_beside_a_lasting_pause_is_no_stall(changes):
    scenario = {"fabric": {"hosts_per_leaf": 3}, "faults": IDLE_STORM, "traffic": PAIR | {"size": "20KB"}}
    result = run(scenario | {"nic": {"timeout": "20ms"}} | changes)
    assert result.passed
    assert not says(result, "Traffic stopped")


def test_a_slow_receiver_that_is_still_working_is_no_stall(engine):
    fault = {"kind": "slow_receiver", "host": "h2", "rate": "400Mbps"}
    scenario = {"fabric": {"hosts_per_leaf": 2, "rate": "400Gbps"}, "traffic": PAIR | {"size": "150KB"}}
    assert run(scenario | {"faults": fault}, engine).flows[0].fct_us == approx(150e3 * 8 / 400 / 0.926, rel=0.02)


def test_a_stalled_flow_ends_the_run_only_when_the_healthy_one_has_finished():
    traffic = [{"from": "h4", "to": "h3", "size": "1MB"}, PAIR | {"size": "3KB", "rate": "2Mbps"}]
    result = run({"fabric": {"hosts_per_leaf": 4}, "faults": IDLE_STORM, "traffic": traffic, "nic": {"timeout": "1s"}})
    assert [flow.fct_us is None for flow in result.flows] == [True, False]
    assert result.explanation[0].startswith("The pauses began at the host h3")


def test_a_run_that_outlasts_its_traffic_beside_a_storm_has_not_stopped():
    scenario = {"duration": "5ms", "fabric": {"hosts_per_leaf": 3}, "traffic": PAIR | {"size": "1KB"}}
    result = run(scenario | {"faults": IDLE_STORM})
    assert result.explanation[0].startswith("No link was oversubscribed")
    assert says(result, "but no traffic goes to that host")
