"""CUBIC's window (RFC 8312), with fast convergence and the Reno-friendly region, and without HyStart."""

import math
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Context
from emu.cc.reno import Reno
from emu.core.time import NEVER, SECOND

_C: Final = 0.4  # segments a second cubed
_BETA: Final = 0.7
_FRIENDLY_SEGMENTS_PER_RTT: Final = 3 * (1 - _BETA) / (1 + _BETA)  # gives Reno's mean rate despite the gentler cut
_MOST_GROWTH_PER_RTT: Final = 1.5


class Cubic(Reno):
    name: ClassVar[str] = "cubic"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._plateau_segments = 0.0
        self._plateau_ps: i64 = NEVER  # when the curve gets there; NEVER until the first growth after a cut
        self._friendly_segments = 0.0

    def restart(self) -> None:
        super().restart()
        self._plateau_segments = 0.0
        self._plateau_ps = NEVER

    def grown_segments(self, now_ps: i64, acked_segments: float, rtt_ps: i64) -> float:
        segments = self.segments
        if self._plateau_ps == NEVER:
            self._plateau_segments = max(self._plateau_segments, segments)
            self._plateau_ps = now_ps + int(math.pow((self._plateau_segments - segments) / _C, 1 / 3) * SECOND)
            self._friendly_segments = segments
        past_s = float(now_ps + rtt_ps - self._plateau_ps) / SECOND
        target = min(self._plateau_segments + _C * past_s * past_s * past_s, _MOST_GROWTH_PER_RTT * segments)
        part_of_rtt = min(acked_segments / segments, 1.0)
        self._friendly_segments += _FRIENDLY_SEGMENTS_PER_RTT * part_of_rtt
        return max(segments + max(target - segments, 0.0) * part_of_rtt, self._friendly_segments)

    def cut_segments(self) -> float:
        shrinking = self.segments < self._plateau_segments
        self._plateau_segments = self.segments * (1 + _BETA) / 2 if shrinking else self.segments
        self._plateau_ps = NEVER
        return self.segments * _BETA
