"""Between the NICs and the kernel: frames out through packet sockets, and packets in after their path's delay."""

import socket
from collections import deque

from emu.core.events import Timer
from emu.core.packet import Packet
from emu.core.time import wire_time_ps
from emu.nic.nic import Outlet
from emu.scenario.ideal import transit_ps
from emu.scenario.plan import PortPlan
from emu.traffic.workload import Workload
from emu.wire.templates import Framer


class SocketOutlet(Outlet):
    def __init__(self, sender: socket.socket, framer: Framer) -> None:
        self._send = sender.send
        self._frame = framer.frame

    def transmit(self, packet: Packet) -> None:
        self._send(self._frame(packet))


class DelayLine(Timer):
    """Holds one path's packets for the time that the kernel does not spend: propagation, latency and serialisation."""

    def __init__(self, workload: Workload, path: list[PortPlan]) -> None:
        super().__init__()
        self._events = workload.events
        self._deliver = workload.deliver
        self._path = path
        self._times_by_size: dict[int, tuple[int, int]] = {}
        self._last_due_ps = 0
        self.packets: deque[tuple[int, Packet]] = deque()

    def put(self, packet: Packet, seen_ps: int) -> None:
        size = packet.wire_bytes
        if size not in self._times_by_size:
            self._times_by_size[size] = (transit_ps(self._path, size), wire_time_ps(size, self._path[-1].rate_bps))
        delay_ps, last_link_ps = self._times_by_size[size]
        # A short packet would otherwise overtake the long one before it.
        self._last_due_ps = max(seen_ps + delay_ps, self._last_due_ps + last_link_ps)
        if not self.packets:
            self._events.schedule(self, self._last_due_ps)
        self.packets.append((self._last_due_ps, packet))

    def fire(self) -> None:
        packet = self.packets.popleft()[1]
        if self.packets:
            self._events.schedule(self, self.packets[0][0])
        self._deliver(packet)
