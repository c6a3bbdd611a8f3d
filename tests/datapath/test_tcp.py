"""TCP: the model against closed forms and hand-worked traces, bad input, and the kernel's own on netns."""

from itertools import groupby

import pytest
from pytest import approx

import emu
from emu.cc.base import Context
from emu.cc.cubic import Cubic
from emu.core.time import SECOND
from emu.engines.base import Requirement
from emu.engines.progress import Progress
from emu.engines.sim.simulation import Simulation
from tests.support.common import US, command, incast, plan_of, port, refusal, run, saved, says, tshark, variant_of

MSS = 1024
WIRE_BYTES = MSS + 90


def tcp(senders=1, size=None, entry=None, **keys):
    scenario = incast(senders, size, **keys)
    scenario["traffic"][0] |= {"transport": "tcp", **(entry or {})}
    return scenario


def lossy(scenario, loss, **keys):
    return scenario | {"faults": [{"kind": "loss", "link": ["leaf1", "h2"], "loss": loss, **keys}]}


def window_of(result):
    return result.series.flows["h1-h2"]["window_bytes"]


def from_h1(scenario, engine, *fields):
    """The frames that h1 sent and was sent."""
    command("run", saved(scenario), "--engine", engine, "--pcap", "--pcap-ports", "h1", "--out", "out")
    return tshark("out/captures/default.pcapng", *fields)


