"""A flow without a size that has no working path when the run ends fails the run, however many retries it has left."""

import pytest

from tests.support.common import plan_of, run
from tests.support.explained import wrong_figures

PAIR = {"from": "h1", "to": "h2"}
TWO_PATHS = {
    "duration": "300us",
    "fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": 1, "rate": "10Gbps"},
    "traffic": PAIR,
}
LOSS = {"kind": "loss", "link": ["leaf2", "h2"], "loss": 1, "start": "50us"}
STORM = {"kind": "pause_storm", "host": "h2", "start": "50us"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faults": LOSS}, "The link leaf2>h2 lost"),
        ({"faults": LOSS, "traffic": PAIR | {"transport": "tcp"}}, "The link "),
        ({"faults": LOSS, "traffic": PAIR | {"verb": "read", "qps": 2}}, "The link "),
        ({"faults": LOSS, "traffic": PAIR | {"pattern": "storage"}}, "The link "),
        ({"faults": {"kind": "link_down", "link": ["leaf1", "spine"], "until": "1s"}}, "went down"),
        ({"faults": STORM}, "the host h2"),
        ({"faults": STORM | {"host": "h1"}}, "the host h1"),
        ({"switch": {"port_mtu": 1500}, "nic": {"mtu": 4096}}, "exceeded the MTU"),
    ],
    ids=["loss", "tcp", "read", "storage", "links down", "storm", "storm on the ACKs", "mtu"],
)
def test_a_flow_with_no_path_left_fails_the_run(changes, cause):
    result = run(TWO_PATHS | changes)
    (flow,) = result.flows
    assert (flow.cut_off, flow.failed, result.summary.unfinished, result.passed) == (True, False, 1, False)
    assert cause in result.explanation[0]
    assert "h1-h2 had no working path" in result.explanation[0]
    assert wrong_figures(result, plan_of(TWO_PATHS | changes)) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"faults": LOSS | {"until": "290us"}},
        {"faults": LOSS | {"loss": 0.5}},
        {"faults": STORM | {"until": "290us"}},
        {"faults": STORM, "traffic": PAIR | {"dscp": 0}},
        {"faults": {"kind": "slow_receiver", "host": "h2", "rate": "1Mbps"}},
        *(
            {"faults": {"kind": "link_down", "link": ["leaf1", spine], "start": "250us"}}
            for spine in ("spine1", "spine2")
        ),
        {"faults": LOSS | {"link": ["leaf1", "spine1"]}, "fabric": TWO_PATHS["fabric"] | {"routing": "spray"}},
    ],
)
def test_a_flow_that_has_a_path_or_will_get_one_is_not_cut_off(changes):
    assert run(TWO_PATHS | changes).passed


@pytest.mark.parametrize(("watchdog", "dead"), [("off", 3), ("on", 3), ({"detect": "400us", "restore": "100us"}, 0)])
def test_a_deadlock_cuts_off_the_flows_that_it_holds_unless_a_watchdog_acts_in_time(watchdog, dead):
    links = [["s1", "s2"], ["s2", "s3"], ["s3", "s1"], *([f"h{n}", f"s{(n - 1) % 3 + 1}"] for n in range(1, 8))]
    ring = [
        {"from": f"h{n + 1}", "to": f"h{(n + 2) % 3 + 1}", "route": [f"s{(n + hop) % 3 + 1}" for hop in range(3)]}
        for n in range(3)
    ]
    switch = {"ecn": "off", "pfc": {"xoff": "100KB", "watchdog": watchdog}}
    scenario = {"duration": "800us", "fabric": {"links": links}, "switch": switch, "nic": {"cc": "none"}}
    result = run(scenario | {"traffic": [*ring, {"from": "h4", "to": "h7", "rate": "1G"}]})
    assert (result.summary.unfinished, result.passed, result.flows[3].cut_off) == (dead, not dead, False)


def test_a_scenario_may_expect_it():
    for expect, passed in (("flows.h1-h2.cut_off == 1", True), ("flows.h1-h2.failed == 0", False)):
        assert run(TWO_PATHS | {"faults": LOSS, "expect": [expect]}).passed == passed
