"""A running connection: two queue pairs, and the bytes that one hands the other, cut into messages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.time import NEVER
from emu.nic.message import MessageSource
from emu.nic.queue_pair import QueuePair
from emu.scenario.plan import ConnectionPlan
from emu.traffic.tally import Tally

if TYPE_CHECKING:
    from emu.traffic.workload import Workload


class Connection(MessageSource):
    def __init__(self, plan: ConnectionPlan, source: QueuePair, sink: QueuePair, workload: Workload) -> None:
        self.plan = plan
        self.source = source
        self.sink = sink
        self.initiator = sink if plan.verb == roce.READ else source
        self._workload = workload
        self._message_bytes: i64 = plan.message_bytes
        self._unposted_bytes: i64 = NEVER if plan.size_bytes is None else plan.size_bytes
        self._incomplete_bytes = self._unposted_bytes

    def next_message_bytes(self) -> i64:
        size_bytes = min(self._message_bytes, self._unposted_bytes)
        self._unposted_bytes -= size_bytes
        return size_bytes

    def on_complete(self, size_bytes: i64) -> None:
        self._incomplete_bytes -= size_bytes
        if not self._incomplete_bytes:
            self._workload.end(self, failed=False)

    def on_failure(self) -> None:
        self._workload.end(self, failed=True)

    def add_to(self, tally: Tally) -> None:
        source, sink = self.source, self.sink
        tally.delivered_bytes += sink.delivered_bytes
        tally.retransmits += source.retransmits + sink.retransmits
        tally.ce_received += sink.notifier.marks_seen
        tally.cnps_received += source.cnps_received
        tally.rate_cuts += source.rate_cuts
        if self.initiator.requester is not None:
            tally.timeouts += self.initiator.requester.timeouts
