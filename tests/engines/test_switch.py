"""Both switches against closed forms."""

from pathlib import Path

import pytest
from pytest import approx

from emu.wire.capture import CaptureOptions
from tests.engines.pause_injection import run_with_pauses
from tests.support.common import US, incast, plan_of, port, run, says, tshark

UNCONTROLLED = {"nic": {"cc": "none"}}


@pytest.mark.parametrize(
    ("flow", "there_ns"),
    [
        # 976 full packets and one of 576 bytes, with RETH on the first, which the second link then waits behind.
        ({"size": "1MB"}, (1_000_000 + 977 * 82 + 16 + 1122) * 0.08),
        ({"size": 1000, "verb": "send"}, 2 * 1082 * 0.08),
        ({"size": 1, "verb": "send"}, 2 * 86 * 0.08),
        ({"size": 10_240, "verb": "send", "rate": "10Gbps"}, 9 * 1106 * 0.8 + 2 * 1106 * 0.08),
    ],
)
def test_a_lone_flow_takes_its_closed_form_to_the_nanosecond(flow, there_ns):
    (result,) = run({"fabric": {"hosts_per_leaf": 2}, "traffic": {"from": "h1", "to": "h2", **flow}}).flows
    assert result.fct_us * 1000 == approx(there_ns + 2 * 86 * 0.08 + 4 * 1000 + 2 * 200, abs=0.001)
    assert result.slowdown == 1


@pytest.mark.parametrize("verb", ["write", "send", "read"])
def test_a_lone_flow_has_a_slowdown_of_1_over_links_of_different_rates(engine, verb):
    fabric = {"leaves": 2, "hosts_per_leaf": 1, "uplink_rate": "40Gbps", "overlay": "vxlan"}
    flow = {"from": "h1", "to": "h2", "size": 300_901, "verb": verb, "message_size": "100KB", "first_psn": 0xFFFFF0}
    result = run({"fabric": fabric, "traffic": flow, **UNCONTROLLED}, engine)
    assert result.flows[0].slowdown == approx(1, abs=1e-9 if engine == "sim" else 0.01)


@pytest.mark.parametrize(("senders", "alpha"), [(2, 1 / 8), (3, 1)])
def test_dynamic_thresholds_settle_at_alpha_b_over_1_plus_n_alpha(engine, senders, alpha):
    switch = {"buffer": "4MB", "ecn": "off", "pfc": {"alpha": alpha, "headroom": "50KB"}}
    result = run(incast(senders, duration="700us", warmup="300us", switch=switch, **UNCONTROLLED), engine)
    pool_bytes = 4e6 - (senders + 1) * 50e3
    # Ports swing about their threshold by what a round trip holds.
    assert result.summary.queue_mean_bytes / senders == approx(alpha * pool_bytes / (1 + senders * alpha), abs=15_000)
    assert port(result, "h1>leaf1").pause_fraction == approx(1 - 1 / senders, abs=0.02)
    assert result.summary.drops == 0


def test_without_pfc_a_queue_takes_lossy_alpha_of_the_free_buffer_and_drops_have_a_cause(engine):
    switch = {"buffer": "900KB", "lossy_alpha": 2, "ecn": "off", "pfc": "off", "cell": 256}
    result = run(incast(duration="150us", switch=switch, **UNCONTROLLED), engine)
    egress = port(result, "leaf1>h3")
    assert egress.queue_max_bytes == approx(600_000, abs=1280)
    assert [(drop.priority, drop.cause, drop.packets) for drop in egress.drop_causes] == [
        (3, "queue_limit", result.summary.drops)
    ]


def test_too_little_headroom_drops_at_the_ingress_and_says_so(engine):
    switch = {"ecn": "off", "pfc": {"xoff": "50KB", "headroom": "5KB"}}
    result = run(incast(duration="100us", switch=switch, **UNCONTROLLED), engine)
    assert {(drop.priority, drop.cause) for egress in result.ports for drop in egress.drop_causes} == {
        (3, "headroom_full")
    }
    assert port(result, "leaf1>h3").drops == 0
    assert says(result, "PFC headroom of 5 KB overflowed")


def test_pauses_spread_hop_by_hop_and_a_switch_port_does_not_catch_up(engine):
    links = [["h1", "s1"], ["s1", "s2"], ["s2", "h2", {"rate": "25Gbps"}]]
    keys = {
        "duration": "800us",
        "warmup": "200us",
        "switch": {"pfc": {"xoff": "60KB"}},
        "nic": {"cc": "none", "mtu": 4096},
    }
    result = run({"fabric": {"links": links}, "traffic": {"from": "h1", "to": "h2"}, **keys}, engine)
    assert [port(result, name).pause_fraction for name in ("h1>s1", "s1>s2")] == approx([0.75, 0.75], abs=0.02)
    assert result.summary.drops == 0


def test_cnps_pass_a_full_queue_in_their_strict_class(engine):
    # With a step, no random draw decides when the first CNP is sent.
    step_marking_later = {"traffic.0.start": "100us", "switch.ecn": {"kmin": "20KB", "kmax": "20KB"}}

    def peak_bytes(cnp_dscp):
        traffic = [
            {"pattern": "incast", "from": "h1..h2", "to": "h3"},
            {"pattern": "incast", "from": "h4..h5", "to": "h1", "cc": "none"},
        ]
        scenario = {
            "duration": "300us",
            "fabric": {"hosts_per_leaf": 5},
            "nic": {"cnp_dscp": cnp_dscp},
            "traffic": traffic,
        }
        return port(run(scenario, engine, set=step_marking_later), "leaf1>h3").queue_max_bytes

    assert peak_bytes(48) < 0.8 * peak_bytes(26)


