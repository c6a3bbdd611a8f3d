"""Ideal times and slowdowns, and the summary of a job that did not finish."""

import pytest
from pytest import approx

from tests.support.common import run

PAIR = {"from": "h1", "to": "h2"}


@pytest.mark.parametrize("routing", ["adaptive", "spray"])
def test_the_ideal_time_of_a_sprayed_flow_counts_all_its_uplinks(routing):
    fabric = {"leaves": 2, "spines": 4, "hosts_per_leaf": 1, "rate": "400G", "uplink_rate": "100G", "routing": routing}
    scenario = {"fabric": fabric, "nic": {"recovery": "out-of-order", "mtu": 4096, "cc": "none"}}
    (flow,) = run(scenario | {"traffic": PAIR | {"size": "10MB"}}).flows
    assert flow.ideal_fct_us == approx(10e6 * 8 / 400e3 * 4178 / 4096 + flow.base_rtt_us, rel=0.002)
    assert 1 <= flow.slowdown < 1.15


def test_queue_pairs_that_share_a_rate_each_send_their_first_packet_at_once():
    (flow,) = run({"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "8KiB", "qps": 4, "rate": "1G"}}).flows
    assert 1 <= flow.slowdown < 1.02


def test_a_job_that_was_cut_short_has_no_bandwidth_in_the_summary():
    traffic = {"pattern": "all_reduce", "size": "100KB", "repeat": 100}
    result = run({"duration": "100us", "fabric": {"hosts_per_leaf": 2}, "traffic": traffic})
    assert result.collectives[0].rounds > 0
    assert (result.summary.collective_time_us, result.summary.busbw_gbytes_s) == (None, None)
