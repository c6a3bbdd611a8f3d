"""What one place saw of one flow: its counts, its rate, and which packets came again.

A packet that comes after a later one was resent if its tap has seen it before, if a NAK asked for it, or if the packets
after it come again too. Otherwise it was overtaken on the way, as under spraying.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from emu.inspect.opcodes import STREAMS, Meaning

if TYPE_CHECKING:
    from emu.inspect.flows import Flow

_LONGEST_GO_BACK_PSNS = 2**20  # further back lies a new connection on the same queue pair number
_REMEMBERED_GAP_PSNS = 2048
_GAP_MASK = 2**_REMEMBERED_GAP_PSNS - 1
_PATH_MTUS_BYTES = (256, 512, 1024, 2048, 4096)
_RETH = struct.Struct(">Q4xI")


@dataclass(slots=True)
class Counts:
    roce_frames: int = 0
    roce_bytes: int = 0
    ce_frames: int = 0
    cnps: int = 0
    naks: int = 0
    rnr_naks: int = 0
    resent_frames: int = 0
    overtaken_frames: int = 0
    bad_icrcs: int = 0
    unchecked_icrcs: int = 0


@dataclass(slots=True)
class Sampled:
    """The traffic that a tap's samples stand for."""

    frames: int = 0
    size_bytes: int = 0
    first_bytes: int = 0  # of the first datagram, which were sent before the time that is measured


class Tap:
    __slots__ = (
        *("_gaps", "_late", "_latest_read"),
        *("counts", "first_ns", "flow", "high_seqs", "interface", "largest_bytes", "last_ns", "sampled"),
    )

    def __init__(self, interface: int, flow: "Flow | None") -> None:
        self.interface = interface
        self.flow = flow  # None gathers the frames for which the table had no room
        self.counts = Counts()
        self.first_ns: int | None = None
        self.last_ns = self.largest_bytes = 0
        self.sampled: Sampled | None = None
        self.high_seqs: list[int | None] = [None] * len(STREAMS)
        self._latest_read: tuple[int, int, int] | None = None
        self._gaps = (0, 0, 0)  # a stream, a PSN, and a bit for each PSN before that one which has not come
        self._late = (0, 0)  # the last of a run of packets that were taken for overtaken, and their number

    @property
    def link_bytes(self) -> int:
        return self.sampled.size_bytes if self.sampled else self.counts.roce_bytes

    @property
    def has_reads(self) -> bool:
        return self._latest_read is not None

    def goes_back(self, meaning: Meaning, seq: int, extension: bytes) -> bool:
        high_seq = self.high_seqs[meaning.stream]
        if high_seq is not None:
            if 0 <= high_seq - seq < _LONGEST_GO_BACK_PSNS:
                return True
            if 1 < seq - high_seq < _REMEMBERED_GAP_PSNS:
                stream, gap_seq, missing = self._gaps
                is_near = stream == meaning.stream and 0 <= seq - gap_seq < _REMEMBERED_GAP_PSNS
                earlier = (missing & _GAP_MASK) << seq - gap_seq if is_near else 0
                self._gaps = (meaning.stream, seq, earlier | (1 << seq - high_seq) - 2)
        if meaning.read_at is not None and len(extension) >= meaning.read_at + _RETH.size:
            address, size_bytes = _RETH.unpack_from(extension, meaning.read_at)
            read = (seq, address, size_bytes)
            if self._latest_read and _asks_for_the_rest(self._latest_read, read):
                return True
            self._latest_read = read
        self.high_seqs[meaning.stream] = seq
        return False

    def count_late(self, meaning: Meaning, seq: int, was_asked_for: bool) -> None:
        """Of a packet that goes back."""
        if self.sampled:
            return  # an agent does not keep its samples in order
        stream, gap_seq, missing = self._gaps
        is_first_copy = stream == meaning.stream and gap_seq > seq and missing >> gap_seq - seq & 1
        if is_first_copy:
            self._gaps = (stream, gap_seq, missing ^ 1 << gap_seq - seq)
        late_seq, late_frames = self._late
        late_frames *= seq == late_seq + 1
        # A READ request skips a PSN for each response, so a gap before one says nothing.
        if is_first_copy and not was_asked_for and meaning.read_at is None:
            self.counts.overtaken_frames += 1
            self._late = (seq, late_frames + 1)
        else:
            self.counts.overtaken_frames -= late_frames
            self.counts.resent_frames += late_frames + 1
            self._late = (0, 0)


def span_ns(taps: Sequence[Tap]) -> tuple[int, int] | None:
    """When the first and the last frame came."""
    timed = [(tap.first_ns, tap.last_ns) for tap in taps if tap.first_ns is not None]
    return (min(first for first, _ in timed), max(last for _, last in timed)) if timed else None


def rate_gbps(taps: Sequence[Tap], size_bytes: int | None = None) -> float | None:
    """Between N time stamps only N - 1 frames are sent, so one is left out."""
    first_ns, last_ns = span_ns(taps) or (0, 0)
    if first_ns == last_ns:
        return None
    outside_bytes = max(tap.sampled.first_bytes if tap.sampled else tap.largest_bytes for tap in taps)
    size_bytes = sum(tap.link_bytes for tap in taps) if size_bytes is None else size_bytes
    return 8 * max(size_bytes - outside_bytes, 0) / (last_ns - first_ns)


def _asks_for_the_rest(earlier: tuple[int, int, int], later: tuple[int, int, int]) -> bool:
    """A READ takes a PSN per response, so one that is resumed part-way has a PSN that no request had before."""
    psns, skipped_bytes, grown_bytes = (new - old for old, new in zip(earlier, later, strict=True))
    return skipped_bytes == -grown_bytes and any(skipped_bytes == psns * mtu for mtu in _PATH_MTUS_BYTES)
