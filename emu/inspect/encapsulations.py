"""Skips the headers that mirror sessions and tap aggregators add to a frame, and names those that emu cannot decode."""

import struct
from dataclasses import dataclass

IPV4, IPV6, ETHERNET_FRAME, ARISTA = 0x0800, 0x86DD, 0x6558, 0xD28B
_ERSPAN_2, _ERSPAN_3, _SPECTRUM = 0x88BE, 0x22EB, 0x8949
_SPECTRUM_HEADER_BYTES = 22  # as sonic-mgmt's Everflow tests expect it
_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE = 0x8000, 0x2000, 0x1000
_ERSPAN_ETHERNET, _ERSPAN_IP = 0, 2  # type III's frame types
_ARISTA_STAMP, _ARISTA_GRE_TAP = 1, 3  # subtypes of Arista's header
_ARISTA_STAMP_BYTES = {1: 8, 2: 6}  # by the format bits of the header's version
_MAX_802_3_LENGTH_BYTES = 1500  # a smaller EtherType is a length, as in spanning tree
_SHORT = struct.Struct(">H").unpack_from
_TWO_SHORTS = struct.Struct(">HH").unpack_from


@dataclass(frozen=True, slots=True)
class Undecoded:
    """A header that emu cannot decode, behind which there may be RoCE."""

    name: str


TRUNCATED = Undecoded("headers that are cut off")
UNDECODED_IP_PROTOCOLS = {
    number: Undecoded(name) for number, name in {50: "IPsec ESP", 51: "IPsec AH", 115: "L2TPv3", 137: "MPLS"}.items()
}
UNDECODED_UDP_PORTS = {
    port: Undecoded(name)
    for port, name in {
        2055: "NetFlow",
        2152: "GTP-U",
        4500: "IPsec ESP",
        4739: "IPFIX",
        4754: "GRE in UDP",
        4790: "VXLAN-GPE",
        6635: "MPLS in UDP",
        37008: "TZSP",
    }.items()
}
_ETHERTYPE_NAMES = {
    0x8847: "MPLS",
    0x8848: "MPLS",
    0x8864: "PPPoE",
    0x88E5: "MACsec",
    0x88E7: "802.1ah (MAC in MAC)",
    0x8915: "RoCEv1",
    0x8926: "VN-Tag",
    0x893F: "802.1BR",
    0x894F: "NSH",
    ARISTA: "this kind of Arista header",
}
# ARP, RARP, slow protocols, 802.1X, LLDP, PTP, CFM and loopback tests carry no other packet.
_CONTROL_ETHERTYPES = (0x0806, 0x8035, 0x8809, 0x888E, 0x88CC, 0x88F7, 0x8902, 0x9000)


def undecoded_ethertype(ethertype: int) -> Undecoded | None:
    if ethertype <= _MAX_802_3_LENGTH_BYTES or ethertype in _CONTROL_ETHERTYPES:
        return None
    number = f"EtherType 0x{ethertype:04X}"
    return Undecoded(f"{_ETHERTYPE_NAMES[ethertype]} ({number})" if ethertype in _ETHERTYPE_NAMES else number)


def arista_stamp_bytes(data: bytes, offset: int) -> int:
    """The length from the subtype to the end of the next EtherType, or 0 if the header is not a time stamp."""
    subtype, version = _TWO_SHORTS(data, offset)
    stamp_bytes = _ARISTA_STAMP_BYTES.get(version >> 4 & 15)
    return 4 + stamp_bytes + 2 if stamp_bytes and subtype in (_ARISTA_STAMP, _ARISTA_GRE_TAP) else 0


def skip_gre(data: bytes, offset: int) -> tuple[int, int, int] | Undecoded:
    """Returns the offset of the inner frame, its EtherType, and the mirror session's ID."""
    flags, protocol = _TWO_SHORTS(data, offset)
    offset += 4 + 4 * (flags & (_GRE_CHECKSUM | _GRE_KEY | _GRE_SEQUENCE)).bit_count()
    if protocol == _ERSPAN_3:
        return _skip_erspan_3(data, offset)
    if protocol == _ERSPAN_2 and flags & _GRE_SEQUENCE:
        return offset + 8, ETHERNET_FRAME, _SHORT(data, offset + 2)[0] & 0x3FF
    if protocol == _ERSPAN_2:
        return offset, ETHERNET_FRAME, 0  # type I has no header
    if protocol == _SPECTRUM:
        return offset + _SPECTRUM_HEADER_BYTES, ETHERNET_FRAME, 0
    if protocol == ARISTA and (stamp_bytes := arista_stamp_bytes(data, offset)):
        return offset + stamp_bytes, _SHORT(data, offset + stamp_bytes - 2)[0], 0
    if protocol in (IPV4, IPV6, ETHERNET_FRAME):
        return offset, protocol, 0
    return Undecoded(f"GRE with protocol 0x{protocol:04X}")


def _skip_erspan_3(data: bytes, offset: int) -> tuple[int, int, int] | Undecoded:
    (flags,) = _SHORT(data, offset + 10)
    frame_type, is_egress, has_subheader = flags >> 10 & 31, flags >> 3 & 1, flags & 1
    # A session that mirrors both directions sees a packet twice.
    session = (_SHORT(data, offset + 2)[0] & 0x3FF) << 1 | is_egress
    offset += 12 + 8 * has_subheader
    if frame_type == _ERSPAN_IP:
        return offset, IPV6 if data[offset] >> 4 == 6 else IPV4, session
    return (
        (offset, ETHERNET_FRAME, session)
        if frame_type == _ERSPAN_ETHERNET
        else Undecoded(f"ERSPAN frame type {frame_type}")
    )
