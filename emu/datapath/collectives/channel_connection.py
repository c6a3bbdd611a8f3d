"""Carries a job's chunks across the fabric.

A channel between two hosts has one or more connections. Each chunk is split evenly over them, and it advances when its
last fragment has been delivered.
"""

from collections import deque

from mypy_extensions import i64

from emu.core.time import NEVER
from emu.datapath.collectives.chunk import Chunk, ChunkStage
from emu.datapath.connection import Connection
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.plan.connections import ConnectionPlan


class _Fragment(WorkRequest):
    def __init__(self, verb: i64, size_bytes: i64, chunk: Chunk, end_offset: i64) -> None:
        super().__init__(verb, size_bytes)
        self.chunk = chunk
        self.end_offset = end_offset  # in the connection's byte stream


class ChannelConnection(WorkSource):
    """The application at both ends of one of a channel's connections.

    Fragments may be posted before the connection has started. They wait here until `attach` is called.
    """

    def __init__(self, plan: ConnectionPlan) -> None:
        self.plan = plan
        self._verb: i64 = plan.verb
        self._connection: Connection | None = None
        self._unsent: deque[_Fragment] = deque()
        self._undelivered: deque[_Fragment] = deque()
        self._posted_bytes: i64 = 0
        self._incomplete_bytes: i64 = plan.size_bytes or 0

    def attach(self, connection: Connection) -> None:
        self._connection = connection
        connection.sink.delivery_listener = self
        self.on_received()

    def post(self, chunk: Chunk, size_bytes: i64) -> None:
        self._posted_bytes += size_bytes
        fragment = _Fragment(self._verb, size_bytes, chunk, self._posted_bytes)
        self._unsent.append(fragment)
        self._undelivered.append(fragment)
        connection = self._connection
        if connection is not None and not connection.source.closed:
            connection.sink.notify_at_bytes = min(connection.sink.notify_at_bytes, fragment.end_offset)
            connection.wake()

    def next_request(self) -> WorkRequest | None:
        return self._unsent.popleft() if self._unsent else None

    def on_received(self) -> None:
        assert self._connection is not None
        sink = self._connection.sink
        while self._undelivered:
            fragment: _Fragment = self._undelivered[0]
            if fragment.end_offset > sink.delivered_bytes:
                sink.notify_at_bytes = fragment.end_offset
                return
            self._undelivered.popleft()
            fragment.chunk.missing_fragments -= 1
            if not fragment.chunk.missing_fragments:
                fragment.chunk.advance()
        sink.notify_at_bytes = NEVER

    def on_complete(self, request: WorkRequest) -> None:
        self._incomplete_bytes -= request.size_bytes
        if not self._incomplete_bytes:
            self._end(failed=False)

    def on_failure(self) -> None:
        self._end(failed=True)

    def _end(self, failed: bool) -> None:
        assert self._connection is not None
        self._connection.setup.end(failed)


class FabricStage(ChunkStage):
    """The stage in which a chunk crosses the fabric, on one channel between two hosts."""

    def __init__(self) -> None:
        self.connections: list[ChannelConnection] = []

    def accept(self, chunk: Chunk) -> None:
        count: i64 = len(self.connections)
        chunk.missing_fragments = count
        for number in range(count):
            self.connections[number].post(chunk, (chunk.size_bytes + number) // count)
