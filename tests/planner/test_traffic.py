"""The connections that carry a scenario's flows."""

import pytest

from tests.scenario.helpers import on_eight_hosts
from tests.support.common import incast, plan_of, port, run


def test_unnamed_flows_are_numbered_on_a_repeat():
    flow = {"from": "h1", "to": "h2", "size": 1}
    assert [connection.name for connection in plan_of(on_eight_hosts(flow, flow, flow)).connections] == [
        "h1-h2",
        "h1-h2-2",
        "h1-h2-3",
    ]


def test_a_window_caps_the_rate_at_window_over_round_trip(engine):
    result = run(incast(1, duration="500us", warmup="100us", nic={"window": 10_240, "ack_every": 1}), engine)
    round_trip_s = 4e-6 + 2 * 200e-9 + 2 * (1106 + 86) * 8 / 100e9
    assert result.summary.goodput_gbps == pytest.approx(10_240 * 8 / round_trip_s / 1e9, rel=0.03)


def test_queue_pairs_on_different_uplinks_do_not_beat_the_ideal():
    fabric = {"leaves": 2, "spines": 4, "hosts_per_leaf": 1, "uplink_rate": "25G"}
    (flow,) = run(
        {"fabric": fabric, "traffic": {"from": "h1", "to": "h2", "size": "1MB", "qps": 16, "cc": "none"}}
    ).flows
    assert flow.slowdown >= 1


def test_one_host_sends_to_128_others_in_equal_turns():
    traffic = [{"from": "h1", "to": f"h{number}", "size": "100KB"} for number in range(2, 130)]
    result = run({"fabric": {"hosts_per_leaf": 129}, "traffic": traffic})
    assert result.summary.unfinished == 0
    assert port(result, "h1>leaf1").utilization > 0.99
    assert min(flow.fct_us for flow in result.flows) > 0.98 * result.summary.fct_p99_us
