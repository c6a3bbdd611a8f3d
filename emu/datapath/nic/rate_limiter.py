"""A rate limiter: it applies one controller's rate and window to a queue pair, or to all that share a destination.

Invariants:
- The limiter acts on its own copy of the controller's rate, window and timer. Whoever calls one of the controller's
  hooks must call `refresh` afterwards.
- Pacing gives no credit: the next packet may start one packet time, at the present rate, after the last one started.
"""

from math import inf
from typing import Final

from mypy_extensions import i64

from emu.cc.base import Controller
from emu.core.events import EventQueue, Timer
from emu.core.time import NEVER, wire_time_ps
from emu.errors import ControllerError

_MIN_RATE_BPS: Final = 1000.0  # whatever a controller asks for, the next packet comes within seconds


class Paced:
    """What a rate limiter needs from each sender that it paces."""

    def wake_if_ready(self) -> None:
        """The rate or the window may have changed: ask for a turn on the link if there is a packet to send."""
        raise NotImplementedError


class RateLimiter(Timer):
    """Fires at the controller's `timer_ps`."""

    def __init__(self, events: EventQueue, controller: Controller, window_cap_bytes: int | None) -> None:
        super().__init__()
        self.ready_ps: i64 = 0  # when pacing lets the next packet start
        self._events = events
        self.controller = controller
        self.rate_cap_bps = controller.context.line_rate_bps
        self._window_cap_bytes = inf if window_cap_bytes is None else float(window_cap_bytes)
        self._rate_bps = controller.rate_bps
        self.window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        self._last_start_ps: i64 = 0
        self._last_wire_bytes: i64 = 0
        self.members: list[Paced] = []
        self.cuts: i64 = 0  # how often the rate or the window fell
        self.first_cut_ps: i64 = NEVER

    def on_sent(self, wire_bytes: i64) -> None:
        self._last_start_ps = self._events.now_ps
        self._last_wire_bytes = wire_bytes
        self.controller.on_sent(self._last_start_ps, wire_bytes)
        self._read_controller()
        self.ready_ps = self._next_start_ps()

    def refresh(self) -> None:
        """Apply whatever the controller changed, and wake the senders that have a packet."""
        self._read_controller()
        for member in self.members:
            member.wake_if_ready()

    def set_suspended(self, suspended: bool) -> None:
        """No data is sent while the limiter is suspended."""
        self.ready_ps = NEVER if suspended else self._next_start_ps()
        self.refresh()

    def remove(self, member: Paced) -> None:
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
        return min(self._rate_bps, self.rate_cap_bps) if self._rate_bps > _MIN_RATE_BPS else _MIN_RATE_BPS

    def _read_controller(self) -> None:
        controller = self.controller
        window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        if controller.rate_bps < self._rate_bps or window_bytes < self.window_bytes:
            self.cuts += 1
            self.first_cut_ps = min(self.first_cut_ps, self._events.now_ps)
        self.window_bytes = window_bytes
        rate_rose = controller.rate_bps > self._rate_bps
        self._rate_bps = controller.rate_bps
        if rate_rose and controller.increase_shortens_wait and self.ready_ps != NEVER:
            # Otherwise a flow that once fell to 1 Mb/s would wait for 9 ms, however far its rate rose meanwhile.
            self.ready_ps = min(self.ready_ps, self._next_start_ps())
        if controller.timer_ps != self.due_ps and self.members:
            if controller.timer_ps == NEVER:
                self._events.cancel(self)
            else:
                self._events.schedule(self, controller.timer_ps)

    def _next_start_ps(self) -> i64:
        return self._last_start_ps + wire_time_ps(self._last_wire_bytes, self.pacing_bps())
