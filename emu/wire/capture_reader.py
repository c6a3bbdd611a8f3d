"""Reads pcap and pcapng files, gzipped or not, one frame at a time and without seeking.

Every length in a file is checked before it is used, and every step consumes bytes, so a damaged file cannot cause a
hang.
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
_MAX_RECORD_BYTES = 2**24  # Wireshark's own limit for a block
_MAX_NAME_BYTES = 256
_CHUNK_BYTES = 2**16
_SECOND_NS = 10**9
_GZIP_FIRST_BYTE = b"\x1f"
_PCAP_MAGICS = {  # the byte order, and the nanoseconds per tick
    b"\xd4\xc3\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\xc3\xd4": (">", 1000),
    b"\x4d\x3c\xb2\xa1": ("<", 1),
    b"\xa1\xb2\x3c\x4d": (">", 1),
}
_UNSUPPORTED_COMPRESSIONS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zX": "xz",
    b"\x04\x22\x4d\x18": "lz4",
    b"BZh9": "bzip2",
}
_SECTION_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_END, _NAME, _SPEED, _TIME_RESOLUTION, _TIME_OFFSET = 0, 2, 8, 9, 14
_PCAP_HEADER_BYTES, _RECORD_HEADER_BYTES = 24, 16
_EMPTY_BLOCK_BYTES, _PACKET_HEADER_BYTES, _SIMPLE_HEADER_BYTES = 12, 28, 12
_BLOCK_READERS = {  # by byte order: unpackers for a block's header, a word, and each kind of timed packet block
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
    index: int  # unique across all sections of the file
    link_type: int
    snap_bytes: int
    name: str | None = None
    speed_bps: int | None = None
    tick_numerator_ns: int = 1000
    tick_denominator: int = 1
    offset_ns: int = 0


# The frame's interface, its time in nanoseconds if it has one, the captured bytes, and its original length.
CapturedFrame = tuple[Interface, int | None, bytes, int]


class _DamagedFileError(Exception):
    """The rest of the file cannot be trusted."""


class CaptureReader:
    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read = read
        self.name = name
        self.file_format = ""
        self.interfaces: list[Interface] = []
        self.read_error: str | None = None  # why the frames ended before the file did

    def frames(self) -> Iterator[CapturedFrame]:
        count = 0
        try:
            for frame in self._frames_by_format():
                count += 1
                yield frame
        except EOFError:
            if not self.interfaces:
                raise InputError(f"{self.name} is too short to be a capture: it ends inside its header") from None
            self.read_error = f"The file is cut short after frame {count:,}"
        except (_DamagedFileError, zlib.error, gzip.BadGzipFile, struct.error) as error:
            reason = "a block is too short for its kind" if isinstance(error, struct.error) else error
            if not count:
                raise InputError(f"{self.name} cannot be read: {reason}") from None
            self.read_error = f"The file cannot be read past frame {count:,} ({reason})"

    def _frames_by_format(self) -> Iterator[CapturedFrame]:
        data = self._read_at_least(b"", 4)
        magic = data[:4]
        if magic in _PCAP_MAGICS:
            self.file_format = "pcap"
            return self._pcap_frames(data, *_PCAP_MAGICS[magic])
        if magic == _SECTION.to_bytes(4, "big"):
            self.file_format = "pcapng"
            return self._pcapng_frames(data)
        if not magic:
            raise InputError(f"{self.name} is empty")
        if compression := _UNSUPPORTED_COMPRESSIONS.get(magic):
            raise InputError(
                f"{self.name} is compressed with {compression}: pipe `{compression} -dc` into `emu inspect -`"
            )
        raise InputError(f"{self.name} is not a pcap or pcapng capture")

    def _read_at_least(self, data: bytes, min_bytes: int) -> bytes:
        """Extend `data` to at least `min_bytes`. Returns no bytes if the file ends cleanly here."""
        parts, size_bytes = [data], len(data)
        while size_bytes < min_bytes and (part := self._read(_CHUNK_BYTES)):
            parts.append(part)
            size_bytes += len(part)
        if 0 < size_bytes < min_bytes:
            raise EOFError
        return b"".join(parts)

    def _pcap_frames(self, data: bytes, order: str, tick_ns: int) -> Iterator[CapturedFrame]:
        data, offset = self._read_at_least(data, _PCAP_HEADER_BYTES), _PCAP_HEADER_BYTES
        snap_bytes, link_word = struct.unpack_from(order + "16xII", data)
        interface = Interface(0, link_word & 0xFFFF, snap_bytes)  # the upper bits say whether frames include the FCS
        self.interfaces.append(interface)
        read_record = struct.Struct(order + "4I").unpack_from
        while True:
            if offset + _RECORD_HEADER_BYTES > len(data):
                data, offset = self._read_at_least(data[offset:], _RECORD_HEADER_BYTES), 0
                if not data:
                    return
            seconds, ticks, captured_bytes, frame_bytes = read_record(data, offset)
            if captured_bytes > _MAX_RECORD_BYTES:
                raise _DamagedFileError(f"a record claims {captured_bytes:,} bytes")
            record_bytes = _RECORD_HEADER_BYTES + captured_bytes
            if offset + record_bytes > len(data):
                data, offset = self._read_at_least(data[offset:], record_bytes), 0
            offset += record_bytes
            yield interface, seconds * _SECOND_NS + ticks * tick_ns, data[offset - captured_bytes : offset], frame_bytes

    def _pcapng_frames(self, data: bytes) -> Iterator[CapturedFrame]:
        section: list[Interface] = []
        order, end = "<", 0
        read_head, read_word, packet_readers = _BLOCK_READERS[order]
        while True:
            offset = end
            if offset + _EMPTY_BLOCK_BYTES > len(data):
                data, offset = self._read_at_least(data[offset:], _EMPTY_BLOCK_BYTES), 0
                if not data:
                    return
            kind, block_bytes = read_head(data, offset)
            if kind == _SECTION:  # this type number reads the same in either byte order
                section, order = [], _byte_order(data[offset + 8 : offset + 12])
                read_head, read_word, packet_readers = _BLOCK_READERS[order]
                kind, block_bytes = read_head(data, offset)
            if not _EMPTY_BLOCK_BYTES <= block_bytes <= _MAX_RECORD_BYTES or block_bytes & 3:
                raise _DamagedFileError(f"a block claims {block_bytes:,} bytes")
            if offset + block_bytes > len(data):
                data, offset = self._read_at_least(data[offset:], block_bytes), 0
            end = offset + block_bytes
            if read_word(data, end - 4)[0] != block_bytes:
                raise _DamagedFileError("a block's two lengths differ")

            if kind in packet_readers:
                number, high, low, captured_bytes, frame_bytes = packet_readers[kind](data, offset)
                interface = section[number] if number < len(section) else _raise_unknown_interface(number)
                ticks = high << 32 | low
                time_ns = ticks * interface.tick_numerator_ns // interface.tick_denominator + interface.offset_ns
                offset += _PACKET_HEADER_BYTES
            elif kind == _SIMPLE_PACKET:
                interface = section[0] if section else _raise_unknown_interface(0)
                time_ns, (frame_bytes,) = None, read_word(data, offset + 8)
                captured_bytes = min(frame_bytes, interface.snap_bytes or frame_bytes)
                offset += _SIMPLE_HEADER_BYTES
            else:
                if kind == _INTERFACE:
                    section.append(self._add_interface(order, data[offset + 8 : end - 4]))
                continue
            if offset + captured_bytes > end - 4:
                raise _DamagedFileError("a frame is longer than its block")
            yield interface, time_ns, data[offset : offset + captured_bytes], frame_bytes

    def _add_interface(self, order: str, body: bytes) -> Interface:
        if len(self.interfaces) == MAX_INTERFACES:
            raise _DamagedFileError(f"it has more than {MAX_INTERFACES:,} interfaces")
        self.interfaces.append(_read_interface(len(self.interfaces), order, body))
        return self.interfaces[-1]


def _byte_order(magic: bytes) -> str:
    if magic not in _SECTION_ORDERS:
        raise _DamagedFileError("a section has no valid byte-order mark")
    return _SECTION_ORDERS[magic]


def _raise_unknown_interface(number: int) -> NoReturn:
    raise _DamagedFileError(f"a frame names interface {number:,}, which is not described")


def _read_interface(index: int, order: str, body: bytes) -> Interface:
    link_type, snap_bytes = struct.unpack_from(order + "H2xI", body)
    options = {}
    offset = 8
    while offset + 4 <= len(body):
        code, size_bytes = struct.unpack_from(order + "HH", body, offset)
        if code == _END:
            break
        options[code] = body[offset + 4 : offset + 4 + size_bytes]
        offset += 4 + size_bytes + -size_bytes % 4
    name = options.get(_NAME, b"")[:_MAX_NAME_BYTES].rstrip(b"\0").decode(errors="replace")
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
    """Open a capture. A path of `-` is standard input.

    Set `is_input` to False for a file that emu itself has just written, which under sudo only root may be able to read.
    """
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            if path != "-":
                file = stack.enter_context(open_input(path) if is_input else open(path, "rb"))  # noqa: SIM115
            elif sys.stdin is None or sys.stdin.isatty():
                raise InputError("nothing is piped in: name a capture, or pipe one into `emu inspect -`")
            else:
                file = cast(BufferedReader, sys.stdin.buffer)
            # A pipe may have only one byte ready. That is enough, because no capture starts with gzip's first byte.
            is_gzipped = file.peek(1).startswith(_GZIP_FIRST_BYTE)
            # Unlike `read`, `read1` returns what it has decompressed before it reaches a truncated end.
            yield CaptureReader(stack.enter_context(gzip.open(file)).read1 if is_gzipped else file.read1, name)
    except IsADirectoryError:
        raise InputError(f"{name} is a folder: name a capture, such as one in a run's captures/") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None
