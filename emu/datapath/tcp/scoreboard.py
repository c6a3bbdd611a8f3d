"""Which of a sender's segments are in flight, and which are lost.

A path never reorders, so a segment is lost once one that was sent after it is acknowledged. That is RACK (RFC 8985)
with no reordering window, and it finds lost retransmissions too.
"""

from collections import deque
from heapq import heappop, heappush

from mypy_extensions import i64

from emu.core.tcp import Segment


class _Sent:
    def __init__(self, start: i64, end: i64, time_ps: i64, resent: bool) -> None:
        self.start = start
        self.end = end
        self.time_ps = time_ps
        self.resent = resent


class Scoreboard:
    def __init__(self) -> None:
        self._flight: deque[_Sent] = deque()  # in the order of sending
        self._lost: list[tuple[int, int]] = []  # a heap
        self.in_flight: i64 = 0
        # What the last ACK showed.
        self.newly_delivered: i64 = 0
        self.newly_lost: i64 = 0
        self.rtt_ps: i64 = 0  # 0 if it timed nothing, as a resent segment does not

    def add(self, start: i64, end: i64, now_ps: i64, resent: bool) -> None:
        self._flight.append(_Sent(start, end, now_ps, resent))
        self.in_flight += 1

    def has_lost(self) -> bool:
        return len(self._lost) > 0

    def take_lost(self) -> tuple[int, int]:
        """The earliest in the stream."""
        return heappop(self._lost)

    def lose_all(self) -> None:
        self._lose(self.in_flight)

    def update(self, ack: Segment, now_ps: i64) -> None:
        self.newly_delivered = self.rtt_ps = 0
        self.newly_lost = self._overtaken(ack)
        self._lose(self.newly_lost)
        while self.in_flight:
            sent = self._flight[0]
            if not ack.acknowledges(sent.start, sent.end):
                break
            self._flight.popleft()
            self.in_flight -= 1
            self.newly_delivered += 1
            if not sent.resent:
                self.rtt_ps = now_ps - sent.time_ps
        # A timeout may have given up on segments that were only late.
        while self._lost and ack.acknowledges(self._lost[0][0], self._lost[0][1]):
            heappop(self._lost)

    def _overtaken(self, ack: Segment) -> i64:
        """How many were sent before the first that this acknowledges."""
        for position, sent in enumerate(self._flight):
            if ack.acknowledges(sent.start, sent.end):
                return position
        return 0

    def _lose(self, count: i64) -> None:
        self.in_flight -= count
        for _ in range(count):
            sent = self._flight.popleft()
            heappush(self._lost, (int(sent.start), int(sent.end)))
