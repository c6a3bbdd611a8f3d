"""HPCC (Li et al., SIGCOMM 2019), as its authors' ns-3 model has it.

Each ACK brings every hop's queue and byte count. The busiest hop's load, smoothed over a round trip, scales a reference
window toward `eta`; the reference moves once a round trip. All flows scale by the longest base RTT, or they would
read one queue differently. The telemetry takes no bytes on the wire here.
"""

from collections.abc import Collection
from typing import ClassVar

from mypy_extensions import i64

from emu.cc.base import Ack, Context, Controller
from emu.core.packet import HopTelemetry


class Hpcc(Controller):
    name: ClassVar[str] = "hpcc"
    needs: ClassVar[Collection[str]] = ("telemetry",)
    defaults: ClassVar[dict[str, object]] = {
        "eta": "95%",
        "max_stage": 5,
        "additive_step": "40Mbps",
        "min_rate": "100Mbps",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._full_window_bytes = context.bdp_bytes * context.longest_rtt_ps / context.base_rtt_ps
        self.window_bytes = self._full_window_bytes
        self.load = 1.0
        self._reference_bps = context.line_rate_bps  # a window, kept as its rate over the base RTT
        self._stage = 0
        self._round_left_bytes: i64 = 0
        self._last_hops: list[HopTelemetry] = []

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        self._round_left_bytes -= ack.acked_bytes
        hops = ack.telemetry
        if not hops:
            return
        new_round = self._round_left_bytes < 0
        if new_round:
            self._round_left_bytes = ack.in_flight_bytes
        if len(hops) == len(self._last_hops):
            self._measure(hops)
            self._react(new_round)
        self._last_hops = hops

    def _measure(self, hops: list[HopTelemetry]) -> None:
        base_rtt_ps = float(self.context.longest_rtt_ps)
        highest = weight = 0.0
        for number, hop in enumerate(hops):
            last = self._last_hops[number]
            elapsed_ps = float(hop.time_ps - last.time_ps)
            if elapsed_ps <= 0.0:
                continue
            bytes_per_ps = hop.rate_bps / 8e12
            queued_bytes = float(min(hop.queue_bytes, last.queue_bytes))
            load = (float(hop.sent_bytes - last.sent_bytes) / elapsed_ps + queued_bytes / base_rtt_ps) / bytes_per_ps
            if load > highest:
                highest, weight = load, min(elapsed_ps / base_rtt_ps, 1.0)
        self.load += weight * (highest - self.load)

    def _react(self, new_round: bool) -> None:
        context = self.context
        parameters = context.parameters
        scales = self.load >= parameters["eta"] or self._stage >= parameters["max_stage"]
        rate_bps = (
            self._reference_bps * (parameters["eta"] / self.load if scales else 1.0) + parameters["additive_step"]
        )
        self.rate_bps = min(max(rate_bps, parameters["min_rate"]), context.line_rate_bps)
        self.window_bytes = self._full_window_bytes * self.rate_bps / context.line_rate_bps
        if new_round:
            self._reference_bps = self.rate_bps
            self._stage = 0 if scales else self._stage + 1
            self.log("load", self.load)
