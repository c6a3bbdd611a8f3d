"""Counts pause frames, and follows the timer that each one sets at the other end of its link."""

from collections import Counter
from dataclasses import dataclass, field

from emu.core import roce
from emu.inspect.decoder import CapturePoint, DecodedPause

MAX_SENDERS = 10_000
_QUANTUM_BITS = 8 * roce.PAUSE_QUANTUM_BYTES


@dataclass(slots=True)
class PauseCounter:
    """The pauses that one sender sent for one priority."""

    rate_bps: int | None  # None if the paused time cannot be known
    xoff_frames: int = 0
    xon_frames: int = 0
    quanta: int = 0
    _earlier_ns: float = 0
    _set_at_ns: int = 0
    _set_for_ns: float = 0

    def add(self, time_ns: int | None, quanta: int) -> None:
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
class PauseSender:
    interface: int
    address: bytes
    frames: int = 0
    timers: dict[int | None, PauseCounter] = field(default_factory=dict)


class PauseTable:
    def __init__(self) -> None:
        self.senders: dict[tuple[int, bytes, CapturePoint], PauseSender] = {}
        self.frames_by_interface: Counter[int] = Counter()
        self.untracked_frames = 0

    def add(self, interface: int, time_ns: int | None, pause: DecodedPause, rate_bps: int | None) -> None:
        self.frames_by_interface[interface] += 1
        key = (interface, pause.sender, pause.capture_point)
        sender = self.senders.get(key)
        if sender is None:
            if len(self.senders) == MAX_SENDERS:
                self.untracked_frames += 1
                return
            sender = self.senders[key] = PauseSender(interface, pause.sender)
        sender.frames += 1
        for priority, quanta in pause.quanta.items():
            if priority not in sender.timers:
                sender.timers[priority] = PauseCounter(rate_bps)
            sender.timers[priority].add(time_ns, quanta)

    def distinct_frames(self) -> int:
        max_frames: Counter[bytes] = Counter()
        for sender in self.senders.values():
            max_frames[sender.address] = max(max_frames[sender.address], sender.frames)
        return max_frames.total()
