"""emu's frames against scapy's, and against a capture of two Soft-RoCE endpoints."""

import random

import pytest
from scapy.utils import RawPcapReader

from emu.core import roce
from emu.core.packet import roce_packet
from emu.wire import headers
from emu.wire.crafting import craft_pause, craft_roce
from emu.wire.frame_builder import FrameBuilder
from tests.support.common import DATA, incast, plan_of
from tests.wire.icrc import has_valid_icrc

DATA_OPCODES = [0, 1, 2, 4, 6, 7, 8, 10, 13, 14, 15, 16]


@pytest.mark.parametrize("overlay", ["none", "vxlan"])
def test_patched_templates_equal_scapys_frames_and_read_back(overlay):
    plan = plan_of(incast(size=1), set={"fabric.overlay": overlay})
    frame_builder, rng, tunnel_bytes = FrameBuilder(plan), random.Random(1), 50 * (overlay == "vxlan")
    for opcode in [*DATA_OPCODES, roce.READ_REQUEST, roce.ACKNOWLEDGE, roce.CNP] * 4:
        payload_bytes = rng.choice([1, 6, 1023, 1024]) if opcode in DATA_OPCODES else 0
        packet = roce_packet(rng.randrange(2), opcode, rng.getrandbits(24), payload_bytes)
        packet.ack_request, packet.becn = rng.random() < 0.5, rng.random() < 0.5
        if roce.properties_of(opcode).has_reth:
            packet.address, packet.message_bytes = rng.getrandbits(40), rng.getrandbits(30)
        elif roce.properties_of(opcode).has_aeth:
            packet.syndrome, packet.msn = rng.choice([0x1F, 0x60]), rng.getrandbits(24)
        frame = bytes(frame_builder.frame(packet))
        assert frame == craft_roce(plan, packet)
        assert len(frame) + 24 == roce.wire_bytes(opcode, payload_bytes, tunnel_bytes)
        read = headers.read_roce(frame[:128], len(frame), tunnel_bytes)
        for field in (
            "sender",
            "kind",
            "opcode",
            "psn",
            "payload_bytes",
            "ack_request",
            "becn",
            "address",
            "message_bytes",
            "syndrome",
            "msn",
        ):
            assert getattr(read, field) == getattr(packet, field), field


def test_our_icrc_and_sizes_match_soft_roce():
    with RawPcapReader(str(DATA / "softroce_rc_nak.pcap")) as reader:
        frames = [frame for frame, _ in reader]
    assert len(frames) == 93
    assert all(map(has_valid_icrc, frames))
    assert not has_valid_icrc(frames[0][:60] + bytes([frames[0][60] ^ 1]) + frames[0][61:])
    packets = [headers.read_roce(frame, len(frame), 0) for frame in frames]
    assert {each.payload_bytes for each in packets if each.opcode in (0, 1, 6, 7, 13, 14)} == {1024}
    assert (packets[64].syndrome, packets[64].psn) == (roce.SYNDROME_SEQUENCE_NAK, packets[65].psn)


def test_a_pause_frame_is_802_1qbb():
    frame = craft_pause(1, 3, 0xFFFF)
    assert frame.hex() == ("0180c2000001" + "020000000001" + "8808" + "0101" + "0008" + "0000" * 3 + "ffff").ljust(
        120, "0"
    )
    assert headers.read_pause(frame) == {3: 0xFFFF}
