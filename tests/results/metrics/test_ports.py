"""Microbursts, priorities, groups of parallel links, and captured drops."""

from collections import Counter

from pytest import approx

from tests.support.common import incast, port, printed, run, saved, tshark

UNCONTROLLED = {"nic": {"cc": "none"}}


def test_a_burst_is_one_event_with_its_start_its_length_and_its_flows(engine):
    """Two senders fill the queue at one link's rate, and it drains at that rate once they have sent 1,000 frames."""
    scenario = incast(size=1_024_000, switch={"queue_trigger": "500KB"}, fabric={"hosts_per_leaf": 5}, **UNCONTROLLED)
    scenario["traffic"].append({"from": "h4", "to": "h5", "size": "1MB"})
    result = run(scenario, engine)
    (event,) = result.events
    frame_us, frames_at_trigger = 0.08848, 500_000 / 1086
    assert (event.port, sorted(event.flows), event.ended) == ("leaf1>h3", ["h1-h3", "h2-h3"], True)
    assert event.start_us == approx(frames_at_trigger * frame_us + 1, abs=1.5)
    assert event.duration_us == approx(2 * (1000 - frames_at_trigger) * frame_us, abs=1.5)
    assert event.peak_bytes == approx(1000 * 1086, rel=0.01)
    # A queue that rises and falls in a straight line spends as long at every depth.
    fractions = dict(port(result, "leaf1>h3").queue_histogram)
    assert fractions[2**20] == approx(2 * fractions[2**19], rel=0.03) == approx(4 * fractions[2**18], rel=0.03)
    assert sum(fractions.values()) == approx(1)


def test_priorities_add_up_to_their_port_and_links_to_their_group():
    fabric = {"leaves": 2, "spines": 1, "hosts_per_leaf": 4, "parallel_links": 2}
    traffic = [{"from": f"h{n}", "to": f"h{n + 4}", "qps": 4, "dscp": 26 * (n % 2)} for n in range(1, 5)]
    result = run(
        {"duration": "300us", "fabric": fabric, "switch": {"buffer": "1MB"}, "traffic": traffic, **UNCONTROLLED}
    )
    for each in result.ports:
        assert sum(row.sent_bytes for row in each.priorities) == each.sent_bytes
        assert sum(row.queue_mean_bytes for row in each.priorities) == approx(each.queue_mean_bytes)
        assert sum(sum(row.drops.values()) for row in each.priorities) == each.drops
    links = [port(result, f"leaf1>spine1:{number}") for number in (1, 2)]
    assert all(row.queue_max_bytes for link in links for row in link.priorities)
    (group,) = [each for each in result.link_groups if each.name == "leaf1>spine1"]
    assert (group.links, group.rate_gbps, group.sent_bytes) == (2, 200, sum(link.sent_bytes for link in links))
    assert sum(drop.packets for drop in group.drop_causes) == sum(link.drops for link in links) > 0
    assert sum(fraction for _, fraction in group.queue_histogram) == approx(1)


def test_dropped_packets_are_mirrored_with_their_port_and_cause(engine):
    fabric = {"hosts_per_leaf": 3, "per_link": {"between": ["h1", "leaf1"], "loss": "2%"}}
    scenario = incast(duration="60us", fabric=fabric, switch={"buffer": "100KB", "pfc": "off"}, **UNCONTROLLED)
    (result,) = printed("run", saved(scenario), "--engine", engine, "--pcap-drops", "--out", "out")["runs"]
    frames = tshark("out/captures/default.pcapng", "frame.interface_name", "frame.comment", "udp.dstport")
    counted = {
        (f"{p['node']}>{p['peer']}", d["cause"], "4791"): d["packets"]
        for p in result["ports"]
        for d in p["drop_causes"]
    }
    assert Counter(tuple(frame.values()) for frame in frames) == counted
    assert {cause for _, cause, _ in counted} == {"link_loss", "queue_limit"}
