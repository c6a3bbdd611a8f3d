"""Times the stalls that losses cause: from a connection's last delivery before a resend, to its next one.

It looks four times a round trip, so that packets pay nothing for it, and less often while nothing moves at all.
"""

from mypy_extensions import i64

from emu.core.events import EventQueue, Timer
from emu.core.time import wire_time_ps
from emu.datapath.connection import Connection
from emu.recording.traffic_stats import StallStats


class _Progress:
    def __init__(self, now_ps: i64) -> None:
        self.time_ps = now_ps
        self.delivered_bytes: i64 = 0
        self.retransmits = 0


def _delivered_bytes(connection: Connection) -> i64:
    return connection.sink.delivered_bytes + connection.source.delivered_bytes


class Stalls(Timer):
    def __init__(self, events: EventQueue, running: dict[int, Connection], rtt_ps: i64) -> None:
        super().__init__()
        self._events = events
        self._running = running
        self._interval_ps: i64 = rtt_ps // 4 + 1
        self._last_move_ps: i64 = 0
        self._progress: dict[int, _Progress] = {}
        self._spans: list[tuple[int, int]] = []  # in which any was stalled: in order, and apart
        self._tally = StallStats()

    def watch(self, connection: Connection) -> None:
        now_ps = self._last_move_ps = self._events.now_ps
        self._progress[connection.plan.index] = _Progress(now_ps)
        if self.due_ps > now_ps + self._interval_ps:
            self._events.schedule(self, now_ps + self._interval_ps)

    def forget(self, connection: Connection) -> None:
        progress = self._progress.pop(connection.plan.index)
        is_stuck = connection.awaits_response() and _delivered_bytes(connection) == progress.delivered_bytes
        now_ps = self._events.now_ps
        paced_ps = wire_time_ps(connection.plan.nic.full_wire_bytes, connection.source.limiter.pacing_bps())
        if is_stuck and now_ps - progress.time_ps > 8 * self._interval_ps + 2 * paced_ps:
            self._add(connection.plan.flow, int(progress.time_ps), int(now_ps))
            self._tally.all_ended = False
        else:
            self._note(connection, progress)

    def finish(self) -> StallStats:
        for connection in self._running.values():
            self.forget(connection)
        self._tally.total_ps = sum([end_ps - start_ps for start_ps, end_ps in self._spans])
        return self._tally

    def fire(self) -> None:
        now_ps = self._events.now_ps
        for index, connection in self._running.items():
            progress = self._progress[index]
            delivered_bytes = _delivered_bytes(connection)
            if delivered_bytes != progress.delivered_bytes:
                progress.delivered_bytes = delivered_bytes
                self._last_move_ps = now_ps
                self._note(connection, progress)
            elif not connection.awaits_response():
                self._note(connection, progress)
        if self._running:
            self._events.schedule(self, now_ps + max(self._interval_ps, (now_ps - self._last_move_ps) // 256))

    def _note(self, connection: Connection, progress: _Progress) -> None:
        now_ps, retransmits = self._events.now_ps, connection.retransmits()
        if retransmits > progress.retransmits and now_ps - progress.time_ps > 2 * self._interval_ps:
            self._add(connection.plan.flow, int(progress.time_ps), int(now_ps))
        progress.time_ps = now_ps
        progress.retransmits = retransmits

    def _add(self, flow: int, start_ps: int, end_ps: int) -> None:
        self._tally.by_flow_ps[flow] += end_ps - start_ps
        self._tally.longest_ps = max(self._tally.longest_ps, end_ps - start_ps)
        while self._spans and self._spans[-1][1] >= start_ps:
            start_ps = min(start_ps, self._spans.pop()[0])
        self._spans.append((start_ps, end_ps))
