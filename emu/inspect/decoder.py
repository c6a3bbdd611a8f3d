"""Decodes one frame, through tags, tunnels and mirrors, down to a RoCEv2 packet or a pause.

One interface can see a packet more than once: before and after a router, on two devices of Linux's `any`, or in two
mirror sessions. What tells such copies apart is gathered on the way down, as the frame's `vantage`.

A frame's size is the one that it had on the link. It comes from the UDP length, since a mirror adds to a frame or
cuts it.
"""

import struct
import zlib
from dataclasses import dataclass

from emu.core import roce
from emu.inspect import encapsulations as carriers
from emu.inspect.encapsulations import BRIDGED, IPV4, IPV6, Unread

_NULL, ETHERNET, _LOOP, _COOKED, _COOKED_V2 = 0, 1, 108, 113, 276
_RAW_IP = (12, 14, 101, 228, 229)
LINK_TYPES = frozenset({_NULL, ETHERNET, _LOOP, _COOKED, _COOKED_V2, *_RAW_IP})
ROCE_UDP_PORT = 4791

_MAC_CONTROL = 0x8808
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_IP_VERSIONS = {4: IPV4, 6: IPV6}
_UDP, _GRE, _IPV6_FRAGMENT = 17, 47, 44
_IPV6_EXTENSIONS = (0, 43, _IPV6_FRAGMENT, 60)
_IN_IP = {4: IPV4, 41: IPV6, 143: BRIDGED}  # by IP protocol
_VXLAN_UDP_PORTS = (4789, 8472)  # the second is Linux's default
_GENEVE_UDP_PORT, _SFLOW_UDP_PORT = 6081, 6343
_SFLOW_STARTS = (struct.pack(">II", 5, 1), struct.pack(">II", 5, 2))  # on any port: its version, and IPv4 or IPv6
_COOKED_OUTGOING = 4
_PLAIN_PAUSE, _PRIORITY_PAUSE = 0x0001, 0x0101
_CE = 0b11
_ETHERNET_BYTES, _UDP_BYTES, _VXLAN_BYTES, _BTH_BYTES, _ICRC_BYTES = 14, 8, 8, 12, 4
_LONGEST_EXTENSION_BYTES = 20  # that is read: an XRC READ request's
_NO_OPCODE = -1
_ICRC_SEED = zlib.crc32(b"\xff" * 8)
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end in their own

_SHORT = struct.Struct(">H").unpack_from
_TWO_SHORTS = struct.Struct(">HH").unpack_from
_WORD = struct.Struct(">I").unpack_from
_IPV4_HEADER = struct.Struct(">BB4xHBB2x8s").unpack_from
_IPV6_HEADER = struct.Struct(">H4xBB32s").unpack_from
_BTH = struct.Struct(">BB2xII").unpack_from
_PLAIN_HEADERS = struct.Struct(">12x3sB4xHBB2x8s2xHH2xBB2xII").unpack_from
_PLAIN_START = b"\x08\x00\x45"  # IPv4 without options
_PLAIN_IP_AT, _PLAIN_UDP_AT, _PLAIN_BODY_AT = 14, 34, 54

Vantage = tuple[int, ...]
# Source and destination address, queue pair (None if the BTH was not kept), VNI and vantage.
Label = tuple[bytes, int | None, int | None, Vantage]
# Label, DSCP, CE, opcode, PSN, the length of the body (extension headers and payload), the body's start, whether the
# ICRC is right, if that can be checked, and the frame's size without FCS. A named tuple would be slow to make.
Roce = tuple[Label, int, bool, int, int, int, bytes, bool | None, int]


@dataclass(frozen=True, slots=True)
class Pause:
    sender: bytes
    vantage: Vantage
    quanta: dict[int | None, int]  # by priority; None stands for the whole link, as in 802.3x


@dataclass(frozen=True, slots=True)
class Sflow:
    datagram: bytes


Found = Roce | Pause | Sflow | Unread | None


