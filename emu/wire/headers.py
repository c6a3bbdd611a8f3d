"""Where fields lie in our frames (IPv4, no options, no VLAN tag), the two checksums, and reading frames back."""

import struct
import zlib
from typing import Final

from emu.core import roce
from emu.core.numbering import peer_queue_pair
from emu.core.packet import Packet
from emu.wire.addresses import FIRST_QP_NUMBER

ETHERNET_BYTES: Final = 14
TOS_OFFSET: Final = 15
TTL_OFFSET: Final = 22
PROTOCOL_OFFSET: Final = 23
HOST_TTL: Final = 64
IP_BYTES: Final = 20
IP_UDP_BYTES: Final = 28
BTH_BYTES: Final = 12
BTH_PSN_OFFSET: Final = 8  # the bytes before it are the same in all of a template's packets, as far as the ICRC sees
ICRC_BYTES: Final = 4
ALL_HEADERS_BYTES: Final = 128  # covers the longest: RETH, or a CNP, inside VXLAN
BECN: Final = 0x40
ACK_REQUEST: Final = 0x8000_0000
CE: Final = 0b11
RETH: Final = struct.Struct(">QII")
WORD: Final = struct.Struct(">I")
_BTH: Final = struct.Struct(">BBxxII")
_PAUSE_ETHERTYPE: Final = b"\x88\x08"
_PAUSE: Final = struct.Struct(">HH8H")
_PAUSE_OPCODE: Final = 0x0101
_TCP: Final = 6
# ToS, TTL, IP checksum, UDP checksum and the BTH's congestion byte: what a switch may change.
_VARIANT_OFFSETS: Final = (1, 8, 10, 11, 26, 27, 32)


def icrc_prefix(frame: bytes | bytearray, ip_at: int) -> int:
    """The running ICRC up to the BTH's last word."""
    masked = bytearray(frame[ip_at : ip_at + IP_UDP_BYTES + BTH_PSN_OFFSET])
    for offset in _VARIANT_OFFSETS:
        masked[offset] = 0xFF
    return zlib.crc32(b"\xff" * 8 + masked)


def icrc(frame: bytes | bytearray, ip_at: int, prefix: int) -> bytes:
    return zlib.crc32(frame[ip_at + IP_UDP_BYTES + BTH_PSN_OFFSET : -ICRC_BYTES], prefix).to_bytes(4, "little")


def set_ip_checksum(frame: bytearray, ip_at: int) -> None:
    frame[ip_at + 10 : ip_at + 12] = b"\0\0"
    total = sum(struct.unpack_from(">10H", frame, ip_at))
    frame[ip_at + 10 : ip_at + 12] = (-total % 0xFFFF).to_bytes(2, "big")


def is_pause(frame: bytes) -> bool:
    return frame[12:14] == _PAUSE_ETHERTYPE


def is_tcp(frame: bytes) -> bool:
    """Of an IP frame."""
    return frame[PROTOCOL_OFFSET] == _TCP


def read_pause(frame: bytes) -> dict[int, int]:
    """The quanta that a pause frame sets, for each priority that it speaks of."""
    opcode, enabled, *quanta = _PAUSE.unpack_from(frame, ETHERNET_BYTES)
    return {number: time for number, time in enumerate(quanta) if opcode == _PAUSE_OPCODE and enabled >> number & 1}


def read_sender_and_psn(bth_words: bytes) -> tuple[int, int]:
    """From the BTH's last eight bytes."""
    return peer_queue_pair(int.from_bytes(bth_words[1:4], "big") - FIRST_QP_NUMBER), int.from_bytes(
        bth_words[5:], "big"
    )


def read_roce(headers: bytes, frame_bytes: int, tunnel_bytes: int) -> Packet:
    """Read a frame's headers. Out of a tunnel, an outer CE passes to the inner packet, as RFC 6040 has it."""
    bth_at = ETHERNET_BYTES + tunnel_bytes + IP_UDP_BYTES
    opcode, flags, destination, sequence = _BTH.unpack_from(headers, bth_at)
    wire_bytes = frame_bytes + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES
    payload_bytes = wire_bytes - roce.wire_bytes(opcode, 0, tunnel_bytes) - (flags >> 4 & 3)
    packet = Packet(
        peer_queue_pair(int(destination & 0xFFFFFF) - FIRST_QP_NUMBER), opcode, sequence & roce.PSN_MASK, payload_bytes
    )
    packet.wire_bytes = wire_bytes
    packet.ack_request = sequence >= ACK_REQUEST
    packet.becn = bool(destination >> 24 & BECN)
    packet.ce = headers[TOS_OFFSET] & CE == CE or headers[TOS_OFFSET + tunnel_bytes] & CE == CE
    if roce.has_reth(opcode):
        packet.address, _, packet.message_bytes = RETH.unpack_from(headers, bth_at + BTH_BYTES)
    elif roce.has_aeth(opcode):
        packet.syndrome, packet.msn = divmod(WORD.unpack_from(headers, bth_at + BTH_BYTES)[0], 1 << 24)
    return packet
