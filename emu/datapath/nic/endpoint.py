"""One end of a connection: a RoCE queue pair, a TCP socket, or a source or sink of probes.

Invariants:
- An endpoint belongs to one NIC and one rate limiter, from when it is made until it is closed.
- `delivered_bytes` counts only payload that has arrived in order.
"""

from __future__ import annotations

from mypy_extensions import i64

from emu.cc.base import Controller
from emu.core import packet_kinds
from emu.core.packet import NO_STAGE, Packet, Stage
from emu.core.time import NEVER
from emu.datapath.nic.message import WorkSource
from emu.datapath.nic.nic import Nic, Sender
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.plan.queue_pair import QueuePairSettings


class EndpointSetup:
    """What every kind of endpoint is made from."""

    def __init__(self, index: int, nic: Nic, limiter: RateLimiter, settings: QueuePairSettings) -> None:
        self.index = index  # the Plan's number for this queue pair
        self.nic = nic
        self.limiter = limiter
        self.settings = settings


class Endpoint(Sender):
    def __init__(self, setup: EndpointSetup) -> None:
        data_priority, ack_priority, cnp_priority = setup.nic.port.priorities_of(setup.settings)
        super().__init__(setup.limiter, data_priority)
        self.closed = False
        self.nic = setup.nic
        self.events = setup.nic.events
        self.index: i64 = setup.index
        self.route: Stage = NO_STAGE  # the first stage for the packets that it sends
        self.controller: Controller = setup.limiter.controller
        self.ack_priority: i64 = ack_priority
        self.cnp_priority: i64 = cnp_priority
        self.delivered_bytes: i64 = 0
        self.delivery_listener: WorkSource | None = None  # told when `delivered_bytes` reaches `notify_at_bytes`
        self.notify_at_bytes: i64 = NEVER
        setup.limiter.members.append(self)

    def receive(self, packet: Packet) -> None:
        """Process a packet from the peer."""
        raise NotImplementedError

    def make_cnp(self) -> Packet:
        """Make a CNP for the peer. Only needed if the controller wants CNPs."""
        raise NotImplementedError

    def wake_if_ready(self) -> None:
        if self.has_packet():
            self.nic.wake(self)

    def on_arrival(self, packet: Packet) -> None:
        """The packet's last bit has reached the host."""
        rx_buffer = self.nic.rx_buffer
        if rx_buffer is None or packet.kind & packet_kinds.CONTROL:
            self.receive(packet)
        else:
            rx_buffer.put(packet, self.receive)

    def deliver(self, size_bytes: i64) -> None:
        """Hand the application this many more bytes, which have arrived in order."""
        self.delivered_bytes += size_bytes
        if self.delivered_bytes >= self.notify_at_bytes and self.delivery_listener is not None:
            self.delivery_listener.on_received()

    def close(self) -> None:
        """Send no more data, and stop all timers."""
        self.closed = True
        self.limiter.remove(self)
