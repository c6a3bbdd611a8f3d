"""Counts pause frames, and runs the timer that each sets at the far end of its link."""

from collections import Counter
from dataclasses import dataclass, field

from emu.core import roce
from emu.inspect.decoder import Pause, Vantage

MOST_SENDERS = 10_000
_QUANTUM_BITS = 8 * roce.PAUSE_QUANTUM_BYTES


@dataclass(slots=True)
class Timer:
    rate_bps: int | None  # None once the time cannot be told
    xoff_frames: int = 0
    xon_frames: int = 0
    quanta: int = 0
    _earlier_ns: float = 0
    _set_at_ns: int = 0
    _set_for_ns: float = 0

    def set(self, time_ns: int | None, quanta: int) -> None:
        self.xoff_frames += quanta > 0
        self.xon_frames += quanta == 0
        self.quanta += quanta
        if time_ns is None:
            self.rate_bps = None
        elif self.rate_bps:
            self._earlier_ns = self.paused_ns(time_ns)
            self._set_at_ns, self._set_for_ns = time_ns, quanta * _QUANTUM_BITS * 1e9 / self.rate_bps

    def paused_ns(self, now_ns: int) -> float:
        return self._earlier_ns + self._set_for_ns - self.left_ns(now_ns)

    def left_ns(self, now_ns: int) -> float:
        return max(self._set_for_ns - max(now_ns - self._set_at_ns, 0), 0)


@dataclass(slots=True)
class Sender:
    interface: int
    address: bytes
    frames: int = 0
    timers: dict[int | None, Timer] = field(default_factory=dict)


class PauseTable:
    def __init__(self) -> None:
        self.senders: dict[tuple[int, bytes, Vantage], Sender] = {}
        self.frames_by_interface: Counter[int] = Counter()
        self.untracked_frames = 0

    def add(self, interface: int, time_ns: int | None, pause: Pause, rate_bps: int | None) -> None:
        self.frames_by_interface[interface] += 1
        key = (interface, pause.sender, pause.vantage)
        sender = self.senders.get(key)
        if sender is None:
            if len(self.senders) == MOST_SENDERS:
                self.untracked_frames += 1
                return
            sender = self.senders[key] = Sender(interface, pause.sender)
        sender.frames += 1
        for priority, quanta in pause.quanta.items():
            if priority not in sender.timers:
                sender.timers[priority] = Timer(rate_bps)
            sender.timers[priority].set(time_ns, quanta)

    def distinct_frames(self) -> int:
        most: Counter[bytes] = Counter()
        for sender in self.senders.values():
            most[sender.address] = max(most[sender.address], sender.frames)
        return most.total()