def decode(link_type: int, data: bytes) -> Found:
    try:
        if link_type == ETHERNET:
            return _walk(data, 0, BRIDGED, b"", ())
        if link_type == _COOKED:
            direction, ethertype = _SHORT(data)[0], _SHORT(data, 14)[0]
            return _walk(data, 16, ethertype, data[6:12], (direction == _COOKED_OUTGOING,))
        if link_type == _COOKED_V2:
            return _walk(data, 20, _SHORT(data)[0], data[12:18], (_WORD(data, 4)[0], data[10] == _COOKED_OUTGOING))
        if link_type in LINK_TYPES:
            at = 0 if link_type in _RAW_IP else 4
            return _walk(data, at, _IP_VERSIONS.get(data[at] >> 4, 0), b"", ())
    except (struct.error, IndexError):
        return carriers.CUT_SHORT
    return None


def decode_sample(ethertype: int, data: bytes, vantage: Vantage) -> Found:
    try:
        return _walk(data, 0, ethertype, b"", vantage)
    except (struct.error, IndexError):
        return carriers.CUT_SHORT


def plain_roce(data: bytes) -> Roce | None:
    """What `decode` would find in the commonest Ethernet frame, untagged IPv4, but in one step."""
    if len(data) < _PLAIN_BODY_AT:
        return None
    start, tos, fragment, ttl, protocol, addresses, port, udp_bytes, opcode, flags, qp, psn = _PLAIN_HEADERS(data)
    icrc_at = _PLAIN_UDP_AT + udp_bytes - _ICRC_BYTES
    if (
        port != ROCE_UDP_PORT
        or start != _PLAIN_START
        or protocol != _UDP
        or fragment & 0x3FFF
        or icrc_at < _PLAIN_BODY_AT
    ):
        return None
    return (
        (addresses, qp & 0xFFFFFF, None, (ttl,)),
        tos >> 2,
        tos & _CE == _CE,
        opcode,
        psn & roce.PSN_MASK,
        icrc_at - _PLAIN_BODY_AT - (flags >> 4 & 3),
        data[_PLAIN_BODY_AT : _PLAIN_BODY_AT + _LONGEST_EXTENSION_BYTES],
        _icrc_ok(data, _PLAIN_IP_AT, _PLAIN_UDP_AT, icrc_at) if icrc_at + _ICRC_BYTES <= len(data) else None,
        icrc_at + _ICRC_BYTES,
    )


def _frame_start(at: int, ethertype: int) -> int:
    """Where the Ethernet header of what starts here lies, or would if the capture had kept it."""
    return at if ethertype == BRIDGED else at - _ETHERNET_BYTES


