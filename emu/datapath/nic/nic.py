"""A host's port: one packet at a time at line rate, CNPs and ACKs first, then queue pairs in turn.

A pause holds its own priority only, lets the packet on the wire finish, and earns no credit.
"""

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet, PacketQueue
from emu.core.time import NEVER, wire_time_ps
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.nic.rx_buffer import RxBuffer
from emu.plan.ports import PortPlan


class Nic(Timer):
    def __init__(self, events: EventQueue, port: PortPlan) -> None:
        super().__init__()
        self.events = events
        self.rate_bps = float(port.rate_bps)
        self._senders: list[Endpoint] = []
        self._turn: i64 = 0
        self._control_mask: i64 = 0  # a bit for each priority with an ACK or a CNP waiting
        self._paused_mask: i64 = 0
        self._wire_free_ps: i64 = 0
        self.sent_packets: i64 = 0
        self.sent_wire_bytes: i64 = 0
        self.sent_cnps: i64 = 0
        self.rx_buffer: RxBuffer | None = None  # only a slow receiver needs one
        self._control = [PacketQueue() for _ in range(roce.PRIORITIES)]
        self.port = port

    def set_paused(self, paused_mask: i64) -> None:
        released = self._paused_mask & ~paused_mask
        self._paused_mask = paused_mask
        if released:
            self._wake_at(self.events.now_ps)

    def send_control(self, packet: Packet) -> None:
        bit: i64 = 1 << packet.priority
        now_ps = self.events.now_ps
        if self._wire_free_ps <= now_ps < self.due_ps and not bit & self._paused_mask:
            # Nothing else is waiting for the wire, so this needs no event.
            self._transmit(packet)
            if self.due_ps < self._wire_free_ps:
                self.events.schedule(self, self._wire_free_ps)
        else:
            self._control[packet.priority].append(packet)
            self._control_mask |= bit
            self._wake_at(now_ps)

    def wake(self, sender: Endpoint) -> None:
        if not sender.listed:
            sender.listed = True
            self._senders.append(sender)
        if not self._holds(sender):
            self._wake_at(sender.limiter.ready_ps)

    def fire(self) -> None:
        packet = self._next_packet()
        if packet is not None:
            self._transmit(packet)
        self._wake_at(self._next_ready_ps())

    def _transmit(self, packet: Packet) -> None:
        self._wire_free_ps = self.events.now_ps + wire_time_ps(packet.wire_bytes, self.rate_bps)
        self.sent_packets += 1
        self.sent_wire_bytes += packet.wire_bytes
        if packet.opcode == roce.CNP:
            self.sent_cnps += 1
        packet.stage.accept(packet)

    def _holds(self, sender: Endpoint) -> bool:
        return self._paused_mask >> sender.priority & 1 != 0

    def _wake_at(self, ready_ps: i64) -> None:
        due_ps = max(ready_ps, max(self._wire_free_ps, self.events.now_ps))
        if due_ps < self.due_ps:
            self.events.schedule(self, due_ps)

    def _next_packet(self) -> Packet | None:
        if self._control_mask & ~self._paused_mask:
            return self._next_control_packet()
        senders = self._senders
        for _ in range(len(senders)):
            if self._turn >= len(senders):
                self._turn = 0
            sender = senders[self._turn]
            if sender.limiter.ready_ps > self.events.now_ps or self._holds(sender):
                self._turn += 1
            elif sender.has_packet():
                self._turn += 1
                return sender.next_packet()
            else:
                sender.listed = False
                del senders[self._turn]
        return None

    def _next_control_packet(self) -> Packet:
        priority: i64 = roce.PRIORITIES - 1
        while not (self._control_mask & ~self._paused_mask) >> priority:
            priority -= 1
        queue = self._control[priority]
        packet = queue.pop()
        if queue.head is None:
            self._control_mask &= ~(1 << priority)
        return packet

    def _next_ready_ps(self) -> i64:
        if self._control_mask & ~self._paused_mask:
            return 0
        ready_ps: i64 = NEVER
        for sender in self._senders:
            if sender.limiter.ready_ps < ready_ps and not self._holds(sender):
                ready_ps = sender.limiter.ready_ps
                if ready_ps <= self._wire_free_ps:
                    break
        return ready_ps
