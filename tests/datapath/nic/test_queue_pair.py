"""Messages, acknowledgements, and recovery from loss by go-back-N."""

import random

import pytest

from emu.core import roce
from tests.datapath.back_to_back import VERBS, BackToBack, label_of, losing
from tests.support.common import US


@pytest.mark.parametrize(
    ("verb", "opcodes"),
    [("write", [0x06, 0x07, 0x08, 0x0A]), ("send", [0, 1, 2, 4]), ("read", [0x0D, 0x0E, 0x0F, 0x10])],
)
def test_messages_are_cut_at_the_mtu(verb, opcodes):
    data = BackToBack(verb=verb, size=2600, message_size=2500).labelled("data")
    assert [(each.opcode, each.payload_bytes, each.psn) for each in data] == list(
        zip(opcodes, [1024, 1024, 452, 100], range(4), strict=True)
    )


def test_a_tail_that_is_no_multiple_of_the_ack_interval_is_acknowledged():
    link = BackToBack(size=37 * 1024)
    assert [ack.psn for ack in link.labelled("ack")] == [15, 31, 36]
    assert (link.flow.unfinished_connections, link.flow.timeouts) == (0, 0)


def test_a_gap_gets_one_nak_and_the_sender_goes_back_to_it():
    link = BackToBack(losing(data=[4]), size=10 * 1024)
    assert [nak.psn for nak in link.labelled("nak")] == [3]
    assert [packet.psn for packet in link.labelled("data")] == [*range(10), *range(3, 10)]
    assert (link.flow.retransmits, link.flow.timeouts) == (7, 0)


def test_a_read_is_asked_for_again_from_the_missing_byte():
    requests = BackToBack(losing(data=[4]), verb="read", size=10 * 1024).labelled("request")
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
    link = BackToBack(
        losing(**lost),
        mark=lambda packet: packet.psn == first_psn + 9,
        verb=verb,
        first_psn=first_psn,
        message_size="10KB",
    )
    assert (link.flow.delivered_bytes, link.flow.unfinished_connections) == (40_000, 0)
    assert link.flow.last_end_ps < 250 * US


@pytest.mark.parametrize("verb", VERBS)
def test_a_dead_link_ends_in_a_stated_failure_after_the_retries(verb):
    link = BackToBack(lambda packet, nth: True, verb=verb, size=100, nic={"retries": 3})
    assert (link.flow.failed, link.flow.timeouts, len(link.sent)) == (True, 4, 4)
    assert link.recording.samples[-1].time_ps == 400 * US


@pytest.mark.parametrize("seed", range(30))
def test_every_message_arrives_once_and_in_order_under_random_loss(seed):
    rng = random.Random(seed)
    verb, size, message_size = VERBS[seed % 3], rng.randint(1, 200_000), rng.randint(200, 30_000)
    arrived = []

    def lose(packet, nth):
        lost = rng.random() < 0.08
        if not lost and label_of(packet) == "data":
            arrived.append(packet)
        return lost

    nic = {"retries": 100, "ack_every": rng.choice([1, 4, 16]), "mtu": rng.choice([256, 1024, 4096])}
    link = BackToBack(lose, nic=nic, verb=verb, size=size, message_size=message_size, first_psn=0xFFFFFA)
    # An observer that takes only the next PSN must end up with exactly the messages, one after another.
    expected_psn, payloads = 0xFFFFFA, []
    for packet in arrived:
        if packet.psn == expected_psn:
            payloads.append(packet.payload_bytes)
            expected_psn = (expected_psn + 1) & roce.PSN_MASK
    sizes = [min(message_size, size - start) for start in range(0, size, message_size)]
    assert payloads == [min(nic["mtu"], each - start) for each in sizes for start in range(0, each, nic["mtu"])]
    assert (link.flow.delivered_bytes, link.flow.unfinished_connections) == (size, 0)


def test_a_slow_sender_that_asked_for_no_ack_does_not_time_out():
    assert BackToBack(size=4096, rate="10Mbps").flow.timeouts == 0
