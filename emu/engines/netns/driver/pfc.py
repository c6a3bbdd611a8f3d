"""The two ends of PFC on one link. No I/O: the driver supplies what sends a frame and what holds a port.

The kernel cannot delay a frame, so the sender acts one round trip after the trigger instead of half of one. The same
bytes then land in the headroom as on a real cable.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from emu.core import roce
from emu.core.events import Callback, EventQueue, Timer
from emu.core.time import wire_time_ps
from emu.datapath.pfc import PfcReceiver
from emu.plan.ports import PortPlan


def round_trip_ps(pauser: PortPlan, frame_bytes: int) -> int:
    """From when the frame that crosses a port's threshold starts to leave the peer, to when the pause is there."""
    frames_ps = wire_time_ps(frame_bytes + roce.PREAMBLE_IFG_BYTES + roce.PAUSE_WIRE_BYTES, pauser.rate_bps)
    response_ps = pauser.pfc.response_ps if pauser.pfc else 0
    return 2 * pauser.delay_ps + frames_ps + response_ps + (pauser.switch.latency_ps if pauser.switch else 0)


class PauseAgent(Timer):
    """Sends XOFF and XON for one priority of an ingress port, and repeats XOFF at half its time."""

    def __init__(self, events: EventQueue, port: PortPlan, send: Callable[[int], object]) -> None:
        super().__init__()
        self._events = events
        self._send = send
        self._refresh_ps = roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, port.rate_bps) // 2
        self.triggers_ps: deque[int] = deque()  # of the frames sent and not yet received

    def on_threshold(self, trigger_ps: int, pausing: bool) -> None:
        self.triggers_ps.append(trigger_ps)
        self._send(roce.MAX_PAUSE_QUANTA if pausing else 0)
        if pausing:
            self._events.schedule(self, trigger_ps + self._refresh_ps)
        else:
            self._events.cancel(self)

    def fire(self) -> None:
        self.on_threshold(self._events.now_ps, True)


class PausedPort(PfcReceiver):
    """Obeys each pause frame that a port receives, at the time when it would have come."""

    def __init__(self, events: EventQueue, port: PortPlan, hold: Callable[[int, bool, bool], None]) -> None:
        super().__init__(events, port)
        self._hold = hold
        self._last_effect_ps = 0

    def on_frame(self, effect_ps: int, priority: int, quanta: int) -> None:
        self._last_effect_ps = max(effect_ps, self._last_effect_ps)
        self.events.schedule(Callback(partial(self.receive_pause, priority, quanta)), self._last_effect_ps)

    def on_pause_change(self, priority: int, paused: bool, discarding: bool) -> None:
        self._hold(priority, paused, discarding)
