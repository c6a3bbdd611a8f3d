"""What an engine supplies to a Workload: the fabric between its NICs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emu.core.packet import Stage
from emu.datapath.connection import Connection
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.workload.tcp_transfer import TcpTransfer
from emu.plan.connections import ConnectionPlan

if TYPE_CHECKING:
    from emu.datapath.workload.workload import Workload


class Network:
    def route(self, sender: Endpoint, receiver: Endpoint) -> Stage:
        """The first stage of the way that the Plan gives this sender."""
        raise NotImplementedError

    def connect_tcp(self, plan: ConnectionPlan, workload: Workload) -> Connection:
        """The model, unless the engine has a TCP of its own."""
        return TcpTransfer(plan, workload)

    def send_pause(self, port: int, priority: int, quanta: int) -> None:
        raise NotImplementedError

    def end_if_stalled(self) -> None:
        """Called when a pause is renewed, which may go on for ever."""

    def set_loss(self, port: int, loss: float) -> None:
        raise NotImplementedError

    def set_down(self, port: int, down: bool) -> None:
        raise NotImplementedError

    def reroute(self, period: int, running: list[Connection]) -> None:
        """From now on, forward as in this epoch of the Plan's routing."""
        raise NotImplementedError
