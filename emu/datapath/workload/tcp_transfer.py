"""A transfer of bytes over emu's model of TCP."""

from emu.core.time import NEVER
from emu.datapath.connection import Connection, ConnectionSetup
from emu.datapath.nic.message import WorkRequest, WorkSource
from emu.datapath.tcp.receiver import TcpReceiver
from emu.datapath.tcp.sender import TcpSender
from emu.recording.traffic_stats import FlowStats


class TcpTransfer(Connection):
    def __init__(self, setup: ConnectionSetup) -> None:
        self._sender = TcpSender(setup.source, setup.job_work_source or _SingleWrite(setup))
        self._receiver = TcpReceiver(setup.sink)
        super().__init__(setup, self._sender, self._receiver)

    def start(self) -> None:
        self.wake()

    def awaits_response(self) -> bool:
        return self._sender.awaits_ack()

    def retransmits(self) -> int:
        return self._sender.retransmits

    def add_stats(self, stats: FlowStats) -> None:
        super().add_stats(stats)
        stats.ce_received += self._receiver.ce_received
        stats.out_of_order += self._receiver.out_of_order_packets
        stats.resent_bytes += self._sender.resent_bytes
        stats.timeouts += self._sender.timeouts


class _SingleWrite(WorkSource):
    """Posts the whole transfer as one request."""

    def __init__(self, setup: ConnectionSetup) -> None:
        self._setup = setup
        self._unposted = [WorkRequest(setup.plan.verb, setup.plan.size_bytes or NEVER)]

    def next_request(self) -> WorkRequest | None:
        return self._unposted.pop() if self._unposted else None

    def on_complete(self, request: WorkRequest) -> None:
        self._setup.end(failed=False)

    def on_failure(self) -> None:
        self._setup.end(failed=True)