def test_a_pause_that_is_not_renewed_expires_and_xoff_is_renewed_meanwhile(engine):
    plan = plan_of(
        incast(1, size="500KB", switch={"ecn": "off", "pfc": {"xoff": "100KB"}}), set={"traffic.0.start": "10us"}
    )
    recording = run_with_pauses(engine, plan, "h2", [(0, 0xFFFF), (200 * US, 0xFFFF)])
    paused_us = {egress.name: ps / US for egress, ps in zip(plan.ports, recording.samples[-1].paused_ps, strict=True)}
    assert paused_us["leaf1>h2"] == approx(200 + 335.5, abs=1)
    assert paused_us["h1>leaf1"] > 500
    assert recording.accounting.dropped == 0


def marks_of_paused_bursts(engine, packets, bursts, ecn):
    """Hold the egress port, fill its queue, release it. Returns whether each packet left marked."""
    entry = {"pattern": "burst", "from": "h1", "to": "h2", "size": packets * 1024, "verb": "send"}
    entry |= {"start": "10us", "every": "600us", "repeat": bursts}
    switch = {"ecn": ecn, "pfc": {"xoff": "5MB"}}
    plan = plan_of({"fabric": {"hosts_per_leaf": 2}, "switch": switch, "traffic": entry, **UNCONTROLLED})
    release_ps = 20 * US + packets * 88_480
    pauses = [pause for n in range(bursts) for pause in ((600 * US * n, 0xFFFF), (600 * US * n + release_ps, 0))]
    capture = CaptureOptions(["leaf1>h2"], False, 10**8).request(plan, Path("held.pcapng").absolute())
    run_with_pauses(engine, plan, "h2", pauses, capture)
    marks = [frame["ip.dsfield.ecn"] == "3" for frame in tshark(capture.path, "ip.dsfield.ecn")]
    assert len(marks) == packets * bursts
    return marks


@pytest.mark.parametrize("mark_at", ["dequeue", "enqueue"])
def test_step_marking_marks_exactly_the_packets_with_100_kb_beside_them(engine, mark_at):
    marks = marks_of_paused_bursts(engine, 200, 1, {"kmin": "100KB", "kmax": "100KB", "mark_at": mark_at})
    # 93 frames of 1086 bytes are the fewest above 100 KB. On departure they lie behind a packet, on arrival before it.
    expected = [True] * 107 + [False] * 93
    assert marks == (expected if mark_at == "dequeue" else expected[::-1])


def test_the_marked_fraction_follows_the_ramp(engine):
    packets, bursts = 2000, 12
    marks = marks_of_paused_bursts(engine, packets, bursts, {"kmin": "500KB", "kmax": "2000KB", "pmax": "5%"})
    depths = [(packets - 1 - n) * 1086 for n in range(packets)] * bursts
    assert not any(mark for mark, depth in zip(marks, depths, strict=True) if depth <= 500_000)
    assert all(mark for mark, depth in zip(marks, depths, strict=True) if depth > 2_000_000)
    for low in (500_000, 1_000_000, 1_500_000):
        band = [(mark, depth) for mark, depth in zip(marks, depths, strict=True) if low < depth <= low + 500_000]
        expected = sum(0.05 * (depth - 500_000) / 1_500_000 for _, depth in band)
        assert sum(mark for mark, _ in band) == approx(expected, abs=3.5 * expected**0.5)


@pytest.mark.parametrize("senders", [["h1", "h2"], ["h2", "h1"], ["h3", "h1", "h2"]])
def test_equal_senders_share_the_drops_of_a_full_queue(engine, senders):
    """Marks count the packets that got through. SENDs are all one size, so going back keeps the senders in step."""
    traffic = {"pattern": "incast", "from": senders, "to": "h4", "verb": "send"}
    switch = {"buffer": "40KB", "ecn": {"kmin": 0, "kmax": 0}, "pfc": "off"}
    scenario = {"duration": "300us", "fabric": {"hosts_per_leaf": 4}, "switch": switch, "traffic": traffic}
    passed = [flow.ce_received for flow in run(scenario | UNCONTROLLED, engine).flows]
    assert min(passed) > 0.8 * max(passed)


@pytest.mark.parametrize("senders", [["h1", "h2"], ["h2", "h1"], ["h3", "h1", "h2"]])
def test_senders_that_arrive_in_the_same_instant_share_drops_and_bandwidth(senders):
    switch = {"buffer": "200KB", "ecn": "off", "pfc": "off"}
    traffic = {"pattern": "incast", "from": senders, "to": "h4"}
    nic = {"cc": "none", "timeout": "30us", "retries": 1000}
    result = run(
        {"duration": "20ms", "fabric": {"hosts_per_leaf": 4}, "switch": switch, "nic": nic, "traffic": traffic}
    )
    assert result.summary.drops > 10_000
    assert [flow.share for flow in result.flows] == approx([1 / len(senders)] * len(senders), abs=0.04)
    resent = [flow.retransmits for flow in result.flows]
    assert min(resent) > 0.9 * max(resent)


def test_a_deadlock_ends_the_run_and_is_named(engine):
    ring = [[f"s{n}", f"s{n % 5 + 1}"] for n in range(1, 6)]
    scenario = {
        "fabric": {"links": ring + [[f"h{n}", f"s{n}"] for n in range(1, 6)]},
        "switch": {"pfc": {"xoff": "20KB", "xon": "2KB"}},
        "traffic": [{"from": f"h{n}", "to": f"h{(n + 1) % 5 + 1}", "size": "50MB"} for n in range(1, 6)],
    }
    result = run(scenario | UNCONTROLLED, engine)
    assert result.summary.unfinished == 5
    assert says(result, "A PFC deadlock")
