"""Timed faults, the watchdog, given routes, and how pauses are traced to their cause."""

import pytest
from pytest import approx

from tests.support.common import incast, port, printed, refusal, run, saved, says

UNCONTROLLED = {"nic": {"cc": "none", "timeout": "100ms"}}


def test_a_slow_receiver_pauses_its_link_down_to_its_own_rate(engine):
    fault = {
        "kind": "slow_receiver",
        "host": "h2",
        "rate": "25Gbps",
        "xoff": "60KB",
    }  # half of it outlasts a round trip
    keys = {"duration": "500us", "warmup": "100us", "switch": {"pfc": {"xoff": "50KB"}}, "faults": fault}
    result = run(incast(1, **keys, **UNCONTROLLED), engine)
    assert result.flows[0].goodput_gbps == approx(25 * 0.9259, rel=0.02)
    assert port(result, "leaf1>h2").pause_fraction == approx(0.75, abs=0.04)
    assert (result.summary.drops, result.pause_trees[0].cause) == (0, "host")
    assert says(result, "began at the host h2, which is at fault")


def test_a_storm_holds_a_port_from_its_start_to_its_end_and_the_flow_then_finishes():
    fault = {"kind": "pause_storm", "host": "h2", "start": "20us", "until": "3020us"}
    result = run(incast(1, size="1MB", faults=fault, **UNCONTROLLED))
    held = port(result, "leaf1>h2")
    assert (held.pauses, held.longest_pause_us) == (1, approx(3000, abs=0.1))
    assert result.flows[0].fct_us == approx(result.flows[0].ideal_fct_us + 3000, abs=1)


def test_a_storm_without_an_end_ends_the_run_and_is_no_deadlock():
    result = run(incast(1, size="1MB", faults={"kind": "pause_storm", "host": "h2"}, **UNCONTROLLED))
    assert (result.summary.unfinished, result.deadlock, result.passed) == (1, None, False)
    assert says(result, "a pause that never ended")


def test_the_watchdog_drops_from_its_detection_until_the_storm_has_been_over_for_its_restore_time():
    fault = {"kind": "pause_storm", "host": "h2", "start": "20us", "until": "400us"}
    switch = {"pfc": {"watchdog": {"detect": "100us", "restore": "300us"}}}
    result = run(
        incast(1, duration="1ms", faults=fault, switch=switch, nic={"cc": "none", "timeout": "20us", "retries": 99})
    )
    held = port(result, "leaf1>h2")
    assert (held.longest_pause_us, result.summary.watchdog_trips) == (approx(100), 1)
    assert {drop.cause for drop in held.drop_causes} == {"watchdog"}
    moving = zip(result.series.time_us, result.series.ports["leaf1>h2"]["utilization"], strict=True)
    last_renewal_us = 21 + 2 * 167.8
    assert next(time for time, busy in moving if busy and time > 30) == approx(last_renewal_us + 300, abs=5)


def test_a_link_is_lossy_only_while_its_fault_lasts(engine):
    fault = {"kind": "loss", "link": ["leaf1", "h2"], "loss": 1, "start": "50us", "until": "100us"}
    result = run(incast(1, duration="200us", faults=fault, **UNCONTROLLED), engine)
    assert port(result, "leaf1>h2").drops == approx(50 / 0.0885, abs=15)
    assert says(result, "a fault in the scenario made it lossy")


RING = {"fabric": {"links": [["s1", "s2"], ["s2", "s3"], ["s3", "s1"], ["h1", "s1"], ["h2", "s2"], ["s3", "s4"]]}}


def ring_with_route(route):
    return RING | {"traffic": {"from": "h1", "to": "h2", "size": "20KB", "route": route}}


def test_data_takes_a_given_route(engine):
    result = run(ring_with_route(["s1", "s3", "s2"]), engine)
    assert result.flows[0].path == ["h1", "s1", "s3", "s2", "h2"]
    assert (port(result, "s3>s2").sent_bytes > 20_000, port(result, "s1>s2").sent_bytes) == (True, 0)


@pytest.mark.parametrize(
    ("route", "words"),
    [
        (["s1", "s3", "s1", "s2"], "this route loops: it comes back to s1"),
        (["s1", "s4", "s2"], "no link joins s1 and s4"),
        (["s3", "s2"], "starts at s1 and ends at s2"),
        (["s1", "s9", "s2"], "no switch s9"),
    ],
)
def test_a_route_that_is_none_is_refused(route, words):
    assert words in refusal(ring_with_route(route))


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"kind": "loss", "link": ["h1", "h2"], "loss": "1%"}, "no link joins h1 and h2"),
        ({"kind": "pause_storm", "host": "h9"}, "no host h9"),
        ({"kind": "slow_receiver", "host": "h1"}, "rate: this key is required"),
        ({"kind": "pause_storm", "host": "h1", "loss": 1}, "belongs to the fault loss"),
        ({"kind": "pause_storm", "host": "h1", "start": "2ms"}, "the run ends before this fault starts"),
        ({"kind": "pause_storm", "host": "h1", "start": "9us", "until": "8us"}, "after `start`"),
        ([{"kind": "pause_storm", "host": "h1"}] * 2, "is still active there"),
    ],
)
def test_a_fault_that_cannot_happen_is_refused(faults, words):
    assert words in refusal(incast(duration="1ms", faults=faults))