class Pair:
    """One connection over a bare cable of 50 us, with every segment kept. The chosen transmissions are lost."""

    def __init__(self, segments, lose=(), mark=()):
        scenario = tcp(1, segments * MSS, {"cc": "reno"}) | {"fabric": {"links": [["h1", "h2"]], "delay": "50us"}}
        self.data, self.acks = [], []
        self._lose, self._mark = lose, mark
        variant = variant_of(scenario)
        simulation = Simulation(variant.plan, variant.controllers)
        for each in simulation.fabric.ports:
            each.on_transmit = self._on_frame
        self.flow = simulation.run(Progress()).flows[0]

    def _on_frame(self, _, segment):
        if segment.sender:
            self.acks.append(segment)
            return
        count = len(self.data)
        self.data.append((segment.timestamp_ps // (100 * US), segment.offset // MSS, segment.cwr))
        segment.ce = count in self._mark
        if count in self._lose:
            segment.offset = -MSS  # its receiver takes it for an old one

    def rounds(self):
        return [[each[1] for each in group] for _, group in groupby(self.data, lambda each: each[0])]


def test_sack_recovery_resends_the_holes_within_a_halved_window():
    # Two ACKs raise the window to 12 and release 10 to 13. The SACK of 3 shows the loss of 2, and cuts it to 6.
    pair = Pair(20, lose=[2, 5])
    assert pair.rounds()[:2] == [[*range(10)], [10, 11, 12, 13, 2, 5]]
    assert pair.acks[9].offset == 2 * MSS
    assert pair.acks[9].sacks == [(6 * MSS, 10 * MSS), (3 * MSS, 5 * MSS)]
    assert pair.acks[9].wire_bytes == 90 + 4 + 2 * 8
    assert (pair.flow.retransmits, pair.flow.rate_cuts, pair.flow.timeouts) == (2, 1, 0)


def test_a_lost_retransmission_needs_no_timeout():
    pair = Pair(40, lose=[2, 14])
    assert [each[1] for each in pair.data].count(2) == 3
    assert pair.flow.timeouts == 0


def test_marks_are_echoed_until_cwr_and_cut_the_window_once():
    # The first two ACKs have released 10 and 11 when the third brings the echo, and cuts the window from 12 to 6.
    pair = Pair(30, mark=[2, 5])
    assert [each[1] for each in pair.data if each[2]] == [12]
    assert [ack.offset // MSS - 1 for ack in pair.acks if ack.ece] == [*range(2, 12)]
    assert [len(each) for each in pair.rounds()[:3]] == [10, 6, 6]
    assert (pair.flow.rate_cuts, pair.flow.ce_received, pair.flow.retransmits) == (1, 2, 0)


def test_a_lone_flow_fills_its_link_less_90_bytes_a_segment(engine):
    result = run(tcp(duration="200us", warmup="100us"), engine)
    assert result.flows[0].cc == "cubic"
    assert result.flows[0].goodput_gbps == approx(100 * MSS / WIRE_BYTES, rel=0.01)
    assert [row.priority for row in port(result, "leaf1>h2").priorities] == [0]


def test_a_flow_within_the_initial_window_takes_the_ideal_time():
    (flow,) = run(tcp(size=10 * MSS)).flows
    # Ten segments, the last once more, and an ACK twice; four cables and the switch twice.
    assert flow.fct_us == approx((11 * WIRE_BYTES + 2 * 90) * 8 / 100e3 + 4.4)
    assert flow.slowdown == approx(1)


@pytest.mark.parametrize(("segments", "rounds"), [(10, 1), (11, 2), (30, 2), (31, 3), (70, 3), (71, 4), (150, 4)])
def test_slow_start_doubles_ten_segments_each_round_trip(segments, rounds):
    scenario = tcp(size=segments * MSS) | {"fabric": {"hosts_per_leaf": 2, "delay": "100us"}}
    assert run(scenario).flows[0].fct_us // 400 == rounds


def test_a_rate_paces_it():
    result = run(tcp(entry={"rate": "10Gbps"}, duration="1ms", warmup="100us"))
    assert port(result, "h1>leaf1").utilization == approx(0.1, rel=0.01)


def test_a_lost_tail_waits_for_the_timeout_which_then_doubles():
    (flow,) = run(lossy(tcp(size=MSS), 1, until="2ms")).flows
    assert (flow.timeouts, flow.retransmits) == (2, 2)
    assert flow.fct_us == approx(1000 + 2000 + flow.ideal_fct_us)


def test_it_gives_up_after_its_retries(engine):
    result = run(lossy(tcp(size=MSS, nic={"timeout": "50us", "retries": 1}), 1), engine)
    assert (result.flows[0].failed, result.flows[0].timeouts) == (True, 2)
    assert says(result, "h1-h2 gave up")


def test_only_what_was_lost_is_resent():
    # The switch sends segment k on at 1.289 + 0.089 k us, so this takes the third and the fourth.
    result = run(lossy(tcp(size=10 * MSS), 1, start="1450ns", until="1600ns"))
    (flow,) = result.flows
    assert (result.summary.drops, flow.retransmits, flow.timeouts, flow.rate_cuts) == (2, 2, 0, 1)
    assert flow.fct_us < 2.1 * flow.ideal_fct_us
    assert says(result, "TCP resent 2 segments")
    assert not says(result, "go-back-N")


@pytest.mark.parametrize("cc", ["reno", "cubic"])
def test_under_random_loss_both_follow_the_square_root_law(cc):
    """Mathis et al.: the window averages sqrt(1.5 / p). CUBIC is in its Reno-friendly region at this round trip."""
    scenario = lossy(tcp(entry={"cc": cc}, duration="4s", warmup="100ms"), 0.001)
    result = run(scenario | {"fabric": {"hosts_per_leaf": 2, "delay": "250us"}, "nic": {"timeout": "10ms"}})
    assert result.flows[0].goodput_gbps == approx((1.5 / 0.001) ** 0.5 * MSS * 8 / 1e6, rel=0.15)


@pytest.mark.parametrize(("cc", "kept", "per_round_trip"), [("reno", 0.5, 1), ("cubic", 0.7, 0.9 / 1.7)])
def test_the_sawtooth_under_marks(cc, kept, per_round_trip):
    # The window peaks at what the path holds and Kmin, and a mark costs no packet.
    fabric = {"hosts_per_leaf": 2, "delay": "100us", "per_link": {"between": ["h2", "leaf1"], "rate": "1Gbps"}}
    switch = {"ecn": {"kmin": "3KB", "kmax": "3KB", "priorities": [0]}}
    result = run(tcp(entry={"cc": cc}, duration="200ms", warmup="50ms", switch=switch) | {"fabric": fabric})
    segments = [size / MSS for size in window_of(result)[125:]]
    assert max(segments) == approx(47 + 3, abs=3)
    assert min(segments) == approx(kept * max(segments), abs=1.5)
    period_us = (1 - kept) * max(segments) / per_round_trip * 410
    assert result.flows[0].rate_cuts == approx(200_000 / period_us, rel=0.25)
    assert result.summary.retransmits == 0


def test_cubic_follows_its_curve_over_a_long_round_trip():
    cubic = Cubic(Context(1e9, 0, 0, MSS, WIRE_BYTES, {}))
    cubic.grow(0, 990, 0)
    cubic.cut()
    assert cubic.segments == approx(700, abs=1)
    plateau_s, rtt_ps = (300 / 0.4) ** (1 / 3), SECOND // 10
    for round_trip in range(150):
        cubic.grow(round_trip * rtt_ps, int(cubic.segments), rtt_ps)
        assert cubic.segments == approx(1000 + 0.4 * ((round_trip + 1) / 10 - plateau_s) ** 3, abs=1.5)


def test_pauses_hold_it_in_a_lossless_priority(engine):
    switch = {"ecn": "off", "pfc": {"xoff": "10KB"}}
    result = run(tcp(2, "300KB", {"dscp": 26, "cc": "reno"}, switch=switch), engine)
    assert (result.summary.drops, result.summary.retransmits, result.summary.unfinished) == (0, 0, 0)
    assert port(result, "h1>leaf1").pause_fraction > 0.2


def test_connections_follow_their_paths_and_recover_from_drops(engine):
    scenario = tcp(3, "200KB", {"qps": 2, "cc": "reno"}, switch={"buffer": "100KB", "pfc": "off"})
    scenario |= {"fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": [3, 1]}, "nic": {"timeout": "100us"}}
    result = run(scenario, engine)
    assert [flow.delivered_bytes for flow in result.flows] == [200_000] * 3
    assert result.summary.retransmits >= result.summary.drops > 0
    plan = plan_of(scenario)
    planned = {index for each in plan.connections for index in each.path + each.return_path}
    assert {index for index, each in enumerate(result.ports) if each.sent_bytes} == planned


def test_frames_are_alike_on_both_engines_and_only_the_kernels_have_its_numbers(engine):
    switch = {"ecn": {"kmin": "10KB", "kmax": "10KB", "priorities": [1]}}
    fields = ("frame.len", "ip.dsfield", "ip.id", "ip.checksum.status", "tcp.srcport", "tcp.seq_raw", "_ws.malformed")
    scenario = tcp(2, 200 * MSS, {"dscp": 8}, switch=switch)
    frames = from_h1(scenario, engine, *fields, "tcp.flags.ece", "tcp.flags.cwr", "tcp.analysis.flags")
    assert {(each["frame.len"], each["ip.dsfield"]) for each in frames} == {("1090", "0x22"), ("66", "0x20")}
    assert {each["tcp.srcport"] for each in frames} == {str(plan_of(scenario).connections[0].udp_port)}
    assert {(each["ip.checksum.status"], each["_ws.malformed"], each["tcp.analysis.flags"]) for each in frames} == {
        ("1", "", "")
    }
    assert {each["frame.len"] for each in frames if each["tcp.flags.ece"] in ("1", "True")} == {"66"}
    assert {each["frame.len"] for each in frames if each["tcp.flags.cwr"] in ("1", "True")} == {"1090"}
    # Linux draws its first sequence number, and counts its datagrams. The model does neither.
    assert (frames[0]["tcp.seq_raw"] != "1") == (len({each["ip.id"] for each in frames}) > 1) == (engine == "netns")


def test_the_explanation_names_the_kind_that_starves():
    tcp_starves = run("tcp-and-roce", variants=["one-queue"])
    assert says(tcp_starves, "TCP was starved") and says(tcp_starves, "DCQCN raises its rate on a timer")
    scenario = tcp(2, None, {"dscp": 26, "from": "h1"}, duration="2ms", warmup="1ms")
    scenario["traffic"].append({"from": "h2", "to": "h3", "cc": "swift"})
    assert says(run(scenario), "RoCE was starved")


def test_a_result_holds_a_scenario_that_runs_the_same():
    result = run(tcp(2, "100KB", {"cc": "reno"}))
    assert run(result.scenario).flows == result.flows


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (tcp(1, 1, {"verb": "write"}), "verb: this key is RoCE's"),
        (tcp(1, 1, {"message_size": 1}), "message_size: this key is RoCE's"),
        (tcp(1, 1, {"first_psn": 0}), "first_psn: this key is RoCE's"),
        (tcp(1, 1, {"vlan_priority": 3}), "TCP's frames carry no VLAN tag"),
        (tcp(1, 1, {"pattern": "storage"}), "transport"),
        (tcp(1, 1, {"cc": "dcqcn"}), "TCP takes cubic or reno, not 'dcqcn'"),
        (tcp(1, 1, {"cc": {"g": 1}}), "TCP takes cubic or reno"),
        (tcp(1, 1, {"cc": {"name": "reno", "beta": 1}}), "reno has no such parameter"),
        (tcp(1, 1, {"transport": "roce", "cc": "reno"}), "reno is TCP's"),
        (tcp(1, 1, {"transport": "tpc"}), "did you mean 'tcp'"),
        (tcp(1, 1, nic={"cc": "cubic"}), "cubic is TCP's"),
        (tcp(1, 1) | {"fabric": {"hosts_per_leaf": 2, "overlay": "vxlan"}}, "TCP is not carried under"),
    ],
)
def test_what_does_not_go_with_tcp_is_refused_by_name(scenario, words):
    assert words in refusal(scenario)


def test_without_a_tun_device_netns_names_the_remedy_and_auto_falls_back(monkeypatch, capsys):
    missing = Requirement("the kernel's TCP", "this kernel refused a tun device", "try `sudo modprobe tun`")
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_essentials", lambda measure_cost: ([], None))
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_tcp", lambda algorithms: missing)
    with pytest.raises(emu.CannotRunError, match="modprobe tun"):
        emu.run(tcp(1, 1, {"cc": "reno"}), engine="netns")
    assert run(tcp(1, 1, {"cc": "reno"}), "auto").engine == "sim"
    assert "refused a tun device" in capsys.readouterr().err


@pytest.mark.netns
def test_a_timeout_longer_than_the_kernel_can_wait_is_refused():
    with pytest.raises(emu.CannotRunError, match="waits 120 s at most"):
        emu.run(tcp(1, 1, nic={"timeout": "200ms"}), engine="netns", dilation=1000)
