"""Two NICs joined by a fixed delay, on which chosen packets are lost or marked."""

import random
from collections import defaultdict

import pytest

import emu
from emu.core import kinds, roce
from emu.core.packet import roce_packet
from emu.engines.progress import Progress
from emu.engines.sim.simulation import Simulation
from tests.support.common import US, variant_of

VERBS = ["write", "send", "read"]


class Pair:
    def __init__(self, lose=lambda packet, nth: False, mark=lambda packet: False, nic=None, plugins=(), **flow):
        scenario = {
            "fabric": {"links": [["h1", "h2"]]},
            "nic": {"timeout": "100us", **(nic or {})},
            "traffic": {"from": "h1", "to": "h2", "size": "40KB", "first_psn": 0, **flow},
        }
        self.sent = []
        self._lose, self._mark, self._counts = lose, mark, defaultdict(int)
        variant = variant_of(scenario, plugins=plugins)
        self._simulation = Simulation(variant.plan, variant.controllers)
        for port in self._simulation.fabric.ports:
            port.on_transmit = self._on_frame
        self.recording = self._simulation.run(Progress())
        self.flow = self.recording.flows[0]

    def _on_frame(self, _, packet):
        copy = roce_packet(packet.sender, packet.opcode, packet.psn, packet.payload_bytes)
        for field in ("ack_request", "syndrome", "address", "message_bytes", "becn", "msn"):
            setattr(copy, field, getattr(packet, field))
        copy.due_ps = self._simulation.events.now_ps
        self.sent.append(copy)
        packet.ce = self._mark(copy)
        self._counts[kind(packet)] += 1
        if self._lose(copy, self._counts[kind(packet)]):
            # An acknowledgement of what was never sent: its receiver ignores it, as if nothing had come.
            packet.kind, packet.opcode = kinds.ACK, roce.ACKNOWLEDGE
            packet.psn, packet.ce = (packet.psn + 0x400000) & roce.PSN_MASK, False

    def of_kind(self, name):
        return [packet for packet in self.sent if kind(packet) == name]


def kind(packet):
    if packet.opcode == roce.ACKNOWLEDGE:
        return "ack" if packet.syndrome == roce.SYNDROME_ACK else "nak"
    return {roce.CNP: "cnp", roce.READ_REQUEST: "request"}.get(packet.opcode, "data")


def losing(**positions):
    return lambda packet, nth: nth in positions.get(kind(packet), ())


@pytest.mark.parametrize(
    ("verb", "opcodes"),
    [("write", [0x06, 0x07, 0x08, 0x0A]), ("send", [0, 1, 2, 4]), ("read", [0x0D, 0x0E, 0x0F, 0x10])],
)
def test_messages_are_cut_at_the_mtu(verb, opcodes):
    data = Pair(verb=verb, size=2600, message_size=2500).of_kind("data")
    assert [(each.opcode, each.payload_bytes, each.psn) for each in data] == list(
        zip(opcodes, [1024, 1024, 452, 100], range(4), strict=True)
    )


def test_a_tail_that_is_no_multiple_of_the_ack_interval_is_acknowledged():
    pair = Pair(size=37 * 1024)
    assert [ack.psn for ack in pair.of_kind("ack")] == [15, 31, 36]
    assert (pair.flow.unfinished_connections, pair.flow.timeouts) == (0, 0)


def test_a_gap_gets_one_nak_and_the_sender_goes_back_to_it():
    pair = Pair(losing(data=[4]), size=10 * 1024)
    assert [nak.psn for nak in pair.of_kind("nak")] == [3]
    assert [packet.psn for packet in pair.of_kind("data")] == [*range(10), *range(3, 10)]
    assert (pair.flow.retransmits, pair.flow.timeouts) == (7, 0)


