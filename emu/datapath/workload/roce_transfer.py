"""RoCE connections: two queue pairs, and the bytes that one hands the other, cut into messages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.time import NEVER
from emu.datapath.connection import Connection
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.nic.queue_pair import QueuePair
from emu.plan.connections import ConnectionPlan
from emu.recording.traffic_stats import FlowStats

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class RoceConnection(Connection):
    def __init__(self, plan: ConnectionPlan, workload: Workload) -> None:
        self.source_pair = _make_queue_pair(plan, 0, workload)
        self.sink_pair = _make_queue_pair(plan, 1, workload)
        super().__init__(plan, self.source_pair, self.sink_pair, workload)

    def awaits_response(self) -> bool:
        return _awaits_answer(self.source_pair) or _awaits_answer(self.sink_pair)

    def retransmits(self) -> int:
        return self.source_pair.retransmits + self.sink_pair.retransmits

    def add_stats(self, tally: FlowStats) -> None:
        super().add_stats(tally)
        tally.ce_received += self.sink_pair.notifier.ce_received
        tally.cnps_received += self.source_pair.cnps_received
        for pair in (self.source_pair, self.sink_pair):
            tally.out_of_order += pair.responder.out_of_order_packets
            tally.naks += pair.responder.naks_sent
            tally.resent_bytes += pair.resent_bytes
            if pair.requester is not None:
                tally.timeouts += pair.requester.timeouts
                tally.out_of_order += pair.requester.early_responses
                tally.naks += pair.requester.rereads


def _awaits_answer(pair: QueuePair) -> bool:
    return pair.requester is not None and pair.requester.acked_seq < pair.requester.high_seq


def _make_queue_pair(plan: ConnectionPlan, side: int, workload: Workload) -> QueuePair:
    index = plan.queue_pairs[side]
    return QueuePair(workload.nic_of(index), index, plan.nic, workload.limiter_of(index), plan.first_psn)


class Transfer(RoceConnection):
    def start(self) -> None:
        source = self.workload.pipes.get(self.plan.index) or _Pieces(self)
        (self.sink_pair if self.plan.verb == roce.READ else self.source_pair).start(source)


class _Pieces(WorkSource):
    def __init__(self, transfer: Transfer) -> None:
        plan = transfer.plan
        self._transfer = transfer
        self._whole = WorkRequest(plan.verb, plan.message_bytes)
        self._unposted_bytes: i64 = NEVER if plan.size_bytes is None else plan.size_bytes
        self._incomplete_bytes = self._unposted_bytes

    def next_work(self) -> WorkRequest | None:
        if not self._unposted_bytes:
            return None
        work = self._whole
        if self._unposted_bytes < work.size_bytes:
            work = WorkRequest(work.verb, self._unposted_bytes)
        self._unposted_bytes -= work.size_bytes
        return work

    def on_complete(self, work: WorkRequest) -> None:
        self._incomplete_bytes -= work.size_bytes
        if not self._incomplete_bytes:
            self._transfer.workload.end(self._transfer, failed=False)

    def on_failure(self) -> None:
        self._transfer.workload.end(self._transfer, failed=True)
