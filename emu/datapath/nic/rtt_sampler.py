"""Measures the round-trip time (RTT) of the packets that request an ACK.

The pending samples lie in a ring, from `_oldest` up to but not including `_free`, in the order of their sequence
numbers. The ring grows when it is full and its entries are reused, so a steady flow allocates nothing.
"""

from __future__ import annotations

from mypy_extensions import i64


class _Sample:
    def __init__(self) -> None:
        self.seq: i64 = 0
        self.sent_ps: i64 = 0
        self.next = self


class RttSampler:
    def __init__(self) -> None:
        self._oldest = self._free = _Sample()

    def start(self, seq: i64, now_ps: i64) -> None:
        sample = self._free
        sample.seq = seq
        sample.sent_ps = now_ps
        if sample.next is self._oldest:
            added = _Sample()
            added.next = sample.next
            sample.next = added
        self._free = sample.next

    def stop(self, seq: i64, now_ps: i64) -> i64:
        """End every sample up to `seq`. Return the RTT of that one, or 0 if it was not being timed."""
        rtt_ps: i64 = 0
        while self._oldest is not self._free and self._oldest.seq <= seq:
            if self._oldest.seq == seq:
                rtt_ps = now_ps - self._oldest.sent_ps
            self._oldest = self._oldest.next
        return rtt_ps

    def clear(self) -> None:
        self._oldest = self._free
