"""A host's port: one packet at a time at line rate, CNPs and ACKs first, then queue pairs in turn.

A pause holds the lossless priority only, lets the packet on the wire finish, and earns no credit.
"""

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet, PacketQueue
from emu.core.time import NEVER, wire_time_ps
from emu.nic.queue_pair import QueuePair


class Nic(Timer):
    def __init__(self, events: EventQueue, rate_bps: float) -> None:
        super().__init__()
        self.events = events
        self.rate_bps = rate_bps
        self._senders: list[QueuePair] = []
        self._turn: i64 = 0
        self._unpausable_control = PacketQueue()
        self._lossless_control = PacketQueue()
        self._wire_free_ps: i64 = 0
        self._paused = False
        self.sent_packets: i64 = 0
        self.sent_wire_bytes: i64 = 0
        self.sent_cnps: i64 = 0

    def set_paused(self, paused: bool) -> None:
        self._paused = paused
        if not paused:
            self._wake_at(self.events.now_ps)

    def send_control(self, packet: Packet) -> None:
        lossless = packet.priority == roce.LOSSLESS_PRIORITY
        now_ps = self.events.now_ps
        if self._wire_free_ps <= now_ps < self.due_ps and not (lossless and self._paused):
            # Nothing else is waiting for the wire, so this needs no event.
            self._transmit(packet)
            if self.due_ps < self._wire_free_ps:
                self.events.schedule(self, self._wire_free_ps)
        else:
            (self._lossless_control if lossless else self._unpausable_control).append(packet)
            self._wake_at(now_ps)

    def wake(self, queue_pair: QueuePair) -> None:
        if not queue_pair.listed:
            queue_pair.listed = True
            self._senders.append(queue_pair)
        if not self._holds(queue_pair):
            self._wake_at(queue_pair.ready_ps)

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

    def _holds(self, queue_pair: QueuePair) -> bool:
        return self._paused and queue_pair.priority == roce.LOSSLESS_PRIORITY

    def _wake_at(self, ready_ps: i64) -> None:
        due_ps = max(ready_ps, max(self._wire_free_ps, self.events.now_ps))
        if due_ps < self.due_ps:
            self.events.schedule(self, due_ps)

    def _next_packet(self) -> Packet | None:
        if self._unpausable_control.head is not None:
            return self._unpausable_control.pop()
        if self._lossless_control.head is not None and not self._paused:
            return self._lossless_control.pop()
        senders = self._senders
        for _ in range(len(senders)):
            if self._turn >= len(senders):
                self._turn = 0
            sender = senders[self._turn]
            if sender.ready_ps > self.events.now_ps or self._holds(sender):
                self._turn += 1
            elif sender.has_packet():
                self._turn += 1
                return sender.next_packet()
            else:
                sender.listed = False
                del senders[self._turn]
        return None

    def _next_ready_ps(self) -> i64:
        if self._unpausable_control.head is not None or (self._lossless_control.head is not None and not self._paused):
            return 0
        ready_ps: i64 = NEVER
        for sender in self._senders:
            if sender.ready_ps < ready_ps and not self._holds(sender):
                ready_ps = sender.ready_ps
                if ready_ps <= self._wire_free_ps:
                    break
        return ready_ps
