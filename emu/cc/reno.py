"""Reno's window (RFC 5681), counted in segments as Linux counts it. The sender decides when it grows or is cut."""

from collections.abc import Collection
from math import inf
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Context, Controller

_INITIAL_SEGMENTS: Final = 10.0  # RFC 6928
_LEAST_THRESHOLD_SEGMENTS: Final = 2.0


class Reno(Controller):
    name: ClassVar[str] = "reno"
    needs: ClassVar[Collection[str]] = ("ecn_echo", "loss")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.segments = _INITIAL_SEGMENTS
        self.threshold_segments = inf
        self.window_bytes = _INITIAL_SEGMENTS * context.mtu_bytes

    def in_slow_start(self) -> bool:
        return self.segments < self.threshold_segments

    def grow(self, now_ps: i64, acked_segments: i64, rtt_ps: i64) -> None:
        if self.in_slow_start():
            self._resize(min(self.segments + float(acked_segments), self.threshold_segments))
        else:
            self._resize(self.grown_segments(now_ps, float(acked_segments), rtt_ps))

    def cut(self) -> None:
        """After a loss or a mark."""
        self.threshold_segments = max(float(int(self.cut_segments())), _LEAST_THRESHOLD_SEGMENTS)
        self._resize(min(self.segments, self.threshold_segments))

    def restart(self) -> None:
        """After a timeout."""
        self._resize(1.0)

    def grown_segments(self, now_ps: i64, acked_segments: float, rtt_ps: i64) -> float:
        return self.segments + acked_segments / float(int(self.segments))

    def cut_segments(self) -> float:
        return self.segments / 2

    def _resize(self, segments: float) -> None:
        self.segments = segments
        self.window_bytes = float(int(segments) * self.context.mtu_bytes)
