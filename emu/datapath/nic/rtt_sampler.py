"""Times the packets that ask for an ACK. Laps are reused, so a steady flow allocates nothing."""

from __future__ import annotations

from mypy_extensions import i64


class _Lap:
    def __init__(self) -> None:
        self.seq: i64 = 0
        self.start_ps: i64 = 0
        self.next = self


class RttSampler:
    """A ring of laps. Those from `_oldest` up to, but not including, `_spare` are running."""

    def __init__(self) -> None:
        self._oldest = self._spare = _Lap()

    def start(self, seq: i64, now_ps: i64) -> None:
        lap = self._spare
        lap.seq = seq
        lap.start_ps = now_ps
        if lap.next is self._oldest:
            added = _Lap()
            added.next = lap.next
            lap.next = added
        self._spare = lap.next

    def stop(self, seq: i64, now_ps: i64) -> i64:
        """End every lap up to this one, and return its time, or 0 if it was not running."""
        elapsed_ps: i64 = 0
        while self._oldest is not self._spare and self._oldest.seq <= seq:
            if self._oldest.seq == seq:
                elapsed_ps = now_ps - self._oldest.start_ps
            self._oldest = self._oldest.next
        return elapsed_ps

    def clear(self) -> None:
        self._oldest = self._spare
