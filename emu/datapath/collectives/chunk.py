"""A chunk, which is one message of a collective, and the stages in a server where it waits.

A chunk passes through its stages in order, and the round that it belongs to receives it after the last one. It is in
one stage at a time.
"""

from __future__ import annotations

from mypy_extensions import i64, mypyc_attr

from emu.core.events import EventQueue, Timer
from emu.core.time import NEVER, wire_time_ps


@mypyc_attr(allow_interpreted_subclasses=True)  # so that a test can delay chunks
class ChunkStage:
    def accept(self, chunk: Chunk) -> None:
        """Take the chunk, and call its `advance` when this stage is done with it."""
        raise NotImplementedError


class Chunk:
    """One message from node `src` of a group to node `dst`.

    The layout cuts the data into pieces, and each piece is sent as one or more chunks, which `index` numbers.
    """

    def __init__(
        self, receiver: ChunkStage, size_bytes: i64, piece: int, index: int, src: int, dst: int, is_partial_sum: bool
    ) -> None:
        self.receiver = receiver  # takes the chunk after all its stages
        self.size_bytes = size_bytes
        self.piece = piece
        self.index = index
        self.src = src
        self.dst = dst
        self.is_partial_sum = is_partial_sum  # otherwise it is a finished result that is being broadcast
        self.stages: list[ChunkStage] = []
        self._stages_passed: i64 = 0
        # The stages keep their own state for this chunk here.
        self.next: Chunk | None = None
        self.due_ps: i64 = 0
        self.posted_ps: i64 = 0
        self.missing_fragments: i64 = 0

    def advance(self) -> None:
        """Move on to the next stage."""
        if self._stages_passed == len(self.stages):
            self.receiver.accept(self)
        else:
            self._stages_passed += 1
            self.stages[self._stages_passed - 1].accept(self)


class ChunkQueue(ChunkStage):
    """A stage that releases its chunks first in, first out, each at a time that the subclass sets."""

    def __init__(self, events: EventQueue) -> None:
        self.events = events
        self._timer = _ReleaseTimer(self)
        self._head: Chunk | None = None
        self._tail: Chunk | None = None

    def enqueue(self, chunk: Chunk, due_ps: i64) -> None:
        chunk.due_ps = due_ps
        if self._tail is None:
            self._head = chunk
            self.events.schedule(self._timer, due_ps)
        else:
            self._tail.next = chunk
        self._tail = chunk

    def release(self) -> None:
        chunk = self._head
        assert chunk is not None
        following = self._head = chunk.next
        if following is None:
            self._tail = None
        else:
            chunk.next = None
            self.events.schedule(self._timer, following.due_ps)
        chunk.advance()


class _ReleaseTimer(Timer):
    def __init__(self, queue: ChunkQueue) -> None:
        super().__init__()
        self._queue = queue

    def fire(self) -> None:
        self._queue.release()


class PostingDelay(ChunkQueue):
    """The fixed time that it takes to post a chunk, however many others are waiting."""

    def __init__(self, events: EventQueue, delay_ps: i64) -> None:
        super().__init__(events)
        self._delay_ps = delay_ps

    def accept(self, chunk: Chunk) -> None:
        chunk.posted_ps = self.events.now_ps + self._delay_ps
        self.enqueue(chunk, chunk.posted_ps)


class RateServer(ChunkQueue):
    """A queueing server, such as a GPU's link or a CPU core: it serves one chunk at a time, at a fixed rate.

    The receiving end of a link `overlaps` with the stage before it: it takes a chunk in while that stage sends it.
    """

    def __init__(self, events: EventQueue, rate_bps: float, overlaps: bool) -> None:
        super().__init__(events)
        self._rate_bps = rate_bps
        self._overlaps = overlaps
        self._free_ps: i64 = -NEVER

    def accept(self, chunk: Chunk) -> None:
        service_ps = wire_time_ps(chunk.size_bytes, self._rate_bps)
        earliest_start_ps = self.events.now_ps - service_ps if self._overlaps else self.events.now_ps
        self._free_ps = max(self._free_ps, earliest_start_ps) + service_ps
        self.enqueue(chunk, self._free_ps)
