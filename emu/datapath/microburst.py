"""Records each microburst at a port, with the bytes that each connection queued during it.

A burst starts when the port's queues grow past one threshold, and ends when they drain to a second one.
"""

from mypy_extensions import i64

from emu.core.time import NEVER
from emu.plan.ports import MicroburstMonitorPlan
from emu.recording.model import Microburst

MAX_RECORDED_BURSTS = 100  # per port; later ones are only counted


class MicroburstMonitor:
    def __init__(self, plan: MicroburstMonitorPlan) -> None:
        self._start_bytes: i64 = plan.start_bytes
        self._end_bytes: i64 = plan.end_bytes
        self._current: Microburst | None = None
        self.bursts: list[Microburst] = []
        self.count = 0

    def on_enqueue(self, now_ps: i64, depth_bytes: i64, connection: int, size_bytes: int) -> None:
        burst = self._current
        if burst is None:
            if depth_bytes <= self._start_bytes:
                return
            burst = self._current = Microburst(now_ps, NEVER)
            self.count += 1
            if self.count <= MAX_RECORDED_BURSTS:
                self.bursts.append(burst)
        burst.peak_bytes = max(burst.peak_bytes, int(depth_bytes))
        burst.bytes_by_connection[connection] = burst.bytes_by_connection.get(connection, 0) + size_bytes

    def on_dequeue(self, now_ps: i64, depth_bytes: i64) -> None:
        if self._current is not None and depth_bytes <= self._end_bytes:
            self._current.end_ps = now_ps
            self._current = None
