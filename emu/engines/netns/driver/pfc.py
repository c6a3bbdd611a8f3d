"""The two ends of priority flow control (PFC) on one link. The caller supplies the I/O.

The kernel cannot delay a frame on a link. So a paused port stops one round trip after the threshold was crossed,
instead of half of one. The headroom then receives the same number of bytes as it would over a real cable.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from emu.core import roce
from emu.core.events import Callback, EventQueue, Timer
from emu.core.time import wire_time_ps
from emu.datapath.pfc import PfcReceiver
from emu.plan.ports import PortPlan


def pause_round_trip_ps(port: PortPlan, frame_bytes: int) -> int:
    """The time from when the peer starts to send the frame that crosses XOFF, until the pause reaches that peer."""
    frames_ps = wire_time_ps(frame_bytes + roce.PREAMBLE_IFG_BYTES + roce.PAUSE_WIRE_BYTES, port.rate_bps)
    response_ps = port.pfc.response_ps if port.pfc else 0
    return 2 * port.delay_ps + frames_ps + response_ps + (port.switch.latency_ps if port.switch else 0)


class PauseSender(Timer):
    """Sends XOFF and XON for one priority of an ingress port, and repeats XOFF when half its pause time has passed."""

    def __init__(self, events: EventQueue, port: PortPlan, send: Callable[[int], object]) -> None:
        super().__init__()
        self._events = events
        self._send = send
        self._refresh_ps = roce.xoff_refresh_ps(port.rate_bps)
        self.triggers_ps: deque[int] = deque()  # when each pause frame still in flight was triggered

    def on_threshold(self, trigger_ps: int, pausing: bool) -> None:
        self.triggers_ps.append(trigger_ps)
        self._send(roce.MAX_PAUSE_QUANTA if pausing else 0)
        if pausing:
            self._events.schedule(self, trigger_ps + self._refresh_ps)
        else:
            self._events.cancel(self)

    def fire(self) -> None:
        self.on_threshold(self._events.now_ps, True)


class DelayedPfcReceiver(PfcReceiver):
    """Obeys each pause frame that a port receives, at the time when it would arrive over a real cable."""

    def __init__(self, events: EventQueue, port: PortPlan, set_paused: Callable[[int, bool, bool], None]) -> None:
        super().__init__(events, port)
        self._set_paused = set_paused
        self._last_effect_ps = 0

    def on_frame(self, effect_ps: int, priority: int, quanta: int) -> None:
        self._last_effect_ps = max(effect_ps, self._last_effect_ps)
        self.events.schedule(Callback(partial(self.receive_pause, priority, quanta)), self._last_effect_ps)

    def on_pause_change(self, priority: int, paused: bool, discarding: bool) -> None:
        self._set_paused(priority, paused, discarding)
