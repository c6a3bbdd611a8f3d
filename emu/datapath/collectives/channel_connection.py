"""Carries a job's messages over one connection, and tells when each has arrived."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core.time import NEVER
from emu.datapath.collectives.chunk import Chunk, ChunkStage
from emu.datapath.connection import Connection
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.plan.connections import ConnectionPlan

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class _Part(WorkRequest):
    def __init__(self, verb: i64, size_bytes: i64, parcel: Chunk, end_bytes: i64) -> None:
        super().__init__(verb, size_bytes)
        self.parcel = parcel
        self.end_bytes = end_bytes  # in the connection's stream


class ChannelConnection(WorkSource):
    def __init__(self, plan: ConnectionPlan, workload: Workload) -> None:
        self.plan = plan
        self._workload = workload
        self._verb: i64 = plan.verb
        self._connection: Connection | None = None
        self._unsent: deque[_Part] = deque()
        self._undelivered: deque[_Part] = deque()
        self._posted_bytes: i64 = 0
        self._incomplete_bytes: i64 = plan.size_bytes or 0

    def attach(self, connection: Connection) -> None:
        self._connection = connection
        connection.sink.reader = self
        self.on_received()

    def post(self, parcel: Chunk, size_bytes: i64) -> None:
        self._posted_bytes += size_bytes
        part = _Part(self._verb, size_bytes, parcel, self._posted_bytes)
        self._unsent.append(part)
        self._undelivered.append(part)
        connection = self._connection
        if connection is not None and not connection.source.closed:
            connection.sink.awaited_bytes = min(connection.sink.awaited_bytes, part.end_bytes)
            connection.wake()

    def next_work(self) -> WorkRequest | None:
        return self._unsent.popleft() if self._unsent else None

    def on_received(self) -> None:
        assert self._connection is not None
        sink = self._connection.sink
        while self._undelivered:
            part: _Part = self._undelivered[0]
            if part.end_bytes > sink.delivered_bytes:
                sink.awaited_bytes = part.end_bytes
                return
            self._undelivered.popleft()
            part.parcel.missing_parts -= 1
            if not part.parcel.missing_parts:
                part.parcel.move_on()
        sink.awaited_bytes = NEVER

    def on_complete(self, work: WorkRequest) -> None:
        self._incomplete_bytes -= work.size_bytes
        if not self._incomplete_bytes:
            self._end(failed=False)

    def on_failure(self) -> None:
        self._end(failed=True)

    def _end(self, failed: bool) -> None:
        assert self._connection is not None
        self._workload.end(self._connection, failed)


class Crossing(ChunkStage):
    """The fabric, between two hosts on one channel. A message is split evenly over its connections."""

    def __init__(self) -> None:
        self.pipes: list[ChannelConnection] = []

    def take(self, parcel: Chunk) -> None:
        count: i64 = len(self.pipes)
        parcel.missing_parts = count
        for number in range(count):
            self.pipes[number].post(parcel, (parcel.size_bytes + number) // count)
