"""A job's message, and the places in a server where it waits its turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64, mypyc_attr

from emu.core.events import EventQueue, Timer
from emu.core.time import NEVER, wire_time_ps

if TYPE_CHECKING:
    from emu.datapath.collectives.collective import Round


@mypyc_attr(allow_interpreted_subclasses=True)  # so that a test can hold parcels back
class ChunkStage:
    """It calls the parcel's `move_on` when it is done with it."""

    def take(self, parcel: Chunk) -> None:
        raise NotImplementedError


class Chunk:
    """One chunk of one piece, on its way from one node of a group to another."""

    def __init__(self, within: Round, piece: int, chunk: int, src: int, dst: int, is_sum: bool) -> None:
        self.round = within
        self.piece = piece
        self.chunk = chunk
        self.src = src
        self.dst = dst
        self.is_sum = is_sum  # else it is the whole, being copied
        self.size_bytes: i64 = within.group.message_bytes
        self.stops: list[ChunkStage] = []
        self._passed: i64 = 0
        self.next: Chunk | None = None  # these are for whichever stops hold it
        self.due_ps: i64 = 0
        self.posted_ps: i64 = 0
        self.missing_parts: i64 = 0

    def move_on(self) -> None:
        if self._passed == len(self.stops):
            self.round.receive(self)
        else:
            self._passed += 1
            self.stops[self._passed - 1].take(self)


class Line(ChunkStage):
    """First in, first out."""

    def __init__(self, events: EventQueue) -> None:
        self.events = events
        self._timer = _LineTimer(self)
        self._head: Chunk | None = None
        self._tail: Chunk | None = None

    def hold(self, parcel: Chunk, due_ps: i64) -> None:
        parcel.due_ps = due_ps
        if self._tail is None:
            self._head = parcel
            self.events.schedule(self._timer, due_ps)
        else:
            self._tail.next = parcel
        self._tail = parcel

    def release(self) -> None:
        parcel = self._head
        assert parcel is not None
        following = self._head = parcel.next
        if following is None:
            self._tail = None
        else:
            parcel.next = None
            self.events.schedule(self._timer, following.due_ps)
        parcel.move_on()


class _LineTimer(Timer):
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line

    def fire(self) -> None:
        self._line.release()


class Wait(Line):
    """The same time for each, however many there are."""

    def __init__(self, events: EventQueue, wait_ps: i64) -> None:
        super().__init__(events)
        self._wait_ps = wait_ps

    def take(self, parcel: Chunk) -> None:
        parcel.posted_ps = self.events.now_ps + self._wait_ps
        self.hold(parcel, parcel.posted_ps)


class RateServer(Line):
    """One at a time, at a rate. A link's far end `overlaps`: it takes a parcel in while the near end sends it."""

    def __init__(self, events: EventQueue, rate_bps: float, overlaps: bool) -> None:
        super().__init__(events)
        self._rate_bps = rate_bps
        self._overlaps = overlaps
        self._free_ps: i64 = -NEVER

    def take(self, parcel: Chunk) -> None:
        takes_ps = wire_time_ps(parcel.size_bytes, self._rate_bps)
        since_ps = self.events.now_ps - takes_ps if self._overlaps else self.events.now_ps
        self._free_ps = max(self._free_ps, since_ps) + takes_ps
        self.hold(parcel, self._free_ps)
