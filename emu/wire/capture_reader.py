"""Reads pcap and pcapng, gzipped or not, a frame at a time and without seeking.

No length in a file is believed before it is checked, and every step consumes bytes.
"""

import gzip
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from io import BufferedReader
from typing import NoReturn, cast

from emu.errors import InputError
from emu.sudo import open_input

MAX_INTERFACES = 20_000
_LONGEST_RECORD_BYTES = 2**24  # Wireshark's own limit for a block
_LONGEST_NAME_BYTES = 256
_CHUNK_BYTES = 2**16
_SECOND_NS = 10**9
_GZIP_FIRST_BYTE = b"\x1f"
_PCAP_MAGICS = {  # byte order, and nanoseconds a tick
    b"\xd4\xc3\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\xc3\xd4": (">", 1000),
    b"\x4d\x3c\xb2\xa1": ("<", 1),
    b"\xa1\xb2\x3c\x4d": (">", 1),
}
_OTHER_PACKINGS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zX": "xz", b"\x04\x22\x4d\x18": "lz4", b"BZh9": "bzip2"}
_SECTION_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_END, _NAME, _SPEED, _TIME_RESOLUTION, _TIME_OFFSET = 0, 2, 8, 9, 14
_PCAP_HEADER_BYTES, _RECORD_HEADER_BYTES = 24, 16
_EMPTY_BLOCK_BYTES, _PACKET_HEADER_BYTES, _SIMPLE_HEADER_BYTES = 12, 28, 12
_BLOCK_READERS = {  # for a block's head, for a word, and for each kind of packet that has a time stamp
    order: (
        struct.Struct(order + "II").unpack_from,
        struct.Struct(order + "I").unpack_from,
        {
            _ENHANCED_PACKET: struct.Struct(order + "8x5I").unpack_from,
            _OLD_PACKET: struct.Struct(order + "8xH2x4I").unpack_from,
        },
    )
    for order in "<>"
}


@dataclass(frozen=True, slots=True)
class Interface:
    index: int  # counts on through the sections
    link_type: int
    snap_bytes: int
    name: str | None = None
    speed_bps: int | None = None
    tick_numerator_ns: int = 1000
    tick_denominator: int = 1
    offset_ns: int = 0


# Its interface, its time in nanoseconds if it has one, the bytes that were kept, and its whole length.
Frame = tuple[Interface, int | None, bytes, int]


class _Damaged(Exception):
    """Nothing further on can be trusted."""


class CaptureReader:
    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read = read
        self.name = name
        self.file_format = ""
        self.interfaces: list[Interface] = []
        self.fault: str | None = None  # why the frames ended before the file did

    def frames(self) -> Iterator[Frame]:
        count = 0
        try:
            for frame in self._frames_by_format():
                count += 1
                yield frame
        except EOFError:
            if not self.interfaces:
                raise InputError(f"{self.name} is too short to be a capture: it ends inside its header") from None
            self.fault = f"The file is cut short after frame {count:,}"
        except (_Damaged, zlib.error, gzip.BadGzipFile, struct.error) as error:
            why = "a block is too short for its kind" if isinstance(error, struct.error) else error
            if not count:
                raise InputError(f"{self.name} cannot be read: {why}") from None
            self.fault = f"The file cannot be read past frame {count:,} ({why})"

    def _frames_by_format(self) -> Iterator[Frame]:
        data = self._extended(b"", 4)
        magic = data[:4]
        if magic in _PCAP_MAGICS:
            self.file_format = "pcap"
            return self._pcap_frames(data, *_PCAP_MAGICS[magic])
        if magic == _SECTION.to_bytes(4, "big"):
            self.file_format = "pcapng"
            return self._pcapng_frames(data)
        if not magic:
            raise InputError(f"{self.name} is empty")
        if packing := _OTHER_PACKINGS.get(magic):
            raise InputError(f"{self.name} is packed with {packing}: pipe `{packing} -dc` into `emu inspect -`")
        raise InputError(f"{self.name} is no pcap or pcapng capture")

    def _extended(self, data: bytes, least_bytes: int) -> bytes:
        """These bytes and those that follow: enough, or none at all if the file ends cleanly here."""
        parts, size_bytes = [data], len(data)
        while size_bytes < least_bytes and (part := self._read(_CHUNK_BYTES)):
            parts.append(part)
            size_bytes += len(part)
        if 0 < size_bytes < least_bytes:
            raise EOFError
        return b"".join(parts)

    def _pcap_frames(self, data: bytes, order: str, tick_ns: int) -> Iterator[Frame]:
        data, at = self._extended(data, _PCAP_HEADER_BYTES), _PCAP_HEADER_BYTES
        snap_bytes, link_word = struct.unpack_from(order + "16xII", data)
        interface = Interface(0, link_word & 0xFFFF, snap_bytes)  # the upper bits announce an FCS
        self.interfaces.append(interface)
        read_record = struct.Struct(order + "4I").unpack_from
        while True:
            if at + _RECORD_HEADER_BYTES > len(data):
                data, at = self._extended(data[at:], _RECORD_HEADER_BYTES), 0
                if not data:
                    return
            seconds, ticks, kept_bytes, frame_bytes = read_record(data, at)
            if kept_bytes > _LONGEST_RECORD_BYTES:
                raise _Damaged(f"a record claims {kept_bytes:,} bytes")
            record_bytes = _RECORD_HEADER_BYTES + kept_bytes
            if at + record_bytes > len(data):
                data, at = self._extended(data[at:], record_bytes), 0
            at += record_bytes
            yield interface, seconds * _SECOND_NS + ticks * tick_ns, data[at - kept_bytes : at], frame_bytes

    def _pcapng_frames(self, data: bytes) -> Iterator[Frame]:
        section: list[Interface] = []
        order, end = "<", 0
        read_head, read_word, packet_readers = _BLOCK_READERS[order]
        while True:
            at = end
            if at + _EMPTY_BLOCK_BYTES > len(data):
                data, at = self._extended(data[at:], _EMPTY_BLOCK_BYTES), 0
                if not data:
                    return
            kind, block_bytes = read_head(data, at)
            if kind == _SECTION:  # which reads the same in either order
                section, order = [], _byte_order(data[at + 8 : at + 12])
                read_head, read_word, packet_readers = _BLOCK_READERS[order]
                kind, block_bytes = read_head(data, at)
            if not _EMPTY_BLOCK_BYTES <= block_bytes <= _LONGEST_RECORD_BYTES or block_bytes & 3:
                raise _Damaged(f"a block claims {block_bytes:,} bytes")
            if at + block_bytes > len(data):
                data, at = self._extended(data[at:], block_bytes), 0
            end = at + block_bytes
            if read_word(data, end - 4)[0] != block_bytes:
                raise _Damaged("a block's two lengths differ")

            if kind in packet_readers:
                number, high, low, kept_bytes, frame_bytes = packet_readers[kind](data, at)
                interface = section[number] if number < len(section) else _undescribed(number)
                ticks = high << 32 | low
                time_ns = ticks * interface.tick_numerator_ns // interface.tick_denominator + interface.offset_ns
                at += _PACKET_HEADER_BYTES
            elif kind == _SIMPLE_PACKET:
                interface = section[0] if section else _undescribed(0)
                time_ns, (frame_bytes,) = None, read_word(data, at + 8)
                kept_bytes = min(frame_bytes, interface.snap_bytes or frame_bytes)
                at += _SIMPLE_HEADER_BYTES
            else:
                if kind == _INTERFACE:
                    section.append(self._add_interface(order, data[at + 8 : end - 4]))
                continue
            if at + kept_bytes > end - 4:
                raise _Damaged("a frame is longer than its block")
            yield interface, time_ns, data[at : at + kept_bytes], frame_bytes

    def _add_interface(self, order: str, body: bytes) -> Interface:
        if len(self.interfaces) == MAX_INTERFACES:
            raise _Damaged(f"it has more than {MAX_INTERFACES:,} interfaces")
        self.interfaces.append(_read_interface(len(self.interfaces), order, body))
        return self.interfaces[-1]


