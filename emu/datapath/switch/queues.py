"""A port's queues, one per priority and slice, and the order in which they are served.

Strict priorities go first, the highest before the others. The rest share the link by deficit round robin.
"""

from __future__ import annotations

from mypy_extensions import i64

from emu.core.packet import PacketQueue
from emu.core.time import NEVER
from emu.datapath.switch.queue_monitor import QueueMonitor
from emu.plan.ports import PortPlan


class ClassQueue(PacketQueue):
    def __init__(self, plan: PortPlan, priority: int) -> None:
        super().__init__()
        marker = plan.markers[priority]
        self.bit: i64 = 1 << priority
        self.priority: i64 = priority
        self.sent_bytes: i64 = 0
        self.depth_bytes: i64 = 0
        self.quantum_bytes: i64 = plan.quanta_bytes[priority]  # 0 if strict
        self.credit_bytes = self.quantum_bytes
        self.following: ClassQueue | None = None
        self.kmin_bytes: i64 = NEVER if marker is None else marker.kmin_bytes
        self.kmax_bytes: i64 = NEVER if marker is None else marker.kmax_bytes
        self.pmax = 0.0 if marker is None else marker.pmax
        self.marks_at_enqueue = marker is not None and marker.at_enqueue
        self.sends_cnps = marker is not None and marker.sends_cnps
        self.ce_marks: i64 = 0
        self.gauge: QueueMonitor | None = None  # of its priority, once several have queued at its port


class Scheduler:
    def __init__(self, plan: PortPlan) -> None:
        self._first_strict: ClassQueue | None = None  # a list,
        self._turn: ClassQueue | None = None  # and a ring
        self._plan = plan
        self.queues: dict[tuple[int, int], ClassQueue] = {}

    def queue(self, priority: int, slice_number: int) -> ClassQueue:
        """A strict priority has one queue for all slices."""
        key = (priority, slice_number if self._plan.quanta_bytes[priority] else 0)
        if key not in self.queues:
            added = self.queues[key] = ClassQueue(self._plan, priority)
            if not added.quantum_bytes:
                self._chain_strict_queues()
            elif self._turn is None:
                self._turn = added.following = added
            else:
                added.following = self._turn.following
                self._turn.following = added
        return self.queues[key]

    def pick(self, paused_mask: i64) -> ClassQueue | None:
        """The queue whose first packet goes next, if any may."""
        queue = self._first_strict
        while queue is not None:
            if queue.head is not None and not queue.bit & paused_mask:
                return queue
            queue = queue.following
        queue = stop_at = self._turn
        while queue is not None:
            if queue.head is not None and not queue.bit & paused_mask:
                if queue.credit_bytes > 0:
                    self._turn = queue
                    return queue
                queue.credit_bytes += queue.quantum_bytes
                stop_at = None  # it will have its turn, however many rounds that takes
            queue = queue.following
            if queue is stop_at:
                break
        return None

    def _chain_strict_queues(self) -> None:
        self._first_strict = None
        for key in sorted(self.queues):
            queue = self.queues[key]
            if not queue.quantum_bytes:
                queue.following = self._first_strict
                self._first_strict = queue
