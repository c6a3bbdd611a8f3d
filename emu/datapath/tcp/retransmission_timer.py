"""TCP's retransmission timer (RFC 6298).

As in Linux, the minimum timeout is a lower bound on the variance term, and not on the whole timeout.
"""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from emu.core.events import EventQueue, Timer
from emu.core.time import NEVER, SECOND

_MAX_BACKOFF_PS: Final = 120 * SECOND


class RetransmissionTimer(Timer):
    def __init__(self, events: EventQueue, min_timeout_ps: i64, on_expiry: Callable[[], None]) -> None:
        super().__init__()
        self._events = events
        self._min_timeout_ps = min_timeout_ps
        self._on_expiry = on_expiry
        self._deadline_ps: i64 = NEVER  # most ACKs only postpone this, which needs no work in the event queue
        self._timeout_ps = min_timeout_ps
        self._rtt_variation_ps: i64 = 0
        self.smoothed_rtt_ps: i64 = 0

    def add_rtt_sample(self, rtt_ps: i64) -> None:
        if self.smoothed_rtt_ps:
            error_ps = rtt_ps - self.smoothed_rtt_ps
            self._rtt_variation_ps += (max(error_ps, -error_ps) - self._rtt_variation_ps) >> 2
            self.smoothed_rtt_ps += error_ps >> 3
        else:
            self.smoothed_rtt_ps = rtt_ps
            self._rtt_variation_ps = rtt_ps >> 1
        self._timeout_ps = self.smoothed_rtt_ps + max(4 * self._rtt_variation_ps, self._min_timeout_ps)

    def start(self) -> None:
        """Start the timer, unless it is already running."""
        if self._deadline_ps == NEVER:
            self._deadline_ps = self._events.now_ps + self._timeout_ps
            if self._deadline_ps < self.due_ps:
                self._events.schedule(self, self._deadline_ps)

    def stop(self) -> None:
        self._deadline_ps = NEVER

    def fire(self) -> None:
        if self._deadline_ps <= self._events.now_ps:
            self._deadline_ps = NEVER
            if self._timeout_ps < _MAX_BACKOFF_PS:
                self._timeout_ps *= 2
            self._on_expiry()
        elif self._deadline_ps != NEVER:
            self._events.schedule(self, self._deadline_ps)