def test_a_read_is_asked_for_again_from_the_missing_byte():
    requests = Pair(losing(data=[4]), verb="read", size=10 * 1024).of_kind("request")
    assert [(each.psn, each.address, each.message_bytes) for each in requests] == [(0, 0, 10240), (3, 3072, 7168)]


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("first_psn", [0, 0xFFFFF0])
@pytest.mark.parametrize(
    "lost",
    [
        {"data": [1]},
        {"data": [20]},
        {"data": [40]},
        {"ack": [4]},
        {"data": [5], "nak": [1]},
        {"request": [2]},
        {"cnp": [1]},
    ],
    ids=str,
)
def test_any_one_loss_ends_in_recovery(verb, first_psn, lost):
    pair = Pair(
        losing(**lost),
        mark=lambda packet: packet.psn == first_psn + 9,
        verb=verb,
        first_psn=first_psn,
        message_size="10KB",
    )
    assert (pair.flow.delivered_bytes, pair.flow.unfinished_connections) == (40_000, 0)
    assert pair.flow.last_end_ps < 250 * US


@pytest.mark.parametrize("verb", VERBS)
def test_a_dead_link_ends_in_a_stated_failure_after_the_retries(verb):
    pair = Pair(lambda packet, nth: True, verb=verb, size=100, nic={"retries": 3})
    assert (pair.flow.failed, pair.flow.timeouts, len(pair.sent)) == (True, 4, 4)
    assert pair.recording.samples[-1].time_ps == 400 * US


@pytest.mark.parametrize("seed", range(30))
def test_every_message_arrives_once_and_in_order_under_random_loss(seed):
    draw = random.Random(seed)
    verb, size, message_size = VERBS[seed % 3], draw.randint(1, 200_000), draw.randint(200, 30_000)
    arrived = []

    def lose(packet, nth):
        lost = draw.random() < 0.08
        if not lost and kind(packet) == "data":
            arrived.append(packet)
        return lost

    nic = {"retries": 100, "ack_every": draw.choice([1, 4, 16]), "mtu": draw.choice([256, 1024, 4096])}
    pair = Pair(lose, nic=nic, verb=verb, size=size, message_size=message_size, first_psn=0xFFFFFA)
    # An observer that takes only the next PSN must end up with exactly the messages, one after another.
    expected_psn, payloads = 0xFFFFFA, []
    for packet in arrived:
        if packet.psn == expected_psn:
            payloads.append(packet.payload_bytes)
            expected_psn = (expected_psn + 1) & roce.PSN_MASK
    sizes = [min(message_size, size - start) for start in range(0, size, message_size)]
    assert payloads == [min(nic["mtu"], each - start) for each in sizes for start in range(0, each, nic["mtu"])]
    assert (pair.flow.delivered_bytes, pair.flow.unfinished_connections) == (size, 0)


def test_pacing_spaces_packets_by_their_wire_size():
    starts = [packet.due_ps for packet in Pair(verb="send", size=3072, rate="10Gbps").of_kind("data")]
    assert starts == [0, 884_800, 1_769_600]


def test_a_slow_sender_that_asked_for_no_ack_does_not_time_out():
    assert Pair(size=4096, rate="10Mbps").flow.timeouts == 0


@pytest.mark.parametrize(("shortens", "second_start_ps"), [(True, 10 * US), (False, 8848 * US)])
def test_a_rate_increase_recomputes_the_pending_wait(shortens, second_start_ps):
    class Waking(emu.Controller):
        def __init__(self, context):
            super().__init__(context)
            self.rate_bps, self.timer_ps, self.increase_shortens_wait = 1e6, 10 * US, shortens

        def on_timer(self, now_ps):
            self.rate_bps = 100e9

    pair = Pair(verb="send", size=2048, cc="waking", plugins=[Waking])
    assert pair.of_kind("data")[1].due_ps == second_start_ps


def test_a_packet_that_fills_the_window_asks_for_an_ack():
    data = Pair(nic={"window": 1500, "ack_every": 100}, size=4096).of_kind("data")
    assert data[1].ack_request
    assert data[2].due_ps > 2 * US


@pytest.mark.parametrize(
    ("profile", "cnps", "gap_us"), [("hpcc-ns3", 100, 0.0885), ("connectx", 3, 4.07), ("paper", 1, None)]
)
def test_cnps_are_paced_as_the_profile_says(profile, cnps, gap_us):
    cc = {"profile": profile, "min_rate": "100Gbps"}
    sent = Pair(mark=lambda packet: kind(packet) == "data", size=102_400, cc=cc).of_kind("cnp")
    assert len(sent) == cnps
    assert gap_us is None or (sent[1].due_ps - sent[0].due_ps) / US == pytest.approx(gap_us, abs=0.005)


