"""The kinds of frame and the fields that a lab can ask about, and how to find them in a capture."""

from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path

from emu.core import packet_kinds, roce
from emu.wire import headers
from emu.wire.addresses import VXLAN_UDP_PORT
from emu.wire.capture_reader import open_capture

_UDP_OFFSET = headers.ETHERNET_BYTES + headers.IP_BYTES
_BTH_OFFSET = headers.ETHERNET_BYTES + headers.IP_UDP_BYTES
_DATA_KINDS = packet_kinds.DATA | packet_kinds.READ_REQUEST | packet_kinds.READ_RESPONSE


def _read_uint(data: bytes, offset: int, size_bytes: int) -> int:
    return int.from_bytes(data[offset : offset + size_bytes], "big")


class Frame:
    def __init__(self, captured: bytes, frame_bytes: int) -> None:
        self.outer = captured
        self.frame_bytes = frame_bytes
        self.pauses = headers.read_pause(captured) if headers.is_pause(captured) else {}
        is_roce = not self.pauses and not headers.is_tcp(captured)
        tunnel_bytes = roce.VXLAN_BYTES * (is_roce and _read_uint(captured, _UDP_OFFSET + 2, 2) == VXLAN_UDP_PORT)
        self.inner = captured[tunnel_bytes:]
        self.opcode = self.inner[_BTH_OFFSET] if is_roce else -1
        self.kind = roce.properties_of(self.opcode).kind if is_roce else 0
        self.is_marked = is_roce and headers.CE in (
            packet[headers.TOS_OFFSET] & headers.CE for packet in (captured, self.inner)
        )

    @property
    def syndrome(self) -> int | None:
        return self.inner[_BTH_OFFSET + headers.BTH_BYTES] if self.kind == packet_kinds.ACK else None


KINDS: dict[str, Callable[[Frame], bool]] = {
    "data": lambda frame: bool(frame.kind & _DATA_KINDS),
    "middle": lambda frame: bool(frame.kind) and roce.properties_of(frame.opcode).is_middle,
    "last": lambda frame: bool(frame.kind) and roce.properties_of(frame.opcode).ends_message,
    "ack": lambda frame: frame.syndrome == roce.SYNDROME_ACK,
    "nak": lambda frame: frame.syndrome == roce.SYNDROME_SEQUENCE_NAK,
    "marked": lambda frame: frame.is_marked,
    "cnp": lambda frame: frame.kind == packet_kinds.CNP,
    "pause": lambda frame: any(frame.pauses.values()),
}
FIELDS: dict[str, Callable[[Frame], int | str | None]] = {
    "frame_bytes": lambda frame: frame.frame_bytes,
    "destination_mac": lambda frame: frame.outer[:6].hex(":"),
    "source_ip": lambda frame: str(IPv4Address(frame.inner[_UDP_OFFSET - 8 : _UDP_OFFSET - 4])),
    "destination_ip": lambda frame: str(IPv4Address(frame.inner[_UDP_OFFSET - 4 : _UDP_OFFSET])),
    "dscp": lambda frame: frame.inner[headers.TOS_OFFSET] >> 2,
    "ecn": lambda frame: frame.inner[headers.TOS_OFFSET] & headers.CE,
    "udp_source_port": lambda frame: _read_uint(frame.inner, _UDP_OFFSET, 2),
    "opcode": lambda frame: frame.opcode,
    "destination_qp": lambda frame: _read_uint(frame.inner, _BTH_OFFSET + 5, 3),
    "psn": lambda frame: _read_uint(frame.inner, _BTH_OFFSET + 9, 3),
    "dma_length": lambda frame: _read_uint(frame.inner, _BTH_OFFSET + headers.BTH_BYTES + 12, 4),
    "syndrome": lambda frame: frame.syndrome,
    "outer_dscp": lambda frame: frame.outer[headers.TOS_OFFSET] >> 2,
    "outer_udp_port": lambda frame: _read_uint(frame.outer, _UDP_OFFSET + 2, 2),
    "vni": lambda frame: _read_uint(frame.outer, _BTH_OFFSET + 4, 3),
    "priority": lambda frame: min(frame.pauses, default=None),
    "quanta": lambda frame: max(frame.pauses.values(), default=None),
}


def first_frames(capture: Path, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], Frame]:
    """The first frame for each wanted pair of port and kind. A pair with no such frame is left out."""
    frames: dict[tuple[str, str], Frame] = {}
    with open_capture(str(capture), is_input=False) as reader:
        for interface, _, captured, frame_bytes in reader.frames():
            frame = Frame(captured, frame_bytes)
            frames |= {
                key: frame for key in wanted - frames.keys() if key[0] == interface.name and KINDS[key[1]](frame)
            }
            if len(frames) == len(wanted):
                break
    return frames
