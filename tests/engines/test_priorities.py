"""Maps, several priorities, schedulers, and the finer points of the buffer."""

import pytest
from pytest import approx

import emu
from tests.support.common import incast, plan_of, port, refusal, run, says

UNCONTROLLED = {"nic": {"cc": "none", "timeout": "100ms"}}


def two_classes(switch, **keys):
    traffic = [{"from": "h1", "to": "h3", "dscp": 3}, {"from": "h2", "to": "h3", "dscp": 4}]
    pfc = {"priorities": [3, 4], "xoff": "40KB"}
    switch = {"dscp_map": {"3": 3, "4": 4}, "pfc": pfc} | switch
    times = {"duration": "500us", "warmup": "100us"}
    return {"fabric": {"hosts_per_leaf": 3}, "switch": switch, "traffic": traffic, **times, **UNCONTROLLED, **keys}


def test_two_lossless_priorities_share_by_weight_and_are_paused_apart(engine):
    result = run(two_classes({"scheduler": {"weights": {"3": 70, "4": 30}}}), engine)
    assert [flow.share for flow in result.flows] == approx([0.7, 0.3], abs=0.02)
    assert result.summary.drops == 0
    held = {egress.node: [(row.priority, row.pause_fraction) for row in egress.priorities] for egress in result.ports}
    assert held["h1"] == [(3, approx(0.3, abs=0.03))]
    assert held["h2"] == [(4, approx(0.7, abs=0.03))]
    assert [row.rate_gbps for row in port(result, "leaf1>h3").priorities] == approx([70, 30], abs=2)
    assert says(result, "the scheduler's weights give 70% to priority 3 and 30% to priority 4")


def test_the_higher_of_two_strict_priorities_takes_all():
    assert [flow.share for flow in run(two_classes({"scheduler": {"strict": [3, 4]}})).flows] == [0, 1]


def test_a_pause_holds_only_its_own_priority_on_a_shared_link(engine):
    traffic = [{"from": "h1", "to": "h2", "dscp": 3}, {"from": "h1", "to": "h3", "dscp": 4}]
    fabric = {"links": [["h1", "s1"], ["s1", "s2"], ["s2", "h2", {"rate": "10G"}], ["s2", "h3"]]}
    result = run(two_classes({}, fabric=fabric, traffic=traffic), engine)
    assert [flow.goodput_gbps for flow in result.flows] == approx([9.26, 83.3], abs=2.5)


def test_each_priority_is_marked_by_its_own_thresholds():
    ecn = {"kmin": "1MB", "kmax": "1MB", "per_priority": {"4": {"kmin": "1KB", "kmax": "1KB"}}}
    assert [flow.ce_received > 0 for flow in run(two_classes({"ecn": ecn})).flows] == [False, True]


def test_a_narrower_range_of_the_map_holds_and_the_rest_keeps_its_top_bits():
    by_dscp = plan_of(incast(size=1, switch={"dscp_map": {"26": 5, "24..31": 1}})).ports[0].priority_map
    assert (by_dscp[25], by_dscp[26], by_dscp[32]) == (1, 5, 4)


def test_a_switch_that_trusts_the_tag_ignores_the_dscp():
    switch = {"trust": "vlan", "vlan_priority_map": {"5": 3}, "buffer": "1MB"}
    tagged = run(incast(size="2MB", switch=switch, nic={"cc": "none", "vlan_priority": 5, "dscp": 0}))
    assert (tagged.summary.drops, tagged.summary.pause_frames > 0) == (0, True)
    assert run(incast(size="2MB", switch=switch, nic={"cc": "none"})).summary.drops > 0
    lone = run(incast(1, duration="1ms", nic={"vlan_priority": 3}))
    assert lone.summary.goodput_gbps == approx(100 * 1024 / (1024 + 82 + 4), rel=0.003)
    with pytest.raises(emu.CannotRunError, match="cannot do VLAN priorities"):
        emu.run(incast(size=1, switch=switch), engine="netns")


def incast_into_pause_storm(pfc, senders=2):
    faults = {"kind": "pause_storm", "host": f"h{senders + 1}"}
    return incast(senders, duration="60us", switch={"pfc": {"xoff": "20KB"} | pfc}, faults=faults, **UNCONTROLLED)


@pytest.mark.parametrize(("response", "more_bytes"), [("0ns", 0), ("worst", 394 * 64)])
def test_a_slow_peer_puts_its_response_time_into_the_headroom(engine, response, more_bytes):
    peak_bytes = port(run(incast_into_pause_storm({"response_time": response}), engine), "leaf1>h1").ingress_peak_bytes
    assert peak_bytes == approx(20_000 + 27_500 + more_bytes, abs=3000)


