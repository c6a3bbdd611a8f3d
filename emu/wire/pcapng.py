"""Writes pcapng, with one named interface per port and nanosecond time stamps."""

import struct
from collections.abc import Mapping
from typing import BinaryIO

_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_BYTE_ORDER_MAGIC = 0x1A2B3C4D
_ETHERNET = 1
_END, _COMMENT, _NAME, _SPEED, _TIME_RESOLUTION = 0, 1, 2, 8, 9
_PACKET_OVERHEAD_BYTES = 32


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _options(*options: tuple[int, bytes]) -> bytes:
    return b"".join(struct.pack("<HH", code, len(value)) + _padded(value) for code, value in (*options, (_END, b"")))


def packet_block_bytes(captured_bytes: int, comment: str) -> int:
    option_bytes = len(_options((_COMMENT, comment.encode()))) if comment else 0
    return _PACKET_OVERHEAD_BYTES + captured_bytes + -captured_bytes % 4 + option_bytes


class PcapngWriter:
    def __init__(self, file: BinaryIO, rates_bps: Mapping[str, int], snap_bytes: int, comment: str) -> None:
        self._file = file
        self.written_bytes = 0
        self._write_block(
            _SECTION, struct.pack("<IHHq", _BYTE_ORDER_MAGIC, 1, 0, -1) + _options((_COMMENT, comment.encode()))
        )
        for name, rate_bps in rates_bps.items():
            options = _options(
                (_NAME, name.encode()), (_SPEED, struct.pack("<Q", rate_bps)), (_TIME_RESOLUTION, b"\x09")
            )
            self._write_block(_INTERFACE, struct.pack("<HHI", _ETHERNET, 0, snap_bytes) + options)

    def write(self, interface: int, time_ns: int, captured: bytes, frame_bytes: int, comment: str) -> None:
        header = struct.pack("<5I", interface, time_ns >> 32, time_ns & 0xFFFFFFFF, len(captured), frame_bytes)
        self._write_block(
            _PACKET, header + _padded(captured) + (_options((_COMMENT, comment.encode())) if comment else b"")
        )

    def _write_block(self, kind: int, body: bytes) -> None:
        length = struct.pack("<I", len(body) + 12)
        self.written_bytes += self._file.write(struct.pack("<I", kind) + length + body + length)
