"""Spraying, adaptive routing, placing out of order, and links that fail."""

from collections import Counter
from statistics import fmean

import pytest
from pytest import approx

import emu
from tests.support.common import command, plan_of, port, printed, refusal, run, saved, says, tshark

LINK_GBPS = 100 * 4096 / (4096 + 82)
LINK_DOWN = {"kind": "link_down", "link": ["leaf1", "spine1"], "start": "50us", "detect": "30us"}


def leaf_to_leaf(routing, flows=4, spines=4, size=None, recovery="out-of-order", fabric=None, **keys):
    """Flows from one leaf to the other."""
    shape = {"leaves": 2, "spines": spines, "hosts_per_leaf": flows, "routing": routing, **(fabric or {})}
    traffic = [{"from": f"h{n + 1}", "to": f"h{flows + n + 1}", "size": size} for n in range(flows)]
    times = {} if size else {"duration": "400us", "warmup": "100us"}
    return {"fabric": shape, "nic": {"mtu": 4096, "recovery": recovery}, "traffic": traffic, **times, **keys}


def uplink_bytes(result):
    return [egress.sent_bytes for egress in result.ports if egress.node == "leaf1" and "spine" in egress.peer]


def seeded_to_use_spine1(scenario):
    """With a seed under which ECMP sends the first flow's data that way."""
    return next(
        seeded
        for seeded in (scenario | {"seed": seed} for seed in range(50))
        if (plan := plan_of(seeded)).ports[plan.connections[0].path[1]].peer == "spine1"
    )


def test_adaptive_routing_fills_every_uplink(engine):
    result = run(leaf_to_leaf("adaptive"), engine)
    assert [flow.goodput_gbps for flow in result.flows] == approx([LINK_GBPS] * 4, rel=0.03)
    assert result.summary.retransmits == 0


def test_spraying_spreads_one_flow_evenly(engine):
    result = run(leaf_to_leaf("spray", flows=1), engine)
    assert uplink_bytes(result) == approx([port(result, "h1>leaf1").sent_bytes / 4] * 4, rel=0.15)
    assert result.summary.goodput_gbps == approx(LINK_GBPS, rel=0.02)


def test_only_adaptive_routing_spares_a_slow_uplink(engine):
    slow = {"per_link": {"between": ["leaf1", "spine1"], "rate": "10Gbps"}}
    adaptive = run(leaf_to_leaf("adaptive", 1, 2, fabric=slow), engine)
    assert adaptive.summary.goodput_gbps == approx(LINK_GBPS, rel=0.03)
    assert run(leaf_to_leaf("spray", 1, 2, fabric=slow)).summary.goodput_gbps < 0.25 * LINK_GBPS


def test_over_seeds_adaptive_routing_is_1_4_times_ecmp():
    runs = emu.run("adaptive-routing", variants=["ecmp", "adaptive"], seeds=4, set={"duration": "2ms"}).runs
    ecmp, adaptive = (fmean(result.summary.goodput_gbps for result in runs[start::2]) for start in (0, 1))
    assert adaptive >= 1.4 * ecmp
    assert runs[1].published[0].ours == approx(runs[1].summary.goodput_gbps / runs[0].summary.goodput_gbps)


def test_spraying_collapses_under_go_back_n_and_the_explanation_says_why():
    placed, in_order = (
        run(leaf_to_leaf("spray", 8, 8, recovery=recovery)) for recovery in ("out-of-order", "go-back-n")
    )
    assert placed.summary.goodput_gbps > 0.85 * 8 * LINK_GBPS
    assert placed.summary.out_of_order > 0 == placed.summary.retransmits
    assert in_order.summary.goodput_gbps < 0.25 * placed.summary.goodput_gbps
    assert in_order.summary.drops == 0
    assert says(in_order, "Under go-back-N a receiver discards") and says(in_order, "goodput collapsed")


@pytest.mark.parametrize(("rate", "uplinks_used"), [("100Gbps", 1), ("5Gbps", 4)])
def test_a_flowlet_keeps_its_port_until_the_flow_pauses_for_the_gap(engine, rate, uplinks_used):
    scenario = leaf_to_leaf("adaptive", 1, size="200KB", fabric={"flowlet_gap": "4us"})
    scenario["traffic"][0]["rate"] = rate
    assert sum(map(bool, uplink_bytes(run(scenario, engine)))) == uplinks_used


def test_a_route_of_its_own_is_not_sprayed():
    scenario = leaf_to_leaf("spray", 1, size="200KB")
    scenario["traffic"][0]["route"] = ["leaf1", "spine3", "leaf2"]
    assert list(map(bool, uplink_bytes(run(scenario)))) == [False, False, True, False]


def test_a_gap_is_named_after_the_wait_and_only_the_lost_packet_is_resent():
    # The first switch sends packet k on at 1.53 + 0.334 k us, so this takes the third.
    fault = {"kind": "loss", "link": ["leaf1", "spine1"], "loss": 1, "start": "2100ns", "until": "2300ns"}
    scenario = leaf_to_leaf("ecmp", 1, 1, size=10 * 4096, faults=fault)
    (flow,) = run(scenario, set={"nic.reorder_wait": "20us"}).flows
    assert (flow.out_of_order, flow.retransmits, flow.timeouts) == (7, 1, 0)
    assert flow.stalled_us == approx(20 + 2 * 4.6 + 5 * 0.334, abs=3)