def _walk(data: bytes, at: int, ethertype: int, sender: bytes, vantage: Vantage) -> Found:
    vni = None
    ce = False
    tunnel_end = carried_at = frame_at = _frame_start(at, ethertype)
    while True:
        if ethertype == BRIDGED:
            sender = data[at + 6 : at + 12]
            (ethertype,) = _SHORT(data, at + 12)
            at += _ETHERNET_BYTES
        ip_at = at
        if ethertype == IPV4:
            first, tos, fragment, ttl, protocol, addresses = _IPV4_HEADER(data, at)
            if fragment & 0x1FFF or not 0x45 <= first <= 0x4F:
                return None
            whole = not fragment & 0x2000
            at += (first & 15) * 4
        elif ethertype == IPV6:
            first, protocol, ttl, addresses = _IPV6_HEADER(data, at)
            tos, whole = first >> 4 & 0xFF, True
            at += 40
            while protocol in _IPV6_EXTENSIONS:
                if protocol == _IPV6_FRAGMENT:
                    if _SHORT(data, at + 2)[0] >> 3:
                        return None
                    whole = False
                protocol, at = data[at], at + 8 + 8 * data[at + 1]
        elif ethertype in _VLAN_TAGS:
            tag, ethertype = _TWO_SHORTS(data, at)
            vantage = _deeper(vantage, tag & 0xFFF)
            at += 4
            continue
        elif ethertype == carriers.ARISTA and (stamp_bytes := carriers.arista_stamp_bytes(data, at)):
            at, frame_at = at + stamp_bytes, frame_at + stamp_bytes
            (ethertype,) = _SHORT(data, at - 2)
            continue
        elif ethertype == _MAC_CONTROL:
            return _pause(data, at, sender, vantage)
        else:
            return carriers.unread_ethertype(ethertype)

        if protocol == _GRE:
            # A mirror's own ECN bits and TTL say nothing of the frame that it carries.
            mirrored = carriers.skip_gre(data, at)
            if isinstance(mirrored, Unread):
                return mirrored
            at, ethertype, session = mirrored
            vantage, vni, ce = (int.from_bytes(addresses, "big"), session), None, False
            frame_at = _frame_start(at, ethertype)
            continue
        ce = ce or tos & _CE == _CE  # an outer mark passes to the inner packet, as in RFC 6040
        if protocol != _UDP:
            if protocol not in _IN_IP:
                return carriers.UNREAD_IP_PROTOCOLS.get(protocol)
            vantage, ethertype = _deeper(vantage, ttl), _IN_IP[protocol]
            continue
        port, udp_bytes = _TWO_SHORTS(data, at + 2)
        if port == ROCE_UDP_PORT:
            break
        if port in _VXLAN_UDP_PORTS:
            ethertype, option_bytes = BRIDGED, 0
        elif port == _GENEVE_UDP_PORT:
            ethertype, option_bytes = _SHORT(data, at + _UDP_BYTES + 2)[0], 4 * (data[at + _UDP_BYTES] & 0x3F)
        elif port == _SFLOW_UDP_PORT or data.startswith(_SFLOW_STARTS, at + _UDP_BYTES):
            return Sflow(data[at + _UDP_BYTES : at + udp_bytes])
        else:
            return carriers.UNREAD_UDP_PORTS.get(port)
        vni = _WORD(data, at + _UDP_BYTES + 4)[0] >> 8
        vantage = _deeper(vantage, ttl)
        tunnel_end, at = at + udp_bytes, at + _UDP_BYTES + _VXLAN_BYTES + option_bytes
        carried_at = _frame_start(at, ethertype)

    body_at, icrc_at = at + _UDP_BYTES + _BTH_BYTES, at + udp_bytes - _ICRC_BYTES
    if icrc_at < body_at:
        return None
    vantage += (ttl,)
    # A tunnel that ends before its packet does is a mirror that cuts, and was not on the packet's link.
    is_cut_mirror = frame_at < carried_at and tunnel_end < at + udp_bytes
    frame_bytes = at + udp_bytes - (carried_at if is_cut_mirror else frame_at)
    if len(data) < body_at:
        return (addresses, None, vni, vantage), tos >> 2, ce, _NO_OPCODE, 0, 0, b"", None, frame_bytes
    opcode, flags, qp_word, psn_word = _BTH(data, at + _UDP_BYTES)
    return (
        (addresses, qp_word & 0xFFFFFF, vni, vantage),
        tos >> 2,
        ce,
        opcode,
        psn_word & roce.PSN_MASK,
        icrc_at - body_at - (flags >> 4 & 3),
        data[body_at : body_at + _LONGEST_EXTENSION_BYTES],
        _icrc_ok(data, ip_at, at, icrc_at) if whole and icrc_at + _ICRC_BYTES <= len(data) else None,
        frame_bytes,
    )


def _deeper(vantage: Vantage, mark: int) -> Vantage:
    """Bounded, because it becomes a table's key and a frame can hold thousands of tags."""
    return (*vantage[:7], mark)


def _icrc_ok(data: bytes, ip_at: int, udp_at: int, icrc_at: int) -> bool:
    covered = bytearray(data[ip_at : icrc_at + _ICRC_BYTES])
    # What a switch may change counts as all ones.
    if covered[0] >> 4 == 4:
        covered[1] = covered[8] = covered[10] = covered[11] = 0xFF
    else:
        covered[0] |= 0x0F
        covered[1] = covered[2] = covered[3] = covered[7] = 0xFF
    at = udp_at - ip_at
    covered[at + 6] = covered[at + 7] = covered[at + _UDP_BYTES + 4] = 0xFF
    return zlib.crc32(covered, _ICRC_SEED) == _CRC_RESIDUE


def _pause(data: bytes, at: int, sender: bytes, vantage: Vantage) -> Pause | None:
    (opcode,) = _SHORT(data, at)
    if opcode == _PLAIN_PAUSE:
        return Pause(sender, vantage, {None: _SHORT(data, at + 2)[0]})
    if opcode != _PRIORITY_PAUSE:
        return None
    enabled, *quanta = struct.unpack_from(">9H", data, at + 2)
    return Pause(sender, vantage, {priority: quanta[priority] for priority in range(8) if enabled >> priority & 1})
