"""The flows that each pattern makes."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev

import pytest

from tests.scenario.helpers import flows_of, on_eight_hosts
from tests.support.common import run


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
    assert sum(row.flows for row in result.slowdown_by_size) == len(result.flows)
