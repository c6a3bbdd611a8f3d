"""The receive buffer of a host that takes data more slowly than its link brings it. It pauses the link as it fills."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet
from emu.core.time import NEVER, wire_time_ps

if TYPE_CHECKING:
    from emu.datapath.nic.endpoint import Endpoint


class RxBuffer(Timer):
    """It has room for all that still arrives after its pause, and so never drops."""

    def __init__(
        self, events: EventQueue, rate_bps: float, xoff_bytes: i64, set_pausing: Callable[[bool], None]
    ) -> None:
        super().__init__()
        self._events = events
        self.rate_bps = rate_bps
        self._xoff_bytes = xoff_bytes
        self._set_pausing = set_pausing
        self._waiting: deque[tuple[Packet, Endpoint]] = deque()
        self._held_bytes: i64 = 0
        self._pausing = False
        self.last_taken_ps: i64 = 0

    def put(self, packet: Packet, receiver: Endpoint) -> None:
        self._waiting.append((packet, receiver))
        self._held_bytes += packet.wire_bytes - roce.PREAMBLE_IFG_BYTES
        if self.due_ps == NEVER:
            self._events.schedule(self, self._events.now_ps + wire_time_ps(packet.wire_bytes, self.rate_bps))
        if self._held_bytes > self._xoff_bytes and not self._pausing:
            self._pausing = True
            self._set_pausing(True)

    def fire(self) -> None:
        packet, receiver = self._waiting.popleft()
        self.last_taken_ps = self._events.now_ps
        self._held_bytes -= packet.wire_bytes - roce.PREAMBLE_IFG_BYTES
        if self._waiting:
            following: Packet = self._waiting[0][0]
            self._events.schedule(self, self._events.now_ps + wire_time_ps(following.wire_bytes, self.rate_bps))
        if self._pausing and self._held_bytes <= self._xoff_bytes // 2:
            self._pausing = False
            self._set_pausing(False)
        receiver.receive(packet)
