"""Ends the connections that a controller has stopped for good. Without a duration, the run would wait for ever."""

from collections.abc import Callable

from emu.core.events import EventQueue, Timer
from emu.core.time import SECOND
from emu.datapath.connection import Connection


class ClosedWindows(Timer):
    """Once a second, it looks for those that have a window of 0 and have delivered nothing since it last looked."""

    def __init__(
        self, events: EventQueue, running: dict[int, Connection], abandon: Callable[[Connection], None]
    ) -> None:
        super().__init__()
        self._events = events
        self._running = running
        self._abandon = abandon
        self._delivered_bytes: dict[int, int] = {}  # of those that were closed then

    def watch(self) -> None:
        self._events.schedule(self, min(self.due_ps, self._events.now_ps + SECOND))

    def fire(self) -> None:
        before = self._delivered_bytes
        self._delivered_bytes = {
            index: int(each.sink.delivered_bytes) for index, each in self._running.items() if each.is_window_closed()
        }
        for index, delivered_bytes in self._delivered_bytes.items():
            if before.get(index) == delivered_bytes and index in self._running:
                self._abandon(self._running[index])
        if self._running:
            self.watch()
