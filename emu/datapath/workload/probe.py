"""Raw frames of one size, evenly spaced and never resent, to measure latency: from first bit out to first bit in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Callback
from emu.core.packet import Packet
from emu.core.time import wire_time_ps
from emu.datapath.connection import Connection
from emu.datapath.nic.endpoint import Endpoint
from emu.plan.connections import ConnectionPlan
from emu.recording.traffic_stats import FlowStats, LatencyHistogram

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class _Prober(Endpoint):
    def __init__(self, plan: ConnectionPlan, side: int, workload: Workload) -> None:
        index = plan.queue_pairs[side]
        nic = workload.nic_of(index)
        super().__init__(nic, index, workload.limiter_of(index), nic.port.priorities_of(plan.nic))
        self._frame_bytes: i64 = plan.message_bytes
        self.unsent: i64 = 0 if side else (plan.size_bytes or 0) // plan.message_bytes
        self.probe: Probe | None = None

    def has_packet(self) -> bool:
        return self.unsent > 0 and not self.closed

    def next_packet(self) -> Packet:
        packet = Packet(self.index, roce.SEND_ONLY, 0, self._frame_bytes, self.route)
        packet.wire_bytes = self._frame_bytes + roce.PREAMBLE_IFG_BYTES
        packet.priority = self.priority
        packet.address = self.events.now_ps  # a time stamp, as a tester writes into its frames
        self.unsent -= 1
        self.limiter.on_sent(packet.wire_bytes)
        if not self.unsent and self.probe is not None:
            self.probe.on_last_sent()
        return packet

    def receive(self, packet: Packet) -> None:
        if self.probe is not None and not self.closed:
            self.delivered_bytes += packet.payload_bytes
            first_bit_ps = self.events.now_ps - wire_time_ps(packet.wire_bytes, self.nic.rate_bps)
            self.probe.on_arrival(first_bit_ps - packet.address)


class Probe(Connection):
    def __init__(self, plan: ConnectionPlan, workload: Workload) -> None:
        source, sink = _Prober(plan, 0, workload), _Prober(plan, 1, workload)
        super().__init__(plan, source, sink, workload)
        self._latencies = LatencyHistogram()
        self._patience = Callback(self._end)
        source.probe = sink.probe = self

    def start(self) -> None:
        self.source.limiter.refresh()

    def on_last_sent(self) -> None:
        events = self.workload.events
        events.schedule(self._patience, events.now_ps + self.workload.longest_rtt_ps + self.plan.nic.timeout_ps)

    def on_arrival(self, latency_ps: i64) -> None:
        if self.workload.events.now_ps >= self.workload.window_start_ps:
            self._latencies.add(latency_ps)
        if self.sink.delivered_bytes == self.plan.size_bytes:
            self._end()

    def add_stats(self, tally: FlowStats) -> None:
        super().add_stats(tally)
        tally.latencies = self._latencies.merged_with(tally.latencies)

    def _end(self) -> None:
        self.workload.events.cancel(self._patience)
        self.workload.end(self, failed=not self.sink.delivered_bytes)
