"""Swift (Kumar et al., SIGCOMM 2020). Only its fabric window is modelled, because emu's hosts add no delay.

Below the target delay, the window grows by `additive_step` packets per round trip. Above it, the window shrinks in
proportion to the excess, at most once per round trip. The target rises as the window falls, and a window of less than
one packet becomes pacing. Swift's target starts from a fixed base plus a term per hop. Here it starts from the path's
own RTT in an empty fabric.
"""

from collections.abc import Collection
from math import sqrt
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Ack, Context, Controller
from emu.core.time import NEVER

_MIN_PACKETS: Final = 0.001
# Flow scaling (FS): the target delay falls as the window grows from the first of these sizes to the second.
_FS_MIN_PACKETS: Final = 0.1
_FS_MAX_PACKETS: Final = 100.0


class Swift(Controller):
    name: ClassVar[str] = "swift"
    needs: ClassVar[Collection[str]] = ("rtt",)
    defaults: ClassVar[dict[str, object]] = {
        "queue_target": "5us",
        "scaling_range": "25us",
        "additive_step": 1,
        "beta": "80%",
        "max_decrease": "50%",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.packets = context.bdp_bytes / context.mtu_bytes + 1.0
        self.window_bytes = self.packets * context.mtu_bytes
        self._rtt_ps: i64 = context.base_rtt_ps
        self._last_decrease_ps: i64 = -NEVER

    def target_ps(self) -> float:
        parameters = self.context.parameters
        fraction = (1.0 / sqrt(self.packets) - 1.0 / sqrt(_FS_MAX_PACKETS)) / (
            1.0 / sqrt(_FS_MIN_PACKETS) - 1.0 / sqrt(_FS_MAX_PACKETS)
        )
        scaling_ps = parameters["scaling_range"] * min(max(fraction, 0.0), 1.0)
        return self.context.base_rtt_ps + parameters["queue_target"] + scaling_ps

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        if not ack.rtt_ps:
            return
        parameters = self.context.parameters
        self._rtt_ps = ack.rtt_ps
        delay_ps, target_ps = float(ack.rtt_ps), self.target_ps()
        if delay_ps >= target_ps:
            self._decrease(
                now_ps, min(parameters["beta"] * (delay_ps - target_ps) / delay_ps, parameters["max_decrease"])
            )
        else:
            acked_packets = float(ack.acked_bytes) / self.context.mtu_bytes
            # A larger window would gain nothing: the link cannot send more than this within the target delay.
            max_packets = self.context.line_rate_bps * target_ps / 8e12 / self.context.wire_bytes + 1.0
            grown = self.packets + parameters["additive_step"] * acked_packets / max(self.packets, 1.0)
            self._resize(min(grown, max_packets))
        self.log("rtt_us", delay_ps / 1e6)

    def on_loss(self, now_ps: i64, timed_out: bool) -> None:
        self._decrease(now_ps, self.context.parameters["max_decrease"])

    def _decrease(self, now_ps: i64, fraction: float) -> None:
        if now_ps - self._last_decrease_ps >= self._rtt_ps:
            self._last_decrease_ps = now_ps
            self._resize(max(self.packets * (1.0 - fraction), _MIN_PACKETS))

    def _resize(self, packets: float) -> None:
        context = self.context
        self.packets = packets
        self.window_bytes = packets * context.mtu_bytes
        paced_bps = packets * context.wire_bytes * 8e12 / float(self._rtt_ps)
        self.rate_bps = min(paced_bps, context.line_rate_bps) if packets < 1.0 else context.line_rate_bps
