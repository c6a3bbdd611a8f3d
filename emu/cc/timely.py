"""TIMELY (Mittal et al., SIGCOMM 2015), as stated in the DCQCN authors' 2016 comparison and in the ns-3 RDMA model.

The rate rises while the RTT is below `t_low`, and falls while it is above `t_high`. Between the two it follows the
RTT's gradient. As in the ns-3 model, the rate is updated once per round trip. The default step is 10 Mb/s on a 10 Gb/s
link, scaled to 100 Gb/s.
"""

from collections.abc import Collection
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Ack, Context, Controller

_HYPER_INCREASE_STEPS: Final = 5  # after this many increases in a row, each takes this many steps


class Timely(Controller):
    name: ClassVar[str] = "timely"
    needs: ClassVar[Collection[str]] = ("rtt",)
    defaults: ClassVar[dict[str, object]] = {
        "t_low": "50us",
        "t_high": "500us",
        "min_rtt": "20us",
        "beta": "80%",
        "sample_weight": "87.5%",
        "additive_step": "100Mbps",
        "min_rate": "1Gbps",
    }
    parameter_minimums: ClassVar[dict[str, object]] = {"min_rtt": "1ns", "min_rate": "1Kbps"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._last_rtt_ps = 0.0
        self._rtt_change_ps = 0.0
        self._consecutive_increases = 0
        self._round_remaining_bytes: i64 = 0

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        self._round_remaining_bytes -= ack.acked_bytes
        if self._round_remaining_bytes >= 0 or not ack.rtt_ps:
            return
        self._round_remaining_bytes = ack.in_flight_bytes
        rtt_ps = float(ack.rtt_ps)
        if self._last_rtt_ps:
            self._update_rate(rtt_ps)
        self._last_rtt_ps = rtt_ps
        self.log("rtt_us", rtt_ps / 1e6)

    def _update_rate(self, rtt_ps: float) -> None:
        parameters = self.context.parameters
        self._rtt_change_ps += parameters["sample_weight"] * (rtt_ps - self._last_rtt_ps - self._rtt_change_ps)
        gradient = self._rtt_change_ps / parameters["min_rtt"]
        if rtt_ps > parameters["t_high"]:
            self._decrease(parameters["beta"] * (1.0 - parameters["t_high"] / rtt_ps))
        elif rtt_ps >= parameters["t_low"] and gradient > 0.0:
            self._decrease(parameters["beta"] * gradient)
        else:
            steps = _HYPER_INCREASE_STEPS if self._consecutive_increases >= _HYPER_INCREASE_STEPS else 1
            self.rate_bps = min(self.rate_bps + steps * parameters["additive_step"], self.context.line_rate_bps)
            self._consecutive_increases += 1

    def _decrease(self, fraction: float) -> None:
        floor_bps = min(self.context.parameters["min_rate"], self.context.line_rate_bps)
        self.rate_bps = max(self.rate_bps * (1.0 - fraction), floor_bps)
        self._consecutive_increases = 0
