"""A delay line: every packet takes the same time to reach its next stage, so one timer serves them all.

Packets leave in the order in which they came, except that those due at the same instant leave in a seeded random order.
"""

from mypy_extensions import i64

from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet, PacketQueue
from emu.core.rng import Rng


class DelayLine(Timer):
    def __init__(self, events: EventQueue, rng: Rng, delay_ps: i64) -> None:
        super().__init__()
        self._events = events
        self._rng = rng
        self._delay_ps = delay_ps
        self.packets = PacketQueue()

    def add(self, packet: Packet) -> None:
        packet.due_ps = self._events.now_ps + self._delay_ps
        if self.packets.head is None:
            self._events.schedule(self, packet.due_ps)
        self.packets.append(packet)

    def fire(self) -> None:
        packet = self.packets.pop()
        following = self.packets.head
        if following is not None:
            if following.due_ps == packet.due_ps:
                self._deliver_simultaneous(packet)
                return
            self._events.schedule(self, following.due_ps)
        packet.stage.accept(packet)

    def _deliver_simultaneous(self, first: Packet) -> None:
        """Shuffle the packets, because a fixed order would give one of two equal senders every drop."""
        batch = [first]
        following = self.packets.head
        while following is not None and following.due_ps == first.due_ps:
            batch.append(self.packets.pop())
            following = self.packets.head
        if following is not None:
            self._events.schedule(self, following.due_ps)
        remaining: i64 = len(batch)
        while remaining:
            pick = self._rng.below(remaining)
            remaining -= 1
            packet = batch[pick]
            batch[pick] = batch[remaining]
            packet.stage.accept(packet)