def test_shared_headroom_runs_out_when_enough_ports_pause(engine):
    assert run(incast_into_pause_storm({"headroom_pool": "70KB"})).summary.drops == 0
    result = run(incast_into_pause_storm({"headroom_pool": "70KB"}, senders=3), engine)
    assert {drop.cause for egress in result.ports for drop in egress.drop_causes} == {"headroom_pool_full"}
    assert says(result, "the PFC headroom pool that its ports share, 70 KB, ran out")


def test_idle_ports_and_each_lossless_priority_set_headroom_aside():
    switch = {"buffer": "10MB", "ports": 32, "pfc": {"headroom": "100KB", "priorities": [3, 4]}}
    assert plan_of(incast(size=1, switch=switch)).switches[0].pool_bytes == (3_600_000,)
    assert plan_of(incast(size=1, switch=switch), set={"switch.pool_share": "50%"}).switches[0].pool_bytes == (
        1_800_000,
    )
    assert plan_of(incast(size=1, switch=switch), set={"switch.pool": "1MB"}).switches[0].buffer_bytes == 7_400_000


@pytest.mark.parametrize(("variant", "limit_bytes"), [("shared", 4e6), ("sliced", 1e6), ("static", 250e3)])
def test_the_largest_burst_that_is_absorbed_is_the_closed_forms(variant, limit_bytes):
    """Of four senders' frames, three in four must wait."""
    each_bytes = limit_bytes * 4 / 3 * 1024 / 1086 / 4
    for factor, drops in ((0.98, False), (1.02, True)):
        result = run("microburst", variants=variant, set={"traffic.0.size": round(each_bytes * factor), "expect": []})
        assert bool(result.summary.drops) == drops


@pytest.mark.parametrize("rates", [("100G", "100G"), ("100G", "25G"), ("25G", "100G")])
def test_cut_through_saves_a_frames_time_unless_the_way_out_is_faster(rates):
    fabric = {"links": [["h1", "s1", {"rate": rates[0]}], ["s1", "h2", {"rate": rates[1]}]], "delay": "50ns"}
    scenario = {"fabric": fabric, "switch": {"forwarding": "cut-through"}}
    probe = run(scenario | {"traffic": {"pattern": "probe", "from": "h1", "to": "h2", "frames": 9600}}).flows[0]
    assert probe.latency_us == approx(0.3 + 9620 * 8 / 25e3 * (rates == ("25G", "100G")))
    assert run(scenario | {"traffic": {"from": "h1", "to": "h2", "size": "9KB"}}).flows[0].slowdown == approx(
        1, abs=0.01
    )


def test_queue_pairs_to_one_destination_may_share_a_rate():
    """A CNP then halves what all 16 send, and not a rate that one of them never reaches."""
    traffic = {"pattern": "incast", "from": "h1..h2", "to": "h3", "qps": 16}
    peaks = {
        sharing: port(
            run(incast(duration="500us", traffic=traffic, nic={"rate_limiter": sharing})), "leaf1>h3"
        ).queue_max_bytes
        for sharing in ("qp", "destination")
    }
    alone = port(run(incast(duration="500us")), "leaf1>h3").queue_max_bytes
    assert peaks["destination"] == approx(alone, rel=0.3)
    assert peaks["qp"] > 1.5 * alone


def test_pfc_can_be_turned_off_on_some_ports_alone():
    overrides = {"where": "leaf>spine", "switch.pfc": "off"}
    scenario = {
        "fabric": {"hosts_per_leaf": [1, 1]},
        "overrides": overrides,
        "traffic": {"from": "h1", "to": "h2", "size": 1},
    }
    unguarded = [egress.name for egress in plan_of(scenario).ports if egress.switch and not egress.pfc]
    assert unguarded == ["leaf1>spine1", "leaf2>spine1"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"switch.dscp_map": {"64": 3}}, "use 0 to 63"),
        ({"switch.pfc.priorities": [8]}, "use 0 to 7"),
        ({"switch.scheduler": {"strict": 3, "weights": {"3": 1}}}, "takes no weight"),
        ({"switch": {"buffer": "1MB", "pool": "1MB"}}, "remove one"),
        ({"switch.ports": 1000}, "1,000 ports, 997 idle"),
        ({"switch.vlan_priority_map": {"1": 3}}, "unless `trust` is vlan"),
        ({"nic": {"rate_limiter": "destination", "cc": "swift"}}, "cannot share a rate limiter"),
        ({"nic.recovery": "selective-repeat", "traffic.0.verb": "read"}, "selective-repeat needs ACKs"),
        ({"overrides": {"where": "leaf>spine", "switch.pfc": "off"}}, "no switch port leads from leaf to spine"),
        ({"overrides": {"where": "leaf>h1", "switch.buffer": "1MB"}}, "a port or a port speed can set only"),
    ],
)
def test_bad_settings_are_refused(changes, words):
    assert words in refusal(incast(size=1), set=changes)
