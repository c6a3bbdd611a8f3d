"""RoCE's sizes, sequence numbers and opcodes."""

import pytest

from emu.core import packet_kinds, roce
from emu.core.packet import roce_packet


def test_psns_compare_across_the_wrap():
    assert roce.psn_distance(2, 0xFFFFFE) == 4
    assert roce.psn_distance(0xFFFFFE, 2) == -4


def test_link_times_are_the_standards():
    assert roce.wire_bytes(roce.WRITE_MIDDLE, 1024, 0) == 1024 + 82
    assert roce.wire_bytes(roce.ACKNOWLEDGE, 0, 0) == 86
    assert roce.wire_bytes(roce.CNP, 0, 0) == 98
    assert round(roce.pause_time_ps(65535, 100e9) / 1e6, 1) == 335.5


@pytest.mark.parametrize(
    ("verb", "kind", "opcodes"),
    [
        (roce.SEND, packet_kinds.DATA, [0x00, 0x01, 0x02, 0x04]),
        (roce.WRITE, packet_kinds.DATA, [0x06, 0x07, 0x08, 0x0A]),
        (roce.READ, packet_kinds.READ_RESPONSE, [0x0D, 0x0E, 0x0F, 0x10]),
    ],
)
def test_a_data_opcodes_properties_match_its_place_in_the_message(verb, kind, opcodes):
    for opcode, (first, last) in zip(
        opcodes, [(True, False), (False, False), (False, True), (True, True)], strict=True
    ):
        assert roce.data_opcode(verb, first, last) == opcode
        properties = roce.properties_of(opcode)
        assert (properties.kind, properties.ends_message, properties.is_middle) == (kind, last, not (first or last))
        assert properties.completes_receive == (last and verb == roce.SEND)


@pytest.mark.parametrize(
    ("opcode", "kind", "wire_bytes"),
    [
        (roce.READ_REQUEST, packet_kinds.READ_REQUEST, 98),
        (roce.ACKNOWLEDGE, packet_kinds.ACK, 86),
        (roce.CNP, packet_kinds.CNP, 98),
    ],
)
def test_a_packet_takes_its_kind_and_size_from_its_opcode(opcode, kind, wire_bytes):
    packet = roce_packet(0, opcode, 0, 0)
    assert (packet.kind, packet.wire_bytes) == (kind, wire_bytes)