def test_sprayed_frames_have_the_ttl_and_addresses_of_their_hop(engine):
    command("run", saved(leaf_to_leaf("spray", 1, 2, size="100KB")), "--engine", engine, "--pcap", "--out", "out")
    frames = tshark("out/captures/default.pcapng", "frame.interface_name", "ip.src", "ip.ttl", "ip.checksum.status")
    data = Counter(
        (frame["frame.interface_name"], frame["ip.ttl"]) for frame in frames if frame["ip.src"] == "198.18.0.1"
    )
    spines = {("leaf1>spine1", "63"), ("leaf1>spine2", "63"), ("spine1>leaf2", "62"), ("spine2>leaf2", "62")}
    assert set(data) == {("h1>leaf1", "64"), *spines, ("leaf2>h2", "61")}
    assert {frame["ip.checksum.status"] for frame in frames} == {"1"}


def test_a_dead_link_loses_what_is_sent_until_routing_notices(engine):
    result = run(seeded_to_use_spine1(leaf_to_leaf("ecmp", 1, 2, "2MB", "go-back-n", faults=LINK_DOWN)), engine)
    (flow,) = result.flows
    assert [drop.cause for drop in port(result, "leaf1>spine1").drop_causes] == ["link_down"]
    on_the_way_us = 1.53 * (engine == "sim")  # there, what has left its host keeps its path
    assert port(result, "leaf1>spine1").drops == approx((30 + on_the_way_us) * 12_500 / (4096 + 82), abs=3)
    # The first packet on the new path shows the gap, and its NAK and the repeat take a round trip more.
    assert result.summary.recovery_us == result.summary.stalled_us == flow.stalled_us == approx(30 + 10.6, abs=3)
    assert flow.resent_bytes == approx(40.6 * LINK_GBPS * 125, rel=0.05)
    assert flow.timeouts == 0
    assert says(result, "went down at 50 us")


def test_traffic_returns_to_a_link_that_is_repaired(engine):
    result = run(
        leaf_to_leaf("adaptive", 2, 2, faults=LINK_DOWN | {"until": "120us"}, warmup="250us", nic={"cc": "none"}),
        engine,
    )
    assert port(result, "leaf1>spine1").drops > 0
    assert port(result, "leaf1>spine1").utilization > 0.9


def test_only_the_flows_on_a_dead_link_move():
    plan = plan_of(leaf_to_leaf("ecmp", 16, faults=LINK_DOWN))
    for connection in plan.connections:
        was_on_it = plan.ports[connection.path[1]].peer == "spine1"
        assert (plan.path_of(connection.src_qp, 1) != connection.path) == was_on_it


def test_one_of_several_parallel_links_can_fail():
    result = run(leaf_to_leaf("spray", 1, 1, "2MB", fabric={"parallel_links": 2}, faults=LINK_DOWN | {"member": 2}))
    assert [port(result, f"leaf1>spine1:{member}").drops > 0 for member in (1, 2)] == [False, True]
    assert result.passed


@pytest.mark.parametrize("routing", ["ecmp", "adaptive"])
def test_senders_wait_out_a_cut_that_is_repaired(routing):
    result = run(leaf_to_leaf(routing, 2, 1, "1MB", faults=LINK_DOWN | {"until": "1500us"}))
    assert result.passed
    assert result.summary.recovery_us > 1450
    assert says(result, "Senders had to wait for")


def test_a_detour_may_be_longer_on_sim_and_is_refused_on_netns():
    links = [["h1", "s1"], ["s1", "s2"], ["s2", "h2"], ["s1", "s3"], ["s3", "s2"]]
    scenario = leaf_to_leaf("ecmp", 1, size="2MB", faults=LINK_DOWN | {"link": ["s1", "s2"]}) | {
        "fabric": {"links": links}
    }
    result = run(scenario)
    assert result.passed and port(result, "s3>s2").sent_bytes > 1e6
    with pytest.raises(emu.CannotRunError, match="paths that differ in length or delay"):
        emu.run(scenario, engine="netns")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (leaf_to_leaf("ecmp", spines=1, faults=LINK_DOWN), "cuts the fabric in two, and nothing leads from h1 to h5"),
        (leaf_to_leaf("spray", faults=LINK_DOWN | {"link": ["leaf1", "spine"]}), "cuts the fabric in two"),
        (leaf_to_leaf("adaptive", faults=LINK_DOWN | {"link": ["h6", "leaf2"]}), "nothing leads from h2 to h6"),
        (leaf_to_leaf("ecmp", faults=LINK_DOWN | {"member": 2}), "only 1 link between them"),
        (leaf_to_leaf("ecmp", fabric={"flowlet_gap": "1us"}), "set `routing: adaptive`"),
        (leaf_to_leaf("spray", switch={"ecn": {"notify": "switch"}}), "use `notify: receiver`"),
    ],
)
def test_what_cannot_be_routed_is_refused_at_once(scenario, words):
    assert words in refusal(scenario)


def test_a_few_drops_do_not_hide_the_reordering():
    faults = {"kind": "loss", "link": ["leaf1", "spine1"], "loss": 0.002}
    result = run(leaf_to_leaf("spray", 8, 8, recovery="go-back-n", faults=faults))
    assert result.summary.drops > 0
    assert says(result, "Drops caused only") and says(result, "Set nic.recovery to out-of-order")


def test_a_stall_that_lasts_to_the_end_has_no_recovery():
    result = run(seeded_to_use_spine1(leaf_to_leaf("ecmp", 1, 2, faults=LINK_DOWN | {"detect": "1ms"})))
    assert (result.summary.recovery_us, result.summary.stalled_us) == (None, approx(400 - 50 - 3.9, abs=3))


def test_check_blames_no_threshold_for_a_dead_link():
    scenario = seeded_to_use_spine1(leaf_to_leaf("ecmp", 1, 2, "2MB", faults=LINK_DOWN, switch={"buffer": "16MB"}))
    finding = next(
        check for check in printed("check", saved(scenario), "--seeds", 1)["checks"] if check["name"] == "own-traffic"
    )
    assert finding["verdict"] == "pass" and "or on faulty links" in finding["finding"]
