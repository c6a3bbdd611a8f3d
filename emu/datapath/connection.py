"""A running connection: two endpoints, and whatever makes them send."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emu.datapath.nic.endpoint import Endpoint
from emu.plan.connections import ConnectionPlan
from emu.recording.traffic_stats import FlowStats

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class Connection:
    def __init__(self, plan: ConnectionPlan, source: Endpoint, sink: Endpoint, workload: Workload) -> None:
        self.plan = plan
        self.source = source
        self.sink = sink
        self.workload = workload  # to be told of the end

    def start(self) -> None:
        """Both endpoints have their routes by now."""
        raise NotImplementedError

    def wake(self) -> None:
        """The source has more to send."""
        self.source.limiter.refresh()

    def awaits_response(self) -> bool:
        return False

    def is_window_closed(self) -> bool:
        return self.source.limiter.window_bytes <= 0.0

    def retransmits(self) -> int:
        return 0

    def add_stats(self, tally: FlowStats) -> None:
        limiter = self.source.limiter
        tally.delivered_bytes += self.sink.delivered_bytes
        tally.window_closed = tally.window_closed or self.is_window_closed()
        tally.retransmits += self.retransmits()
        if not limiter.members or limiter.members[-1] is self.source:  # a shared limiter counts once
            tally.rate_cuts += limiter.cuts
        tally.first_cut_ps = min(tally.first_cut_ps, int(limiter.first_cut_ps))
