"""The TCP model's segments as frames, laid out as Linux lays out its own."""

import struct
from socket import IPPROTO_TCP, inet_aton

from emu.core.numbering import peer_port
from emu.core.tcp import ACK, Segment
from emu.core.time import MILLISECOND
from emu.plan import forwarding
from emu.plan.model import Plan
from emu.wire import headers
from emu.wire.addresses import host_ip, port_mac

_IP = struct.Struct(">BBHHHBBH8s")
_TCP = struct.Struct(">HHIIBBHHH")
_TCP_CHECKSUM_AT = 16
_IPV4_WITHOUT_OPTIONS, _DONT_FRAGMENT, _ECT0 = 0x45, 0x4000, 0b10
_ACK_FLAG, _ECE_FLAG, _CWR_FLAG = 0x10, 0x40, 0x80
_TIMESTAMPS, _SACK = b"\x01\x01\x08\x0a", b"\x01\x01\x05"  # each behind two bytes of padding
_WINDOW = 0xFFFF


def ethernet_header(port: int) -> bytes:
    return bytes.fromhex((port_mac(peer_port(port)) + port_mac(port)).replace(":", "")) + b"\x08\x00"


def frame_at_port(plan: Plan, port: int, segment: Segment) -> bytearray:
    """Its bytes at this port of its path, without FCS."""
    connection = plan.connection_of(segment.sender)
    hosts = plan.hosts_of(segment.sender)
    addresses = b"".join(inet_aton(host_ip(host)) for host in hosts)
    body = _tcp_header(segment, connection.udp_port, addresses) + bytes(segment.payload_bytes)
    tos = connection.nic.dscp << 2 | (headers.CE if segment.ce else _ECT0 if segment.ect else 0)
    arriving = peer_port(port) in plan.path_of(segment.sender)  # as a frame is that overflows a headroom
    ttl = max(
        headers.HOST_TTL - forwarding.switches_passed(plan, segment.sender, peer_port(port) if arriving else port), 1
    )
    ip = _IP.pack(_IPV4_WITHOUT_OPTIONS, tos, _IP.size + len(body), 0, _DONT_FRAGMENT, ttl, IPPROTO_TCP, 0, addresses)
    frame = bytearray(ethernet_header(port) + ip + body)
    headers.set_ip_checksum(frame, headers.ETHERNET_BYTES)
    return frame


def _tcp_header(segment: Segment, tcp_port: int, addresses: bytes) -> bytearray:
    options = _TIMESTAMPS + _word(segment.stamp_ps // MILLISECOND) + _word(segment.echoed_stamp_ps // MILLISECOND)
    if segment.sacks:
        edges = b"".join(_word(edge) for block in segment.sacks for edge in block)
        options += _SACK + bytes([2 + len(edges)]) + edges
    # Both ends number their first byte 1.
    position = (segment.offset + 1) & 0xFFFFFFFF
    sequence, acknowledged = (1, position) if segment.opcode == ACK else (position, 1)
    flags = _ACK_FLAG | _ECE_FLAG * segment.ece | _CWR_FLAG * segment.cwr
    size_bytes = _TCP.size + len(options)
    header = bytearray(_TCP.pack(tcp_port, tcp_port, sequence, acknowledged, size_bytes << 2, flags, _WINDOW, 0, 0))
    header += options
    # The payload is zeros, and adds only its length.
    total = int.from_bytes(addresses + header, "big") + IPPROTO_TCP + size_bytes + segment.payload_bytes
    struct.pack_into(">H", header, _TCP_CHECKSUM_AT, -total % 0xFFFF)
    return header


def _word(count: int) -> bytes:
    """Counting from 1."""
    return headers.WORD.pack((count + 1) & 0xFFFFFFFF)
