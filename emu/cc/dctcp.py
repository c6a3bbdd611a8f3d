"""DCTCP (Data Center TCP; Alizadeh et al., SIGCOMM 2010) for RoCE, with the constants of Linux's tcp_dctcp.c.

Once per round trip, alpha moves toward the fraction of bytes that were marked. A mark shrinks the window by alpha / 2,
and the window then stays fixed until everything that was in flight is acknowledged. Without marks, the window grows by
one packet per round trip. Like an RDMA NIC, the sender starts at line rate, with no slow start.
"""

from collections.abc import Collection
from typing import ClassVar

from mypy_extensions import i64

from emu.cc.base import Ack, Context, Controller


class Dctcp(Controller):
    name: ClassVar[str] = "dctcp"
    needs: ClassVar[Collection[str]] = ("ecn_echo",)
    defaults: ClassVar[dict[str, object]] = {"g": "6.25%", "initial_alpha": "100%"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.wants_exact_echo = True
        self.window_bytes = context.bdp_bytes + context.mtu_bytes
        self.alpha = context.parameters["initial_alpha"]
        self._g = context.parameters["g"]
        self._round_bytes: i64 = 0  # in flight when this round began
        self._acked_bytes: i64 = 0
        self._marked_bytes: i64 = 0
        self._frozen_for_bytes: i64 = 0  # still to be acknowledged before the window moves again

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        self._update_alpha(ack)
        if self._frozen_for_bytes > 0:
            self._frozen_for_bytes -= ack.acked_bytes
        elif ack.ecn_echo:
            self._shrink(self.alpha / 2.0)
            self._frozen_for_bytes = ack.in_flight_bytes
        elif 2.0 * float(ack.in_flight_bytes + ack.acked_bytes) >= self.window_bytes:  # an idle window does not grow
            self.window_bytes += self.context.mtu_bytes * float(ack.acked_bytes) / self.window_bytes

    def on_loss(self, now_ps: i64, timed_out: bool) -> None:
        self._shrink(1.0 if timed_out else 0.5)

    def _update_alpha(self, ack: Ack) -> None:
        self._acked_bytes += ack.acked_bytes
        if ack.ecn_echo:
            self._marked_bytes += ack.acked_bytes
        if self._acked_bytes > self._round_bytes:
            self.alpha += self._g * (float(self._marked_bytes) / float(self._acked_bytes) - self.alpha)
            self._round_bytes = ack.in_flight_bytes
            self._acked_bytes = self._marked_bytes = 0
            self.log("alpha", self.alpha)

    def _shrink(self, fraction: float) -> None:
        self.window_bytes = max(self.window_bytes * (1.0 - fraction), float(self.context.mtu_bytes))
