"""Whole TCP transfers against closed forms: the model on `sim`, and the kernel's own TCP on `netns`."""

import pytest
from pytest import approx

from tests.support.common import plan_of, port, run, says
from tests.support.tcp import MSS, WIRE_BYTES, tcp_incast


def lossy(scenario, loss, **keys):
    return scenario | {"faults": [{"kind": "loss", "link": ["leaf1", "h2"], "loss": loss, **keys}]}


def window_of(result):
    return result.series.flows["h1-h2"]["window_bytes"]


def test_a_lone_flow_fills_its_link_less_90_bytes_a_segment(engine):
    result = run(tcp_incast(duration="200us", warmup="100us"), engine)
    assert result.flows[0].cc == "cubic"
    assert result.flows[0].goodput_gbps == approx(100 * MSS / WIRE_BYTES, rel=0.01)
    assert [row.priority for row in port(result, "leaf1>h2").priorities] == [0]


def test_a_flow_within_the_initial_window_takes_the_ideal_time():
    (flow,) = run(tcp_incast(size=10 * MSS)).flows
    # Ten segments, the last once more, and an ACK twice; four cables and the switch twice.
    assert flow.fct_us == approx((11 * WIRE_BYTES + 2 * 90) * 8 / 100e3 + 4.4)
    assert flow.slowdown == approx(1)


@pytest.mark.parametrize(("segments", "rounds"), [(10, 1), (11, 2), (30, 2), (31, 3), (70, 3), (71, 4), (150, 4)])
def test_slow_start_doubles_ten_segments_each_round_trip(segments, rounds):
    scenario = tcp_incast(size=segments * MSS) | {"fabric": {"hosts_per_leaf": 2, "delay": "100us"}}
    assert run(scenario).flows[0].fct_us // 400 == rounds


def test_a_rate_paces_the_sender():
    result = run(tcp_incast(entry={"rate": "10Gbps"}, duration="1ms", warmup="100us"))
    assert port(result, "h1>leaf1").utilization == approx(0.1, rel=0.01)


def test_a_lost_tail_waits_for_the_timeout_which_then_doubles():
    (flow,) = run(lossy(tcp_incast(size=MSS), 1, until="2ms")).flows
    assert (flow.timeouts, flow.retransmits) == (2, 2)
    assert flow.fct_us == approx(1000 + 2000 + flow.ideal_fct_us)


def test_a_sender_gives_up_after_its_retries(engine):
    result = run(lossy(tcp_incast(size=MSS, nic={"timeout": "50us", "retries": 1}), 1), engine)
    assert (result.flows[0].failed, result.flows[0].timeouts) == (True, 2)
    assert says(result, "h1-h2 gave up")


def test_only_what_was_lost_is_resent():
    # The switch sends segment k on at 1.289 + 0.089 k us, so this takes the third and the fourth.
    result = run(lossy(tcp_incast(size=10 * MSS), 1, start="1450ns", until="1600ns"))
    (flow,) = result.flows
    assert (result.summary.drops, flow.retransmits, flow.timeouts, flow.rate_cuts) == (2, 2, 0, 1)
    assert flow.fct_us < 2.1 * flow.ideal_fct_us
    assert says(result, "TCP resent 2 segments")
    assert not says(result, "go-back-N")


@pytest.mark.parametrize("cc", ["reno", "cubic"])
def test_under_random_loss_both_follow_the_square_root_law(cc):
    """Mathis et al.: the window averages sqrt(1.5 / p). CUBIC is in its Reno-friendly region at this round trip."""
    scenario = lossy(tcp_incast(entry={"cc": cc}, duration="4s", warmup="100ms"), 0.001)
    result = run(scenario | {"fabric": {"hosts_per_leaf": 2, "delay": "250us"}, "nic": {"timeout": "10ms"}})
    assert result.flows[0].goodput_gbps == approx((1.5 / 0.001) ** 0.5 * MSS * 8 / 1e6, rel=0.15)


@pytest.mark.parametrize(("cc", "kept", "per_round_trip"), [("reno", 0.5, 1), ("cubic", 0.7, 0.9 / 1.7)])
def test_the_sawtooth_under_marks(cc, kept, per_round_trip):
    # The window peaks at what the path holds and Kmin, and a mark costs no packet.
    fabric = {"hosts_per_leaf": 2, "delay": "100us", "per_link": {"between": ["h2", "leaf1"], "rate": "1Gbps"}}
    switch = {"ecn": {"kmin": "3KB", "kmax": "3KB", "priorities": [0]}}
    result = run(tcp_incast(entry={"cc": cc}, duration="200ms", warmup="50ms", switch=switch) | {"fabric": fabric})
    segments = [size / MSS for size in window_of(result)[125:]]
    assert max(segments) == approx(47 + 3, abs=3)
    assert min(segments) == approx(kept * max(segments), abs=1.5)
    period_us = (1 - kept) * max(segments) / per_round_trip * 410
    assert result.flows[0].rate_cuts == approx(200_000 / period_us, rel=0.25)
    assert result.summary.retransmits == 0


def test_pauses_stop_a_sender_in_a_lossless_priority(engine):
    switch = {"ecn": "off", "pfc": {"xoff": "10KB"}}
    result = run(tcp_incast(2, "300KB", {"dscp": 26, "cc": "reno"}, switch=switch), engine)
    assert (result.summary.drops, result.summary.retransmits, result.summary.unfinished) == (0, 0, 0)
    assert port(result, "h1>leaf1").pause_fraction > 0.2


def test_connections_follow_their_paths_and_recover_from_drops(engine):
    scenario = tcp_incast(3, "200KB", {"qps": 2, "cc": "reno"}, switch={"buffer": "100KB", "pfc": "off"})
    scenario |= {"fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": [3, 1]}, "nic": {"timeout": "100us"}}
    result = run(scenario, engine)
    assert [flow.delivered_bytes for flow in result.flows] == [200_000] * 3
    assert result.summary.retransmits >= result.summary.drops > 0
    plan = plan_of(scenario)
    planned = {index for each in plan.connections for index in each.path + each.return_path}
    assert {index for index, each in enumerate(result.ports) if each.sent_bytes} == planned
