from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev

import pytest

from tests.support.common import incast, plan_of, port, run


def on_eight_hosts(*traffic, **keys):
    return {"fabric": {"hosts_per_leaf": 8}, "traffic": list(traffic), **keys}


def flows_of(scenario):
    return [(each.src, each.dst, each.size_bytes, each.start_ps) for each in plan_of(scenario).connections]


def test_unnamed_flows_are_numbered_on_a_repeat():
    flow = {"from": "h1", "to": "h2", "size": 1}
    assert [each.name for each in plan_of(on_eight_hosts(flow, flow, flow)).connections] == [
        "h1-h2",
        "h1-h2-2",
        "h1-h2-3",
    ]


def test_a_permutation_follows_the_seed_and_has_no_fixed_point():
    first, again, other = (
        flows_of(on_eight_hosts({"pattern": "permutation", "size": 1}, seed=seed)) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sorted(flow[0] for flow in first) == sorted(flow[1] for flow in first)
    assert all(flow[0] != flow[1] for flow in first)


def test_bursts_start_together_and_repeat():
    entry = {"pattern": "burst", "from": "h1..h3", "to": "h8", "size": "1KB", "every": "10us", "start": "5us"}
    starts = Counter(flow[3] for flow in flows_of(on_eight_hosts(entry, duration="30us")))
    assert starts == {5_000_000: 3, 15_000_000: 3, 25_000_000: 3}


@pytest.mark.parametrize("fan_in", [1, 4])
def test_poisson_arrivals_offer_their_load_with_exponential_gaps(fan_in):
    entry = {"pattern": "poisson", "load": "40%", "sizes": "rpc", "fan_in": fan_in, "until": "2ms"}
    flows = flows_of(on_eight_hosts(entry))
    assert sum(flow[2] for flow in flows) * 8 / (8 * 100e9 * 0.002) == pytest.approx(0.4, rel=0.1)
    arrivals = Counter((flow[3], flow[1]) for flow in flows)
    assert set(arrivals.values()) == {fan_in}
    times = [time_ps for time_ps, _ in arrivals]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert stdev(gaps) / fmean(gaps) == pytest.approx(1, abs=0.08)


def test_every_pattern_and_per_entry_key_runs(engine):
    Path("flows.csv").write_text("src,dst,size,start_us\nh7,h8,3000,20\n")
    scenario = on_eight_hosts(
        {"pattern": "permutation", "from": "h1..h3", "size": "100KB", "qps": 3, "cc": "dctcp"},
        {
            "pattern": "burst",
            "from": "h4..h5",
            "to": "h6",
            "size": "30KB",
            "every": "20us",
            "repeat": 2,
            "verb": "read",
        },
        {"pattern": "poisson", "load": "5%", "sizes": "rpc", "until": "20us", "dscp": 0, "verb": "send"},
        {"pattern": "trace", "file": "flows.csv"},
    )
    result = run(scenario, engine)
    assert all(flow.delivered_bytes == flow.size_bytes and flow.slowdown > 0.99 for flow in result.flows)
    assert (result.flows[0].qps, result.flows[0].cc, result.flows[0].size_bytes) == (3, "dctcp", 100_000)
    assert sum(each.flows for each in result.slowdown_by_size) == len(result.flows)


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