def test_the_cycle_that_a_check_finds_in_the_routes_is_the_one_that_deadlocks():
    checks = printed("check", "pfc-deadlock", "--formulas-only", status=1)["checks"]
    (finding,) = [check for check in checks if check["name"] == "deadlock"]
    assert finding["verdict"] == "fail"
    assert (
        finding["figures"]["cycle"] == run("pfc-deadlock", variants="deadlock").deadlock == ["s1>s2", "s2>s3", "s3>s1"]
    )


def test_pauses_are_followed_back_to_the_congested_port_with_culprits_and_victims():
    (tree,) = run("victim-flow", variants="pfc-only", set={"duration": "2ms", "warmup": "1.5ms"}).pause_trees
    assert (tree.root, tree.cause, len(tree.culprits), list(tree.victims)) == ("leaf2>h8", "congestion", 6, ["victim"])
    waits = {branch.port: branch.waits_for for branch in tree.branches}
    assert [waits[name] for name in ("h3>leaf1", "leaf1>spine1", "spine1>leaf2")] == [
        "leaf1>spine1",
        "spine1>leaf2",
        "leaf2>h8",
    ]


def test_two_congested_ports_have_a_tree_each():
    traffic = [{"pattern": "incast", "from": "h1..h2", "to": "h5"}, {"pattern": "incast", "from": "h3..h4", "to": "h6"}]
    scenario = {"duration": "200us", "fabric": {"hosts_per_leaf": 6}, "switch": {"pfc": {"xoff": "20KB"}}}
    trees = run(scenario | {"traffic": traffic} | UNCONTROLLED).pause_trees
    assert {tree.root: tree.culprits for tree in trees} == {
        "leaf1>h5": ["h1-h5", "h2-h5"],
        "leaf1>h6": ["h3-h6", "h4-h6"],
    }


def test_a_deadlock_that_only_acks_close_is_found_by_the_run_and_by_the_routes():
    links = [[f"s{n}", f"s{n % 5 + 1}"] for n in range(1, 6)] + [[f"h{n}", f"s{n}"] for n in range(1, 6)]
    traffic = [{"from": f"h{a}", "to": f"h{b}"} for a, b in ((1, 3), (2, 4), (3, 5), (4, 1), (6, 7))]
    scenario = {"duration": "5ms", "fabric": {"links": [*links, ["h6", "s2"], ["h7", "s5"]]}, "traffic": traffic}
    scenario |= {"switch": {"ecn": "off", "pfc": {"xoff": "20KB"}}, "nic": {"cc": "none", "ack_every": 1, "mtu": 256}}
    assert run(scenario).deadlock == ["s1>s2", "s2>s3", "s3>s4", "s4>s5", "s5>s1"]
    checks = printed("check", saved(scenario), "--formulas-only", status=1)["checks"]
    assert {check["name"]: check["verdict"] for check in checks}["deadlock"] == "fail"


def test_a_storm_that_holds_only_acks_is_traced_to_its_host():
    result = run("pause-storm", variants="storm", set={"faults.0.host": "h1", "nic.ack_every": 1})
    assert says(result, "the host h1, which is at fault")


def test_a_queue_that_pauses_kept_from_being_marked_is_named():
    assert says(run("pause-storm", variants="storm", set={"warmup": "0us"}), "pauses kept them from leaving")


def test_a_strict_flow_is_a_culprit_of_the_pauses_below_it():
    traffic = [{"from": "h1", "to": "h3", "name": "low"}, {"from": "h2", "to": "h3", "name": "high", "dscp": 48}]
    result = run(incast(duration="500us", switch={"pfc": {"xoff": "50KB"}}) | {"traffic": traffic})
    assert "high" in result.pause_trees[0].culprits


def test_what_a_fault_or_a_switchs_cnps_could_not_reach_is_refused():
    slow = {"kind": "slow_receiver", "host": "h3", "rate": "10Gbps"}
    assert "in a class without PFC" in refusal(incast(size=1, nic={"dscp": 0}, faults=slow))
    assert "needs marks" in refusal(incast(size=1, nic={"cc": "dctcp"}, switch={"ecn": {"notify": "switch"}}))
