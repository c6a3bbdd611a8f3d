"""A rate limiter: it paces one queue pair, or all that go to one destination, as their controller says.

As a timer, it is the controller's.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.cc.base import Controller
from emu.core.events import EventQueue, Timer
from emu.core.time import NEVER, wire_time_ps
from emu.errors import ControllerError

if TYPE_CHECKING:
    from emu.datapath.nic.endpoint import Endpoint

_SLOWEST_BPS: Final = 1000.0  # whatever a controller asks for, the next packet comes within seconds


class RateLimiter(Timer):
    def __init__(self, events: EventQueue, controller: Controller, window_cap_bytes: int | None) -> None:
        super().__init__()
        self.ready_ps: i64 = 0  # when pacing lets the next packet start
        self._events = events
        self.controller = controller
        self.rate_cap_bps = controller.context.line_rate_bps
        self._window_cap_bytes = inf if window_cap_bytes is None else float(window_cap_bytes)
        # The controller's, as last read.
        self._rate_bps = controller.rate_bps
        self.window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        self._last_start_ps: i64 = 0
        self._last_wire_bytes: i64 = 0
        self.members: list[Endpoint] = []
        self.cuts: i64 = 0  # of the rate or the window
        self.first_cut_ps: i64 = NEVER

    def on_sent(self, wire_bytes: i64) -> None:
        self._last_start_ps = self._events.now_ps
        self._last_wire_bytes = wire_bytes
        self.controller.on_sent(self._last_start_ps, wire_bytes)
        self._read_controller()
        self.ready_ps = self._paced_ps()

    def refresh(self) -> None:
        """Take up whatever the controller changed, and tell the NIC if there is something to send."""
        self._read_controller()
        for member in self.members:
            if member.has_packet():
                member.nic.wake(member)

    def hold(self, held: bool) -> None:
        """While held, it lets no data go."""
        self.ready_ps = NEVER if held else self._paced_ps()
        self.refresh()

    def leave(self, member: Endpoint) -> None:
        self.members.remove(member)
        if not self.members:
            self._events.cancel(self)

    def fire(self) -> None:
        self.controller.timer_ps = NEVER
        self.controller.on_timer(self._events.now_ps)
        if self.controller.timer_ps <= self._events.now_ps:
            raise ControllerError(
                "on_timer set timer_ps to a time that is not in the future, so time would stand still"
            )
        self.refresh()

    def pacing_bps(self) -> float:
        return min(self._rate_bps, self.rate_cap_bps) if self._rate_bps > _SLOWEST_BPS else _SLOWEST_BPS

    def _read_controller(self) -> None:
        controller = self.controller
        window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        if controller.rate_bps < self._rate_bps or window_bytes < self.window_bytes:
            self.cuts += 1
            self.first_cut_ps = min(self.first_cut_ps, self._events.now_ps)
        self.window_bytes = window_bytes
        rose = controller.rate_bps > self._rate_bps
        self._rate_bps = controller.rate_bps
        if rose and controller.increase_shortens_wait and self.ready_ps != NEVER:
            # Else a flow that touched a 1 Mb/s floor would sleep for 9 ms, whatever its rate became.
            self.ready_ps = min(self.ready_ps, self._paced_ps())
        if controller.timer_ps != self.due_ps and self.members:
            if controller.timer_ps == NEVER:
                self._events.cancel(self)
            else:
                self._events.schedule(self, controller.timer_ps)

    def _paced_ps(self) -> i64:
        return self._last_start_ps + wire_time_ps(self._last_wire_bytes, self.pacing_bps())
