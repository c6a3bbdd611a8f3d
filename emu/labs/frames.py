"""The frames and fields that a lab can ask about, and finding them in a capture."""

from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path

from emu.core import roce
from emu.wire import headers
from emu.wire.addresses import VXLAN_UDP_PORT
from emu.wire.capture_reader import open_capture

_UDP_AT = headers.ETHERNET_BYTES + headers.IP_BYTES
_BTH_AT = headers.ETHERNET_BYTES + headers.IP_UDP_BYTES
_LAST_OPCODES = (
    roce.SEND_LAST,
    roce.SEND_ONLY,
    roce.WRITE_LAST,
    roce.WRITE_ONLY,
    roce.READ_RESPONSE_LAST,
    roce.READ_RESPONSE_ONLY,
)


def _number(data: bytes, at: int, size_bytes: int) -> int:
    return int.from_bytes(data[at : at + size_bytes], "big")


class Frame:
    def __init__(self, kept: bytes, frame_bytes: int) -> None:
        self.outer = kept
        self.frame_bytes = frame_bytes
        self.pauses = headers.read_pause(kept) if headers.is_pause(kept) else {}
        is_roce = not self.pauses and not headers.is_tcp(kept)
        tunnel_bytes = roce.VXLAN_BYTES * (is_roce and _number(kept, _UDP_AT + 2, 2) == VXLAN_UDP_PORT)
        self.inner = kept[tunnel_bytes:]
        self.opcode = self.inner[_BTH_AT] if is_roce else -1
        self.is_marked = is_roce and headers.CE in (
            each[headers.TOS_OFFSET] & headers.CE for each in (kept, self.inner)
        )

    @property
    def syndrome(self) -> int | None:
        return self.inner[_BTH_AT + headers.BTH_BYTES] if self.opcode == roce.ACKNOWLEDGE else None


KINDS: dict[str, Callable[[Frame], bool]] = {
    "data": lambda frame: 0 <= frame.opcode < roce.ACKNOWLEDGE,
    "middle": lambda frame: frame.opcode in (roce.SEND_MIDDLE, roce.WRITE_MIDDLE, roce.READ_RESPONSE_MIDDLE),
    "last": lambda frame: frame.opcode in _LAST_OPCODES,
    "ack": lambda frame: frame.syndrome == roce.SYNDROME_ACK,
    "nak": lambda frame: frame.syndrome == roce.SYNDROME_SEQUENCE_NAK,
    "marked": lambda frame: frame.is_marked,
    "cnp": lambda frame: frame.opcode == roce.CNP,
    "pause": lambda frame: any(frame.pauses.values()),
}
FIELDS: dict[str, Callable[[Frame], int | str | None]] = {
    "frame_bytes": lambda frame: frame.frame_bytes,
    "destination_mac": lambda frame: frame.outer[:6].hex(":"),
    "source_ip": lambda frame: str(IPv4Address(frame.inner[_UDP_AT - 8 : _UDP_AT - 4])),
    "destination_ip": lambda frame: str(IPv4Address(frame.inner[_UDP_AT - 4 : _UDP_AT])),
    "dscp": lambda frame: frame.inner[headers.TOS_OFFSET] >> 2,
    "ecn": lambda frame: frame.inner[headers.TOS_OFFSET] & headers.CE,
    "udp_source_port": lambda frame: _number(frame.inner, _UDP_AT, 2),
    "opcode": lambda frame: frame.opcode,
    "destination_qp": lambda frame: _number(frame.inner, _BTH_AT + 5, 3),
    "psn": lambda frame: _number(frame.inner, _BTH_AT + 9, 3),
    "dma_length": lambda frame: _number(frame.inner, _BTH_AT + headers.BTH_BYTES + 12, 4),
    "syndrome": lambda frame: frame.syndrome,
    "outer_dscp": lambda frame: frame.outer[headers.TOS_OFFSET] >> 2,
    "outer_udp_port": lambda frame: _number(frame.outer, _UDP_AT + 2, 2),
    "vni": lambda frame: _number(frame.outer, _BTH_AT + 4, 3),
    "priority": lambda frame: min(frame.pauses, default=None),
    "quanta": lambda frame: max(frame.pauses.values(), default=None),
}


def first_frames(capture: Path, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], Frame]:
    """By port and kind. One that never came is left out."""
    found: dict[tuple[str, str], Frame] = {}
    with open_capture(str(capture), is_input=False) as reader:
        for interface, _, kept, frame_bytes in reader.frames():
            frame = Frame(kept, frame_bytes)
            found |= {key: frame for key in wanted - found.keys() if key[0] == interface.name and KINDS[key[1]](frame)}
            if len(found) == len(wanted):
                break
    return found
