"""A line of packets that all take the same time to reach their next stage, and so need one timer between them."""

from mypy_extensions import i64

from emu.core.events import EventQueue, Timer
from emu.core.packet import Packet, PacketQueue
from emu.core.rng import Rng


class DelayLine(Timer):
    def __init__(self, events: EventQueue, dice: Rng, takes_ps: i64) -> None:
        super().__init__()
        self._events = events
        self._dice = dice
        self._takes_ps = takes_ps
        self.packets = PacketQueue()

    def add(self, packet: Packet) -> None:
        packet.due_ps = self._events.now_ps + self._takes_ps
        if self.packets.head is None:
            self._events.schedule(self, packet.due_ps)
        self.packets.append(packet)

    def fire(self) -> None:
        packet = self.packets.pop()
        following = self.packets.head
        if following is not None:
            if following.due_ps == packet.due_ps:
                self._deliver_tied(packet)
                return
            self._events.schedule(self, following.due_ps)
        packet.stage.accept(packet)

    def _deliver_tied(self, first: Packet) -> None:
        """In a seeded shuffle: a fixed order would give one of two equal senders every drop."""
        tied = [first]
        following = self.packets.head
        while following is not None and following.due_ps == first.due_ps:
            tied.append(self.packets.pop())
            following = self.packets.head
        if following is not None:
            self._events.schedule(self, following.due_ps)
        left: i64 = len(tied)
        while left:
            pick = self._dice.below(left)
            left -= 1
            packet = tied[pick]
            tied[pick] = tied[left]
            packet.stage.accept(packet)
