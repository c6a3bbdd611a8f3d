"""A host's NIC, as the scheduler of its link.

Invariants:
- The link carries one packet at a time, at line rate.
- ACKs and CNPs go first, highest priority first. The senders whose pacing allows it then take turns (round robin).
- A data packet is made only when it can start to leave, so none waits in the NIC.
- A PFC pause stops only its own priority, lets the packet on the wire finish, and lets no sender catch up afterwards.
"""

from mypy_extensions import i64

from emu.core import packet_kinds, roce
from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet, PacketQueue
from emu.core.time import NEVER, wire_time_ps
from emu.datapath.nic.rate_limiter import Paced, RateLimiter
from emu.datapath.nic.rx_buffer import RxBuffer
from emu.plan.ports import PortPlan


class Sender(Paced):
    """What a NIC needs from each source of data packets."""

    def __init__(self, limiter: RateLimiter, priority: i64) -> None:
        self.limiter = limiter
        self.priority = priority  # of its data packets
        self.is_active = False  # whether it is in the NIC's round robin

    def has_packet(self) -> bool:
        raise NotImplementedError

    def next_packet(self) -> Packet:
        """Make the next data packet, which starts to leave now. Called only if `has_packet` has just returned True."""
        raise NotImplementedError


class Nic(Timer):
    """Fires when the wire is free and a packet may be ready."""

    def __init__(self, events: EventQueue, port: PortPlan) -> None:
        super().__init__()
        self.events = events
        self.rate_bps = float(port.rate_bps)
        self._senders: list[Sender] = []
        self._turn: i64 = 0
        self._control_mask: i64 = 0  # a bit for each priority with an ACK or a CNP waiting
        self._paused_mask: i64 = 0
        self._wire_free_ps: i64 = 0
        self.sent_packets: i64 = 0
        self.sent_wire_bytes: i64 = 0
        self.sent_cnps: i64 = 0
        self.rx_buffer: RxBuffer | None = None  # only a slow receiver needs one
        self._control_queues = [PacketQueue() for _ in range(roce.PRIORITIES)]
        self.port = port

    def set_paused(self, paused_mask: i64) -> None:
        resumed = self._paused_mask & ~paused_mask
        self._paused_mask = paused_mask
        if resumed:
            self._wake_at(self.events.now_ps)

    def send_control(self, packet: Packet) -> None:
        """Send an ACK or a CNP ahead of all data."""
        bit: i64 = 1 << packet.priority
        now_ps = self.events.now_ps
        if self._wire_free_ps <= now_ps < self.due_ps and not bit & self._paused_mask:
            # Nothing else is waiting for the wire, so this needs no event.
            self._transmit(packet)
            if self.due_ps < self._wire_free_ps:
                self.events.schedule(self, self._wire_free_ps)
        else:
            self._control_queues[packet.priority].append(packet)
            self._control_mask |= bit
            self._wake_at(now_ps)

    def wake(self, sender: Sender) -> None:
        """Give the sender turns until it has nothing more to send."""
        if not sender.is_active:
            sender.is_active = True
            self._senders.append(sender)
        if not self._is_paused(sender):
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
        if packet.kind == packet_kinds.CNP:
            self.sent_cnps += 1
        packet.stage.accept(packet)

    def _is_paused(self, sender: Sender) -> bool:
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
            if sender.limiter.ready_ps > self.events.now_ps or self._is_paused(sender):
                self._turn += 1
            elif sender.has_packet():
                self._turn += 1
                return sender.next_packet()
            else:
                sender.is_active = False
                del senders[self._turn]
        return None

    def _next_control_packet(self) -> Packet:
        priority: i64 = roce.PRIORITIES - 1
        while not (self._control_mask & ~self._paused_mask) >> priority:
            priority -= 1
        queue = self._control_queues[priority]
        packet = queue.pop()
        if queue.head is None:
            self._control_mask &= ~(1 << priority)
        return packet

    def _next_ready_ps(self) -> i64:
        if self._control_mask & ~self._paused_mask:
            return 0
        ready_ps: i64 = NEVER
        for sender in self._senders:
            if sender.limiter.ready_ps < ready_ps and not self._is_paused(sender):
                ready_ps = sender.limiter.ready_ps
                if ready_ps <= self._wire_free_ps:
                    break
        return ready_ps
