"""The sending end of an open TCP connection. Like a queue pair, it draws its bytes from a WorkSource.

Invariants:
- A segment is made only when the NIC can send it, so none waits in the host.
- The window is cut at most once per window of data, whether for losses or for marks (RFC 3168).
- The window grows only while it is what limits the sender.
"""

from collections import deque

from mypy_extensions import i64

from emu.cc.reno import Reno
from emu.core import packet_kinds
from emu.core.packet import Packet
from emu.core.tcp import Segment
from emu.core.time import MICROSECOND
from emu.datapath.nic.endpoint import Endpoint, EndpointSetup
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.tcp.retransmission_timer import RetransmissionTimer
from emu.datapath.tcp.scoreboard import Scoreboard


class TcpSender(Endpoint):
    def __init__(self, setup: EndpointSetup, work_source: WorkSource) -> None:
        super().__init__(setup)
        settings, controller = setup.settings, setup.limiter.controller
        assert isinstance(controller, Reno)
        self._window: Reno = controller
        self._work_source = work_source
        self._segment_bytes: i64 = settings.mtu_bytes
        self._retries: i64 = settings.retries
        self._requests: deque[WorkRequest] = deque()
        self._scoreboard = Scoreboard()
        # Offsets in the stream.
        self._posted: i64 = 0
        self._sent: i64 = 0
        self._acked: i64 = 0
        self._completed: i64 = 0  # the end of the last request that was acknowledged in full
        self._sent_at_cut: i64 = -1
        self._sent_at_full_window: i64 = 0
        self._peak_in_flight: i64 = 0  # since the last cut
        self._restarting = False  # in the slow start that follows a timeout
        self._cwr_pending = False
        self._fast_retransmit_pending = False
        self._consecutive_timeouts: i64 = 0
        self._peer_timestamp_ps: i64 = 0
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
        if self._scoreboard.has_lost():
            return self._fast_retransmit_pending or self._window_has_room()
        return self._window_has_room() and self._unsent_bytes() > 0

    def next_packet(self) -> Packet:
        segment = self._resend() if self._scoreboard.has_lost() else self._send_new()
        segment.priority = self.priority
        segment.timestamp_ps = self.events.now_ps
        segment.echoed_timestamp_ps = self._peer_timestamp_ps
        self._peak_in_flight = max(self._peak_in_flight, self._scoreboard.in_flight)
        if not self._window_has_room():
            self._sent_at_full_window = self._sent
        self._timer.start()
        self.limiter.on_sent(segment.wire_bytes)
        return segment

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, Segment)
        self._peer_timestamp_ps = packet.timestamp_ps
        self._scoreboard.update(packet, self.events.now_ps)
        if self._scoreboard.rtt_ps:
            self._timer.add_rtt_sample(self._scoreboard.rtt_ps)
            self._window.log("rtt_us", float(self._timer.smoothed_rtt_ps) / MICROSECOND)
        self._adjust_window(packet)
        if packet.offset > self._acked:
            self._advance(packet.offset)
        self.limiter.refresh()

    def _window_has_room(self) -> bool:
        return float(self._scoreboard.in_flight + 1) <= self._window.segments

    def _unsent_bytes(self) -> i64:
        while self._posted - self._sent < self._segment_bytes:
            request = self._work_source.next_request()
            if request is None:
                break
            self._requests.append(request)
            self._posted += request.size_bytes
        return self._posted - self._sent

    def _send_new(self) -> Segment:
        segment = Segment(
            packet_kinds.TCP_DATA, self.index, self._sent, min(self._unsent_bytes(), self._segment_bytes), self.route
        )
        segment.cwr = self._cwr_pending
        self._cwr_pending = False
        self._sent += segment.payload_bytes
        self._scoreboard.add(segment.offset, self._sent, self.events.now_ps, resent=False)
        return segment

    def _resend(self) -> Segment:
        start, end = self._scoreboard.pop_lost()
        segment = Segment(packet_kinds.TCP_DATA, self.index, start, end - start, self.route)
        segment.ect = False  # RFC 3168, 6.1.5
        self._fast_retransmit_pending = False
        self.retransmits += 1
        self.resent_bytes += segment.payload_bytes
        self._scoreboard.add(start, end, self.events.now_ps, resent=True)
        if segment.offset == self._acked:
            self._timer.stop()  # so that the oldest unacknowledged segment gets a whole timeout
        return segment

    def _adjust_window(self, ack: Segment) -> None:
        window, scoreboard = self._window, self._scoreboard
        past_cut = ack.offset > self._sent_at_cut
        if scoreboard.newly_lost and ack.offset >= self._sent_at_cut:
            self._cut()
            self._fast_retransmit_pending = True
        elif ack.ece and past_cut:
            self._cut()
        elif (past_cut or self._restarting) and scoreboard.newly_delivered and self._is_window_limited():
            window.grow(self.events.now_ps, scoreboard.newly_delivered, self._timer.smoothed_rtt_ps)

    def _is_window_limited(self) -> bool:
        if self._window.in_slow_start():
            return self._window.segments < float(2 * self._peak_in_flight)
        return self._acked < self._sent_at_full_window

    def _cut(self) -> None:
        self._window.cut()
        self._sent_at_cut = self._sent
        self._peak_in_flight = 0
        self._restarting = False
        self._cwr_pending = True

    def _advance(self, acked: i64) -> None:
        self._acked = acked
        self._consecutive_timeouts = 0
        self._timer.stop()
        if self._scoreboard.in_flight:
            self._timer.start()
        while self._requests and self._completed + self._requests[0].size_bytes <= acked:
            request = self._requests.popleft()
            self._completed += request.size_bytes
            self._work_source.on_complete(request)

    def _on_timeout(self) -> None:
        self.timeouts += 1
        self._consecutive_timeouts += 1
        if self._consecutive_timeouts > self._retries:
            self._work_source.on_failure()
            return
        if self._acked >= self._sent_at_cut:
            self._cut()
        self._sent_at_cut = self._sent
        self._restarting = True
        self._window.restart()
        self._scoreboard.mark_all_lost()
        self.limiter.refresh()
