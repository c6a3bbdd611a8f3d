"""The receive buffer of a slow receiver: a host that takes in data more slowly than its link delivers it.

The buffer pauses the link above its XOFF threshold, and resumes it at half of that. It has room for everything that
arrives after the pause, so it never drops a packet.
"""

from collections import deque
from collections.abc import Callable

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet
from emu.core.time import NEVER, wire_time_ps


class RxBuffer(Timer):
    """Fires when the host has taken in the oldest packet."""

    def __init__(
        self, events: EventQueue, rate_bps: float, xoff_bytes: i64, set_pausing: Callable[[bool], None]
    ) -> None:
        super().__init__()
        self._events = events
        self.rate_bps = rate_bps
        self._xoff_bytes = xoff_bytes
        self._set_pausing = set_pausing
        self._waiting: deque[tuple[Packet, Callable[[Packet], None]]] = deque()
        self._depth_bytes: i64 = 0
        self._pausing = False
        self.last_dequeue_ps: i64 = 0

    def put(self, packet: Packet, receive: Callable[[Packet], None]) -> None:
        """Queue the packet, and call `receive` with it once the host has taken it in."""
        self._waiting.append((packet, receive))
        self._depth_bytes += packet.wire_bytes - roce.PREAMBLE_IFG_BYTES
        if self.due_ps == NEVER:
            self._events.schedule(self, self._events.now_ps + wire_time_ps(packet.wire_bytes, self.rate_bps))
        if self._depth_bytes > self._xoff_bytes and not self._pausing:
            self._pausing = True
            self._set_pausing(True)

    def fire(self) -> None:
        packet, receive = self._waiting.popleft()
        self.last_dequeue_ps = self._events.now_ps
        self._depth_bytes -= packet.wire_bytes - roce.PREAMBLE_IFG_BYTES
        if self._waiting:
            following: Packet = self._waiting[0][0]
            self._events.schedule(self, self._events.now_ps + wire_time_ps(following.wire_bytes, self.rate_bps))
        if self._pausing and self._depth_bytes <= self._xoff_bytes // 2:
            self._pausing = False
            self._set_pausing(False)
        receive(packet)
