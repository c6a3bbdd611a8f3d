"""RoCEv2's opcodes and sizes."""

from typing import Final

from mypy_extensions import i64

from emu.core.time import wire_time_ps

SEND_FIRST: Final = 0x00
SEND_MIDDLE: Final = 0x01
SEND_LAST: Final = 0x02
SEND_ONLY: Final = 0x04
WRITE_FIRST: Final = 0x06
WRITE_MIDDLE: Final = 0x07
WRITE_LAST: Final = 0x08
WRITE_ONLY: Final = 0x0A
READ_REQUEST: Final = 0x0C
READ_RESPONSE_FIRST: Final = 0x0D
READ_RESPONSE_MIDDLE: Final = 0x0E
READ_RESPONSE_LAST: Final = 0x0F
READ_RESPONSE_ONLY: Final = 0x10
ACKNOWLEDGE: Final = 0x11
CNP: Final = 0x81

# A verb is named by the opcode of its first data packet.
SEND: Final = SEND_FIRST
WRITE: Final = WRITE_FIRST
READ: Final = READ_RESPONSE_FIRST
VERBS: Final = {"send": SEND, "write": WRITE, "read": READ}

SYNDROME_ACK: Final = 0x1F  # no credits advertised
SYNDROME_SEQUENCE_NAK: Final = 0x60
PSN_MASK: Final = 0xFFFFFF
PSN_HALF_RANGE: Final = 0x800000

HEADER_BYTES: Final = 58  # Ethernet, IPv4, UDP, BTH and ICRC
ETHERNET_BYTES: Final = 14
RETH_BYTES: Final = 16
AETH_BYTES: Final = 4
CNP_RESERVED_BYTES: Final = 16
VXLAN_BYTES: Final = 50
VLAN_TAG_BYTES: Final = 4
FCS_BYTES: Final = 4
PREAMBLE_IFG_BYTES: Final = 20  # preamble and inter-frame gap: link time, but no buffer
PAUSE_WIRE_BYTES: Final = 84
PAUSE_QUANTUM_BYTES: Final = 64
MAX_PAUSE_QUANTA: Final = 0xFFFF

PRIORITIES: Final = 8


def data_opcode(verb: i64, first: bool, last: bool) -> i64:
    if not last:
        return verb if first else verb + 1
    if not first:
        return verb + 2
    return READ_RESPONSE_ONLY if verb == READ else verb + 4


def ends_request(opcode: i64) -> bool:
    return opcode in (SEND_LAST, SEND_ONLY, WRITE_LAST, WRITE_ONLY)


def has_reth(opcode: i64) -> bool:
    return opcode in (WRITE_FIRST, WRITE_ONLY, READ_REQUEST)


def has_aeth(opcode: i64) -> bool:
    return opcode in (ACKNOWLEDGE, READ_RESPONSE_FIRST, READ_RESPONSE_LAST, READ_RESPONSE_ONLY)


def wire_bytes(opcode: i64, payload_bytes: i64, tunnel_bytes: i64) -> i64:
    """The link time of one packet, in bytes."""
    size = HEADER_BYTES + FCS_BYTES + PREAMBLE_IFG_BYTES + tunnel_bytes + ((payload_bytes + 3) & ~3)
    if opcode in (WRITE_MIDDLE, SEND_MIDDLE):
        return size
    if has_reth(opcode):
        return size + RETH_BYTES
    if has_aeth(opcode):
        return size + AETH_BYTES
    return size + CNP_RESERVED_BYTES if opcode == CNP else size


def psn_distance(psn: i64, reference: i64) -> i64:
    """How far a PSN lies ahead of a reference, negative if behind, across the wrap at 2^24."""
    return ((psn - reference + PSN_HALF_RANGE) & PSN_MASK) - PSN_HALF_RANGE


def pause_time_ps(quanta: i64, rate_bps: float) -> i64:
    return wire_time_ps(quanta * PAUSE_QUANTUM_BYTES, rate_bps)


def round_up_to_cells(frame_bytes: i64, cell_bytes: i64) -> i64:
    return (frame_bytes + cell_bytes - 1) // cell_bytes * cell_bytes