def test_the_papers_receiver_reports_a_mark_at_the_end_of_its_quiet_time():
    first, second = Pair(
        mark=lambda packet: kind(packet) == "data" and packet.psn < 2, size="2MB", cc={"profile": "paper"}
    ).of_kind("cnp")
    assert second.due_ps - first.due_ps == 50 * US


def test_dctcps_receiver_acknowledges_at_each_change_of_ce():
    acks = Pair(mark=lambda packet: kind(packet) == "data" and packet.psn in (3, 4), size=7168, cc="dctcp").of_kind(
        "ack"
    )
    assert [(ack.psn, ack.becn) for ack in acks] == [(2, False), (4, True), (6, False)]


SELECTIVE = {"recovery": "selective-repeat"}


def test_selective_repeat_names_each_gap_and_resends_only_that():
    pair = Pair(losing(data=[3, 4, 8]), nic=SELECTIVE, size=10 * 1024)
    assert [(nak.psn, nak.msn) for nak in pair.of_kind("nak")] == [(2, 2), (7, 1)]
    assert [packet.psn for packet in pair.of_kind("data")] == [*range(10), 2, 3, 7]
    assert (pair.flow.resent_bytes, pair.flow.timeouts, pair.flow.unfinished_connections) == (3072, 0, 0)


def test_a_resend_that_is_lost_again_is_noticed_at_the_next_one():
    pair = Pair(losing(data=[3, 8, 11]), nic=SELECTIVE, size=10 * 1024)
    assert [packet.psn for packet in pair.of_kind("data")] == [*range(10), 2, 7, 2]
    assert pair.flow.timeouts == 0


def test_a_lost_tail_is_found_by_one_timeout():
    pair = Pair(losing(data=[7, 8, 9, 10]), nic=SELECTIVE, size=10 * 1024)
    assert (pair.flow.timeouts, pair.flow.unfinished_connections) == (1, 0)


@pytest.mark.parametrize("seed", range(30))
def test_under_random_loss_selective_repeat_delivers_all_and_resends_less(seed):
    def resent(nic):
        draw = random.Random(seed)
        keys = {"verb": VERBS[seed % 2], "size": 300_000, "message_size": draw.randint(200, 90_000)}
        pair = Pair(lambda *_: draw.random() < 0.05, nic=nic | {"retries": 100}, first_psn=0xFFFFA0, **keys)
        assert (pair.flow.delivered_bytes, pair.flow.unfinished_connections) == (300_000, 0)
        return pair.flow.retransmits

    assert resent(SELECTIVE) < resent({}) / 2


def test_a_storage_read_is_a_command_the_targets_write_and_a_completion():
    sent = Pair(pattern="storage", block=2048, size=2048, service_time="30us").sent
    data = [packet for packet in sent if kind(packet) == "data"]
    assert [(each.sender, each.opcode, each.payload_bytes) for each in data] == [
        (1, roce.SEND_ONLY, 64),
        (0, roce.WRITE_FIRST, 1024),
        (0, roce.WRITE_LAST, 1024),
        (0, roce.SEND_ONLY, 16),
    ]
    assert (data[1].due_ps - data[0].due_ps) / US == pytest.approx(31, abs=0.03)


def test_a_storage_write_is_a_command_the_targets_read_and_a_completion():
    sent = Pair(pattern="storage", operation="write", block=2048, size=2048).sent
    assert [(each.sender, each.opcode) for each in sent if kind(each) != "ack"] == [
        (0, roce.SEND_ONLY),
        (1, roce.READ_REQUEST),
        (0, roce.READ_RESPONSE_FIRST),
        (0, roce.READ_RESPONSE_LAST),
        (1, roce.SEND_ONLY),
    ]


@pytest.mark.parametrize("operation", ["read", "write"])
@pytest.mark.parametrize("seed", range(15))
def test_every_storage_command_completes_once_under_random_loss(operation, seed):
    draw = random.Random(seed)
    keys = {"operation": operation, "block": 5000, "size": 200_000, "queue_depth": draw.choice([1, 4, 40])}
    pair = Pair(lambda *_: draw.random() < 0.05, nic={"retries": 100}, pattern="storage", **keys)
    assert (pair.flow.latencies.count, pair.flow.delivered_bytes, pair.flow.unfinished_connections) == (40, 200_000, 0)
