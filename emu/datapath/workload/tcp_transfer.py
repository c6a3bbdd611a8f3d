"""A connection of the TCP model, and the bytes that one end hands the other."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emu.core.time import NEVER
from emu.datapath.connection import Connection
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.tcp.receiver import TcpReceiver
from emu.datapath.tcp.sender import TcpSender
from emu.plan.connections import ConnectionPlan
from emu.recording.traffic_stats import FlowStats

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class TcpTransfer(Connection):
    def __init__(self, plan: ConnectionPlan, workload: Workload) -> None:
        near, far = plan.src_qp, plan.dst_qp
        stream = workload.pipes.get(plan.index) or _OnePiece(plan, workload)
        self._sender = TcpSender(workload.nic_of(near), near, plan.nic, workload.limiter_of(near), stream)
        self._receiver = TcpReceiver(workload.nic_of(far), far, plan.nic, workload.limiter_of(far))
        super().__init__(plan, self._sender, self._receiver, workload)

    def start(self) -> None:
        self.wake()

    def awaits_response(self) -> bool:
        return self._sender.awaits_ack()

    def retransmits(self) -> int:
        return self._sender.retransmits

    def add_stats(self, tally: FlowStats) -> None:
        super().add_stats(tally)
        tally.ce_received += self._receiver.ce_received
        tally.out_of_order += self._receiver.out_of_order_packets
        tally.resent_bytes += self._sender.resent_bytes
        tally.timeouts += self._sender.timeouts


class _OnePiece(WorkSource):
    def __init__(self, plan: ConnectionPlan, workload: Workload) -> None:
        self._index = plan.index
        self._workload = workload
        self._pieces = [WorkRequest(plan.verb, plan.size_bytes or NEVER)]

    def next_work(self) -> WorkRequest | None:
        return self._pieces.pop() if self._pieces else None

    def on_complete(self, work: WorkRequest) -> None:
        self._workload.end(self._workload.running[self._index], failed=False)

    def on_failure(self) -> None:
        self._workload.end(self._workload.running[self._index], failed=True)
