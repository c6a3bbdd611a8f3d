"""HPCC (High Precision Congestion Control; Li et al., SIGCOMM 2019), following its authors' ns-3 model.

Each ACK brings in-band telemetry: every hop's queue depth and count of bytes sent. The busiest hop's load is smoothed
over a round trip, and scales a reference window so that the load approaches `eta`. The reference is updated once per
round trip. All flows use the fabric's longest base RTT, because otherwise they would compute different loads from the
same queue. Unlike real telemetry, emu's takes no bytes on the wire.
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
    parameter_minimums: ClassVar[dict[str, object]] = {"eta": "1%", "min_rate": "1Kbps"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._full_window_bytes = context.bdp_bytes * context.longest_rtt_ps / context.base_rtt_ps
        self.window_bytes = self._full_window_bytes
        self.load = 1.0
        self._reference_bps = context.line_rate_bps  # the reference window, expressed as a rate
        self._stage = 0
        self._round_remaining_bytes: i64 = 0
        self._last_hops: list[HopTelemetry] = []

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        self._round_remaining_bytes -= ack.acked_bytes
        hops = ack.telemetry
        if not hops:
            return
        new_round = self._round_remaining_bytes < 0
        if new_round:
            self._round_remaining_bytes = ack.in_flight_bytes
        if len(hops) == len(self._last_hops):
            self._update_load(hops)
            self._update_rate(new_round)
        self._last_hops = hops

    def _update_load(self, hops: list[HopTelemetry]) -> None:
        base_rtt_ps = float(self.context.longest_rtt_ps)
        max_load = weight = 0.0
        for number, hop in enumerate(hops):
            last = self._last_hops[number]
            elapsed_ps = float(hop.time_ps - last.time_ps)
            if elapsed_ps <= 0.0:
                continue
            bytes_per_ps = hop.rate_bps / 8e12
            queued_bytes = float(min(hop.queue_bytes, last.queue_bytes))
            load = (float(hop.sent_bytes - last.sent_bytes) / elapsed_ps + queued_bytes / base_rtt_ps) / bytes_per_ps
            if load > max_load:
                max_load, weight = load, min(elapsed_ps / base_rtt_ps, 1.0)
        self.load += weight * (max_load - self.load)

    def _update_rate(self, new_round: bool) -> None:
        context = self.context
        parameters = context.parameters
        is_multiplicative = self.load >= parameters["eta"] or self._stage >= parameters["max_stage"]
        rate_bps = (
            self._reference_bps * (parameters["eta"] / self.load if is_multiplicative else 1.0)
            + parameters["additive_step"]
        )
        self.rate_bps = min(max(rate_bps, parameters["min_rate"]), context.line_rate_bps)
        self.window_bytes = self._full_window_bytes * self.rate_bps / context.line_rate_bps
        if new_round:
            self._reference_bps = self.rate_bps
            self._stage = 0 if is_multiplicative else self._stage + 1
            self.log("load", self.load)
