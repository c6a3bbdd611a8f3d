"""Keeps the heap small. All that takes the same time ends in the order it began, so one FIFO per duration will do.

A fabric has few distinct durations: a frame size's time on a link, with or without the cable behind it. Each has one
lane, and only a lane's first entry is in the heap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core.events import EventQueue, Timer
from emu.core.rng import Rng
from emu.datapath.delay_line import DelayLine

if TYPE_CHECKING:
    from emu.datapath.switch.port import Port


class BusyLane(Timer):
    """Ports that are sending a frame. They are free again before anything else happens in that instant."""

    def __init__(self, events: EventQueue, takes_ps: i64) -> None:
        super().__init__()
        self.early = True
        self._events = events
        self._takes_ps = takes_ps
        self._head: Port | None = None
        self._tail: Port | None = None

    def add(self, port: Port) -> None:
        port.free_ps = self._events.now_ps + self._takes_ps
        tail = self._tail
        if tail is None:
            self._head = port
            self._events.schedule(self, port.free_ps)
        else:
            tail.next_busy = port
        self._tail = port

    def fire(self) -> None:
        port = self._head
        assert port is not None
        following = self._head = port.next_busy
        if following is None:
            self._tail = None
        else:
            port.next_busy = None
            self._events.schedule(self, following.free_ps)
        port.send_next()


class Timing:
    """The two lanes for frames of one size on one kind of link."""

    def __init__(self, wire_bytes: i64, busy: BusyLane, arrival: DelayLine) -> None:
        self.wire_bytes = wire_bytes
        self.busy = busy
        self.arrival = arrival


class Lanes:
    def __init__(self, events: EventQueue, dice: Rng) -> None:
        self._events = events
        self._dice = dice
        self._busy: dict[int, BusyLane] = {}
        self._arrival: dict[int, DelayLine] = {}

    def timing(self, wire_bytes: i64, sending_ps: int, arriving_ps: int) -> Timing:
        if sending_ps not in self._busy:
            self._busy[sending_ps] = BusyLane(self._events, sending_ps)
        return Timing(wire_bytes, self._busy[sending_ps], self.arrival(arriving_ps))

    def arrival(self, takes_ps: int) -> DelayLine:
        if takes_ps not in self._arrival:
            self._arrival[takes_ps] = DelayLine(self._events, self._dice, takes_ps)
        return self._arrival[takes_ps]

    def drain(self) -> int:
        """Empty every cable, and count the RoCE packets that were on them."""
        count = 0
        for lane in self._arrival.values():
            while lane.packets.head is not None:
                count += lane.packets.pop().sender >= 0
        return count