def _byte_order(magic: bytes) -> str:
    if magic not in _SECTION_ORDERS:
        raise _Damaged("a section names no byte order")
    return _SECTION_ORDERS[magic]


def _undescribed(number: int) -> NoReturn:
    raise _Damaged(f"a frame names interface {number:,}, which is not described")


def _read_interface(index: int, order: str, body: bytes) -> Interface:
    link_type, snap_bytes = struct.unpack_from(order + "H2xI", body)
    options = {}
    at = 8
    while at + 4 <= len(body):
        code, size_bytes = struct.unpack_from(order + "HH", body, at)
        if code == _END:
            break
        options[code] = body[at + 4 : at + 4 + size_bytes]
        at += 4 + size_bytes + -size_bytes % 4
    name = options.get(_NAME, b"")[:_LONGEST_NAME_BYTES].rstrip(b"\0").decode(errors="replace")
    (speed_bps,) = struct.unpack_from(order + "Q", options.get(_SPEED, bytes(8)))
    (offset_s,) = struct.unpack_from(order + "q", options.get(_TIME_OFFSET, bytes(8)))
    (resolution,) = struct.unpack_from("B", options.get(_TIME_RESOLUTION, b"\x06"))
    tick_ns = Fraction(_SECOND_NS, (2 if resolution & 0x80 else 10) ** (resolution & 0x7F))
    return Interface(
        index,
        link_type,
        snap_bytes,
        name or None,
        speed_bps or None,
        *tick_ns.as_integer_ratio(),
        offset_s * _SECOND_NS,
    )


@contextmanager
def open_capture(path: str, *, is_input: bool = True) -> Iterator[CaptureReader]:
    """A path of `-` is standard input. A file that emu has just written for itself is no input."""
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            if path != "-":
                file = stack.enter_context(open_input(path) if is_input else open(path, "rb"))  # noqa: SIM115
            elif sys.stdin is None or sys.stdin.isatty():
                raise InputError("nothing is piped in: name a capture, or pipe one into `emu inspect -`")
            else:
                file = cast(BufferedReader, sys.stdin.buffer)
            # A pipe may offer only one byte so far, and that is enough: no capture starts with it.
            packed = file.peek(1).startswith(_GZIP_FIRST_BYTE)
            # Unlike `read`, `read1` hands over what it unpacked before it meets a broken end.
            yield CaptureReader(stack.enter_context(gzip.open(file)).read1 if packed else file.read1, name)
    except IsADirectoryError:
        raise InputError(f"{name} is a folder: name a capture, such as one in a run's captures/") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None
