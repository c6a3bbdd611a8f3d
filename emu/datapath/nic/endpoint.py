"""What a NIC asks of whatever sends and receives through it: a queue pair, or a source of raw frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.cc.base import Controller
from emu.core import roce
from emu.core.packet import NOWHERE, Packet, Stage
from emu.core.time import NEVER
from emu.datapath.nic.message import WorkSource
from emu.datapath.nic.rate_limiter import RateLimiter

if TYPE_CHECKING:
    from emu.datapath.nic.nic import Nic


class Endpoint:
    def __init__(self, nic: Nic, index: i64, limiter: RateLimiter, priorities: tuple[int, int, int]) -> None:
        """`priorities` are those of its data, ACKs and CNPs on the NIC's link."""
        self.limiter = limiter
        self.priority: i64 = priorities[0]
        self.listed = False  # among its NIC's senders
        self.closed = False
        self.nic = nic
        self.events = nic.events
        self.index = index
        self.route: Stage = NOWHERE
        self.controller: Controller = limiter.controller
        self.ack_priority: i64 = priorities[1]
        self.cnp_priority: i64 = priorities[2]
        self.delivered_bytes: i64 = 0
        self.reader: WorkSource | None = None  # told once `awaited_bytes` have been delivered
        self.awaited_bytes: i64 = NEVER
        limiter.members.append(self)

    def has_packet(self) -> bool:
        raise NotImplementedError

    def next_packet(self) -> Packet:
        """Take the next data packet, which starts to leave now."""
        raise NotImplementedError

    def receive(self, packet: Packet) -> None:
        raise NotImplementedError

    def make_cnp(self) -> Packet:
        raise NotImplementedError

    def arrive(self, packet: Packet) -> None:
        """The packet's last bit has reached the host."""
        rx_buffer = self.nic.rx_buffer
        if rx_buffer is None or packet.opcode >= roce.ACKNOWLEDGE:
            self.receive(packet)
        else:
            rx_buffer.put(packet, self)

    def deliver(self, size_bytes: i64) -> None:
        """So many more bytes have arrived in order."""
        self.delivered_bytes += size_bytes
        if self.delivered_bytes >= self.awaited_bytes and self.reader is not None:
            self.reader.on_received()

    def close(self) -> None:
        """Send no more data and stop all timers."""
        self.closed = True
        self.limiter.leave(self)
