"""The two ends of PFC on one link. No I/O: the driver supplies what sends a frame and what holds a port.

The kernel cannot delay a frame, so the sender acts one round trip after the trigger instead of half of one. The same
bytes then land in the headroom as on a real cable.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from emu.core import roce
from emu.core.events import Callback, EventQueue, Timer
from emu.core.time import NEVER, wire_time_ps
from emu.scenario.plan import PortPlan


def round_trip_ps(pauser: PortPlan, frame_bytes: int) -> int:
    """From when the frame that crosses a port's threshold starts to leave the peer, to when the pause is there."""
    frames_ps = wire_time_ps(frame_bytes + roce.GAP_BYTES + roce.PAUSE_WIRE_BYTES, pauser.rate_bps)
    return 2 * pauser.delay_ps + frames_ps + (pauser.switch.latency_ps if pauser.switch else 0)


class PauseAgent(Timer):
    """Sends XOFF and XON for an ingress port, and repeats XOFF at half its time."""

    def __init__(self, events: EventQueue, port: PortPlan, send: Callable[[int], object]) -> None:
        super().__init__()
        self._events = events
        self._send = send
        self._refresh_ps = roce.quanta_ps(roce.MAX_PAUSE_QUANTA, port.rate_bps) // 2
        self.triggers_ps: deque[int] = deque()  # of the frames sent and not yet received
        self.sent_frames = 0

    def on_threshold(self, trigger_ps: int, pausing: bool) -> None:
        self.triggers_ps.append(trigger_ps)
        self.sent_frames += 1
        self._send(roce.MAX_PAUSE_QUANTA if pausing else 0)
        if pausing:
            self._events.schedule(self, trigger_ps + self._refresh_ps)
        else:
            self._events.cancel(self)

    def fire(self) -> None:
        self.on_threshold(self._events.now_ps, True)


class PausedPort(Timer):
    """Obeys the pause frames that a port receives. As a timer, it is the pause's expiry."""

    def __init__(self, events: EventQueue, port: PortPlan, hold: Callable[[bool], None]) -> None:
        super().__init__()
        self._events = events
        self._rate_bps = port.rate_bps
        self._hold = hold
        self._last_effect_ps = 0
        self._paused_since_ps = NEVER
        self._earlier_pauses_ps = 0

    @property
    def paused_ps(self) -> int:
        return self._earlier_pauses_ps + max(self._events.now_ps - self._paused_since_ps, 0)

    def on_frame(self, effect_ps: int, quanta: int) -> None:
        self._last_effect_ps = max(effect_ps, self._last_effect_ps)
        self._events.schedule(Callback(partial(self._obey, quanta)), self._last_effect_ps)

    def fire(self) -> None:
        self._obey(0)

    def _obey(self, quanta: int) -> None:
        now_ps = self._events.now_ps
        was_paused = self._paused_since_ps != NEVER
        if quanta:
            self._events.schedule(self, now_ps + roce.quanta_ps(quanta, self._rate_bps))
            if not was_paused:
                self._paused_since_ps = now_ps
                self._hold(True)
        elif was_paused:
            self._events.cancel(self)
            self._earlier_pauses_ps = self.paused_ps
            self._paused_since_ps = NEVER
            self._hold(False)
