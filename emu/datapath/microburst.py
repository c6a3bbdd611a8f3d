"""Records each time that a port's queues pass a threshold, and whose packets joined them meanwhile."""

from mypy_extensions import i64

from emu.core.time import NEVER
from emu.plan.ports import MicroburstMonitorPlan
from emu.recording.model import Microburst

MOST_BURSTS = 100  # per port; later ones are only counted


class MicroburstMonitor:
    def __init__(self, plan: MicroburstMonitorPlan) -> None:
        self._start_bytes: i64 = plan.start_bytes
        self._end_bytes: i64 = plan.end_bytes
        self._open: Microburst | None = None
        self.bursts: list[Microburst] = []
        self.count = 0

    def on_enqueue(self, now_ps: i64, depth_bytes: i64, connection: int, size_bytes: int) -> None:
        burst = self._open
        if burst is None:
            if depth_bytes <= self._start_bytes:
                return
            burst = self._open = Microburst(now_ps, NEVER)
            self.count += 1
            if self.count <= MOST_BURSTS:
                self.bursts.append(burst)
        burst.peak_bytes = max(burst.peak_bytes, int(depth_bytes))
        burst.bytes_by_connection[connection] = burst.bytes_by_connection.get(connection, 0) + size_bytes

    def on_dequeue(self, now_ps: i64, depth_bytes: i64) -> None:
        if self._open is not None and depth_bytes <= self._end_bytes:
            self._open.end_ps = now_ps
            self._open = None
