"""TCP Reno's window (RFC 5681), counted in segments as Linux counts it.

TCP's controllers do not use Controller's `on_` hooks. The TCP sender calls `grow`, `cut` and `restart` instead.
"""

from collections.abc import Collection
from math import inf
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Context, Controller

_INITIAL_SEGMENTS: Final = 10.0  # RFC 6928
_MIN_SSTHRESH_SEGMENTS: Final = 2.0


class Reno(Controller):
    name: ClassVar[str] = "reno"
    needs: ClassVar[Collection[str]] = ("ecn_echo", "loss")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.segments = _INITIAL_SEGMENTS
        self.ssthresh_segments = inf
        self.window_bytes = _INITIAL_SEGMENTS * context.mtu_bytes

    def in_slow_start(self) -> bool:
        return self.segments < self.ssthresh_segments

    def grow(self, now_ps: i64, acked_segments: i64, rtt_ps: i64) -> None:
        if self.in_slow_start():
            self._resize(min(self.segments + float(acked_segments), self.ssthresh_segments))
        else:
            self._resize(self.segments_after_increase(now_ps, float(acked_segments), rtt_ps))

    def cut(self) -> None:
        """Reduce the window after a loss or an ECN mark."""
        self.ssthresh_segments = max(float(int(self.segments_after_cut())), _MIN_SSTHRESH_SEGMENTS)
        self._resize(min(self.segments, self.ssthresh_segments))

    def restart(self) -> None:
        """Go back to slow start after a timeout."""
        self._resize(1.0)

    def segments_after_increase(self, now_ps: i64, acked_segments: float, rtt_ps: i64) -> float:
        return self.segments + acked_segments / float(int(self.segments))

    def segments_after_cut(self) -> float:
        return self.segments / 2

    def _resize(self, segments: float) -> None:
        self.segments = segments
        self.window_bytes = float(int(segments) * self.context.mtu_bytes)
