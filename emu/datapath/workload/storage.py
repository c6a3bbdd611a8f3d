"""NVMe over Fabrics: a command by SEND, the data by the target's WRITE or READ, and a completion by SEND.

The initiator keeps a fixed number of commands outstanding. Completions come in the order of the commands.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Timer
from emu.core.time import NEVER
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.nic.queue_pair import QueuePair
from emu.datapath.workload.roce_transfer import RoceConnection
from emu.plan.connections import ConnectionPlan, StoragePlan
from emu.recording.traffic_stats import FlowStats, LatencyHistogram

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload

COMMAND_BYTES: Final = 64
COMPLETION_BYTES: Final = 16


class _SendQueue(WorkSource):
    def __init__(self, session: StorageSession, pair: QueuePair) -> None:
        self.session = session
        self.pair = pair
        self._posted: deque[WorkRequest] = deque()

    def post(self, work: WorkRequest) -> None:
        self._posted.append(work)
        self.pair.limiter.refresh()

    def next_work(self) -> WorkRequest | None:
        return self._posted.popleft() if self._posted else None

    def on_failure(self) -> None:
        self.session.workload.end(self.session, failed=True)


class _Initiator(_SendQueue):
    def on_received(self) -> None:
        self.pair.delivered_bytes -= COMPLETION_BYTES  # only data is goodput
        self.session.on_completion()


class _Target(_SendQueue):
    def on_received(self) -> None:
        self.pair.delivered_bytes -= COMMAND_BYTES
        self.session.drive.take_command()

    def on_complete(self, work: WorkRequest) -> None:
        if work.verb == roce.READ:
            self.session.drive.take_data()


class _Drive(Timer):
    """It serves any number of commands at once, each in the same time: before a read's data, or after a write's."""

    def __init__(self, target: _SendQueue, plan: ConnectionPlan, service_ps: i64) -> None:
        super().__init__()
        self._target = target
        self._events = target.pair.events
        self._data = WorkRequest(plan.verb, plan.message_bytes)
        self._completion = WorkRequest(roce.SEND, COMPLETION_BYTES)
        self._service_ps = service_ps
        self._ready_ps: deque[int] = deque()

    def take_command(self) -> None:
        if self._data.verb == roce.READ:
            self._target.post(self._data)
        else:
            self.take_data()

    def take_data(self) -> None:
        self._ready_ps.append(self._events.now_ps + self._service_ps)
        if self.due_ps == NEVER:
            self._events.schedule(self, self._ready_ps[0])

    def fire(self) -> None:
        self._ready_ps.popleft()
        if self._data.verb == roce.WRITE:
            self._target.post(self._data)
        self._target.post(self._completion)
        if self._ready_ps:
            self._events.schedule(self, self._ready_ps[0])


class StorageSession(RoceConnection):
    def __init__(self, plan: ConnectionPlan, storage: StoragePlan, workload: Workload) -> None:
        super().__init__(plan, workload)
        reads = plan.verb == roce.WRITE
        self._initiator = _Initiator(self, self.sink_pair if reads else self.source_pair)
        self._target = _Target(self, self.source_pair if reads else self.sink_pair)
        self.drive = _Drive(self._target, plan, storage.service_ps)
        self._queue_depth = storage.queue_depth
        self._command = WorkRequest(roce.SEND, COMMAND_BYTES)
        self._unissued: i64 = NEVER if plan.size_bytes is None else plan.size_bytes // plan.message_bytes
        self._issued_ps: deque[int] = deque()
        self._latencies = LatencyHistogram()

    def start(self) -> None:
        self._target.pair.start(self._target)
        self._initiator.pair.start(self._initiator)
        for _ in range(self._queue_depth):
            self._issue()

    def on_completion(self) -> None:
        now_ps = self.workload.events.now_ps
        latency_ps = now_ps - self._issued_ps.popleft()
        if now_ps >= self.workload.window_start_ps:
            self._latencies.add(latency_ps)
        self._issue()
        if not self._issued_ps:
            self.workload.end(self, failed=False)

    def add_stats(self, tally: FlowStats) -> None:
        super().add_stats(tally)
        tally.latencies = self._latencies.merged_with(tally.latencies)

    def _issue(self) -> None:
        if self._unissued:
            self._unissued -= 1
            self._issued_ps.append(self.workload.events.now_ps)
            self._initiator.post(self._command)
