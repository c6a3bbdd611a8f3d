"""The messages of a storage session."""

import random

import pytest

from emu.core import roce
from tests.datapath.back_to_back import BackToBack, label_of
from tests.support.common import US


def test_a_storage_read_is_a_command_the_targets_write_and_a_completion():
    sent = BackToBack(pattern="storage", block=2048, size=2048, service_time="30us").sent
    data = [packet for packet in sent if label_of(packet) == "data"]
    assert [(each.sender, each.opcode, each.payload_bytes) for each in data] == [
        (1, roce.SEND_ONLY, 64),
        (0, roce.WRITE_FIRST, 1024),
        (0, roce.WRITE_LAST, 1024),
        (0, roce.SEND_ONLY, 16),
    ]
    assert (data[1].due_ps - data[0].due_ps) / US == pytest.approx(31, abs=0.03)


def test_a_storage_write_is_a_command_the_targets_read_and_a_completion():
    sent = BackToBack(pattern="storage", operation="write", block=2048, size=2048).sent
    assert [(each.sender, each.opcode) for each in sent if label_of(each) != "ack"] == [
        (0, roce.SEND_ONLY),
        (1, roce.READ_REQUEST),
        (0, roce.READ_RESPONSE_FIRST),
        (0, roce.READ_RESPONSE_LAST),
        (1, roce.SEND_ONLY),
    ]


@pytest.mark.parametrize("operation", ["read", "write"])
@pytest.mark.parametrize("seed", range(15))
def test_every_storage_command_completes_once_under_random_loss(operation, seed):
    rng = random.Random(seed)
    keys = {"operation": operation, "block": 5000, "size": 200_000, "queue_depth": rng.choice([1, 4, 40])}
    link = BackToBack(lambda *_: rng.random() < 0.05, nic={"retries": 100}, pattern="storage", **keys)
    assert (link.flow.latencies.count, link.flow.delivered_bytes, link.flow.unfinished_connections) == (40, 200_000, 0)
