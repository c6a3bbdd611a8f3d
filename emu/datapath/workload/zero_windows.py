"""Finds the connections whose controller has closed the window for good. A run without a duration would never end."""

from collections.abc import Callable

from emu.core.events import EventQueue, Timer
from emu.core.time import SECOND
from emu.datapath.connection import Connection


class ZeroWindowMonitor(Timer):
    """Checks once a second. It abandons a connection that has a zero window twice, with no delivery in between."""

    def __init__(
        self, events: EventQueue, running: dict[int, Connection], abandon: Callable[[Connection], None]
    ) -> None:
        super().__init__()
        self._events = events
        self._running = running
        self._abandon = abandon
        self._delivered_bytes: dict[int, int] = {}  # by connection, for those with a zero window at the last check

    def start(self) -> None:
        self._events.schedule(self, min(self.due_ps, self._events.now_ps + SECOND))

    def fire(self) -> None:
        at_last_check = self._delivered_bytes
        self._delivered_bytes = {
            index: int(connection.sink.delivered_bytes)
            for index, connection in self._running.items()
            if connection.is_window_closed()
        }
        for index, delivered_bytes in self._delivered_bytes.items():
            if at_last_check.get(index) == delivered_bytes and index in self._running:
                self._abandon(self._running[index])
        if self._running:
            self.start()
