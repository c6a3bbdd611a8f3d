"""A flow: bytes from one host to another, cut into messages, on a connection of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emu.core import roce
from emu.core.events import Callback
from emu.core.time import NEVER
from emu.nic.message import MessageSource
from emu.nic.nic import Nic
from emu.nic.queue_pair import QueuePair
from emu.scenario.plan import FlowPlan

if TYPE_CHECKING:
    from emu.traffic.workload import Workload


class Flow(MessageSource):
    def __init__(self, plan: FlowPlan, source_nic: Nic, sink_nic: Nic, workload: Workload) -> None:
        self.plan = plan
        self._workload = workload
        self.source = QueuePair(source_nic, 2 * plan.index, plan.nic, plan.first_psn)
        self.sink = QueuePair(sink_nic, 2 * plan.index + 1, plan.nic, plan.first_psn)
        if plan.rate_bps is not None:
            self.source.rate_cap_bps = plan.rate_bps
        self.initiator = self.sink if plan.verb == roce.READ else self.source
        self._posted_bytes = 0
        self._completed_bytes = 0
        self.finished_ps = NEVER
        self.failed = False
        workload.events.schedule(Callback(self._start), plan.start_ps)

    def next_message_bytes(self) -> int:
        size_bytes = self.plan.message_bytes
        if self.plan.size_bytes is not None:
            size_bytes = min(size_bytes, self.plan.size_bytes - self._posted_bytes)
        self._posted_bytes += size_bytes
        return size_bytes

    def on_complete(self, size_bytes: int) -> None:
        self._completed_bytes += size_bytes
        if self._completed_bytes == self.plan.size_bytes:
            self.finished_ps = self._workload.events.now_ps
            self._end()

    def on_failure(self) -> None:
        self.failed = True
        self._end()

    def _start(self) -> None:
        self.initiator.start(self.plan.verb, self)

    def _end(self) -> None:
        self.source.close()
        self.sink.close()
        self._workload.on_flow_ended()
