"""The TCP sender's scoreboard: which segments are in flight, and which are lost.

The model assumes that a path never reorders, so a segment is lost once a segment that was sent after it is
acknowledged. That is RACK (RFC 8985) with no reordering window, and it also finds lost retransmissions.
"""

from collections import deque
from heapq import heappop, heappush

from mypy_extensions import i64

from emu.core.tcp import Segment


class _SentSegment:
    def __init__(self, start: i64, end: i64, time_ps: i64, resent: bool) -> None:
        self.start = start
        self.end = end
        self.time_ps = time_ps
        self.resent = resent


class Scoreboard:
    def __init__(self) -> None:
        self._unacked: deque[_SentSegment] = deque()  # in the order of sending
        self._lost: list[tuple[int, int]] = []  # a heap
        self.in_flight: i64 = 0
        # What the last ACK showed.
        self.newly_delivered: i64 = 0
        self.newly_lost: i64 = 0
        self.rtt_ps: i64 = 0  # 0 if the ACK gave no sample; a resent segment never gives one

    def add(self, start: i64, end: i64, now_ps: i64, resent: bool) -> None:
        self._unacked.append(_SentSegment(start, end, now_ps, resent))
        self.in_flight += 1

    def has_lost(self) -> bool:
        return len(self._lost) > 0

    def pop_lost(self) -> tuple[int, int]:
        """Remove the earliest lost segment, and return its start and end offsets."""
        return heappop(self._lost)

    def mark_all_lost(self) -> None:
        self._mark_lost(self.in_flight)

    def update(self, ack: Segment, now_ps: i64) -> None:
        self.newly_delivered = self.rtt_ps = 0
        self.newly_lost = self._count_overtaken(ack)
        self._mark_lost(self.newly_lost)
        while self.in_flight:
            sent = self._unacked[0]
            if not ack.acknowledges(sent.start, sent.end):
                break
            self._unacked.popleft()
            self.in_flight -= 1
            self.newly_delivered += 1
            if not sent.resent:
                self.rtt_ps = now_ps - sent.time_ps
        # A timeout may have given up on segments that were only late.
        while self._lost and ack.acknowledges(self._lost[0][0], self._lost[0][1]):
            heappop(self._lost)

    def _count_overtaken(self, ack: Segment) -> i64:
        """How many segments in flight were sent before the first one that this ACK covers."""
        for position, sent in enumerate(self._unacked):
            if ack.acknowledges(sent.start, sent.end):
                return position
        return 0

    def _mark_lost(self, count: i64) -> None:
        self.in_flight -= count
        for _ in range(count):
            sent = self._unacked.popleft()
            heappush(self._lost, (int(sent.start), int(sent.end)))
