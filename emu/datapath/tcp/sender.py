"""The sending end of an open connection. It draws its bytes in pieces from a WorkSource, as a queue pair does.

A segment is made only when the NIC can send it, so none waits in the host. The window is cut at most once for each
window of data, whether for losses or for marks (RFC 3168), and grows only while it is what holds the sender back.
"""

from collections import deque

from mypy_extensions import i64

from emu.cc.reno import Reno
from emu.core.packet import Packet
from emu.core.tcp import DATA, Segment, wire_bytes
from emu.core.time import MICROSECOND
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.nic.nic import Nic
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.datapath.tcp.retransmission_timer import RetransmissionTimer
from emu.datapath.tcp.scoreboard import Scoreboard
from emu.plan.queue_pair import QueuePairSettings


class TcpSender(Endpoint):
    def __init__(
        self, nic: Nic, index: i64, settings: QueuePairSettings, limiter: RateLimiter, source: WorkSource
    ) -> None:
        super().__init__(nic, index, limiter, nic.port.priorities_of(settings))
        assert isinstance(limiter.controller, Reno)
        self._window: Reno = limiter.controller
        self._source = source
        self._segment_bytes: i64 = settings.mtu_bytes
        self._retries: i64 = settings.retries
        self._pieces: deque[WorkRequest] = deque()
        self._board = Scoreboard()
        # Offsets in the stream.
        self._drawn: i64 = 0
        self._sent: i64 = 0
        self._acked: i64 = 0
        self._completed: i64 = 0  # the end of the last piece that was acknowledged whole
        self._sent_at_cut: i64 = -1
        self._sent_at_full_window: i64 = 0
        self._peak_in_flight: i64 = 0  # since the last cut
        self._restarting = False  # in the slow start that follows a timeout
        self._owes_cwr = False
        self._owes_fast_retransmit = False
        self._silent_timeouts: i64 = 0
        self._peer_stamp_ps: i64 = 0
        self.retransmits: i64 = 0
        self.resent_bytes: i64 = 0
        self.timeouts: i64 = 0
        self._timer = RetransmissionTimer(self.events, settings.timeout_ps, self._on_timeout)

    def close(self) -> None:
        super().close()
        self.events.cancel(self._timer)

    def awaits_ack(self) -> bool:
        return self._acked < self._sent

    def has_packet(self) -> bool:
        if self.closed:
            return False
        if self._board.has_lost():
            return self._owes_fast_retransmit or self._has_room()
        return self._has_room() and self._unsent_bytes() > 0

    def next_packet(self) -> Packet:
        segment = self._resend() if self._board.has_lost() else self._send_new()
        segment.wire_bytes = wire_bytes(segment.payload_bytes, 0)
        segment.priority = self.priority
        segment.stamp_ps = self.events.now_ps
        segment.echoed_stamp_ps = self._peer_stamp_ps
        self._peak_in_flight = max(self._peak_in_flight, self._board.in_flight)
        if not self._has_room():
            self._sent_at_full_window = self._sent
        self._timer.start()
        self.limiter.on_sent(segment.wire_bytes)
        return segment

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, Segment)
        self._peer_stamp_ps = packet.stamp_ps
        self._board.update(packet, self.events.now_ps)
        if self._board.rtt_ps:
            self._timer.measure(self._board.rtt_ps)
            self._window.log("rtt_us", float(self._timer.smoothed_rtt_ps) / MICROSECOND)
        self._adjust_window(packet)
        if packet.offset > self._acked:
            self._advance(packet.offset)
        self.limiter.refresh()

    def _has_room(self) -> bool:
        return float(self._board.in_flight + 1) <= self._window.segments

    def _unsent_bytes(self) -> i64:
        while self._drawn - self._sent < self._segment_bytes:
            piece = self._source.next_work()
            if piece is None:
                break
            self._pieces.append(piece)
            self._drawn += piece.size_bytes
        return self._drawn - self._sent

    def _send_new(self) -> Segment:
        segment = Segment(self.index, DATA, self._sent, min(self._unsent_bytes(), self._segment_bytes), self.route)
        segment.cwr = self._owes_cwr
        self._owes_cwr = False
        self._sent += segment.payload_bytes
        self._board.add(segment.offset, self._sent, self.events.now_ps, False)
        return segment

    def _resend(self) -> Segment:
        start, end = self._board.take_lost()
        segment = Segment(self.index, DATA, start, end - start, self.route)
        segment.ect = False  # RFC 3168, 6.1.5
        self._owes_fast_retransmit = False
        self.retransmits += 1
        self.resent_bytes += segment.payload_bytes
        self._board.add(start, end, self.events.now_ps, True)
        if segment.offset == self._acked:
            self._timer.stop()  # so that the segment which the timer guards gets a whole timeout
        return segment

    def _adjust_window(self, ack: Segment) -> None:
        window, board = self._window, self._board
        past_cut = ack.offset > self._sent_at_cut
        if board.newly_lost and ack.offset >= self._sent_at_cut:
            self._cut()
            self._owes_fast_retransmit = True
        elif ack.ece and past_cut:
            self._cut()
        elif (past_cut or self._restarting) and board.newly_delivered and self._is_window_limited():
            window.grow(self.events.now_ps, board.newly_delivered, self._timer.smoothed_rtt_ps)

    def _is_window_limited(self) -> bool:
        if self._window.in_slow_start():
            return self._window.segments < float(2 * self._peak_in_flight)
        return self._acked < self._sent_at_full_window

    def _cut(self) -> None:
        self._window.cut()
        self._sent_at_cut = self._sent
        self._peak_in_flight = 0
        self._restarting = False
        self._owes_cwr = True

    def _advance(self, acked: i64) -> None:
        self._acked = acked
        self._silent_timeouts = 0
        self._timer.stop()
        if self._board.in_flight:
            self._timer.start()
        while self._pieces and self._completed + self._pieces[0].size_bytes <= acked:
            piece = self._pieces.popleft()
            self._completed += piece.size_bytes
            self._source.on_complete(piece)

    def _on_timeout(self) -> None:
        self.timeouts += 1
        self._silent_timeouts += 1
        if self._silent_timeouts > self._retries:
            self._source.on_failure()
            return
        if self._acked >= self._sent_at_cut:
            self._cut()
        self._sent_at_cut = self._sent
        self._restarting = True
        self._window.restart()
        self._board.lose_all()
        self.limiter.refresh()
