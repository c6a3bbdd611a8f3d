"""TCP CUBIC's window (RFC 8312), with fast convergence and the Reno-friendly region, but without HyStart."""

import math
from typing import ClassVar, Final

from mypy_extensions import i64

from emu.cc.base import Context
from emu.cc.reno import Reno
from emu.core.time import NEVER, SECOND

_C: Final = 0.4  # in segments per second cubed
_BETA: Final = 0.7
_FRIENDLY_SEGMENTS_PER_RTT: Final = 3 * (1 - _BETA) / (1 + _BETA)  # gives Reno's mean rate despite the gentler cut
_MAX_GROWTH_PER_RTT: Final = 1.5


class Cubic(Reno):
    name: ClassVar[str] = "cubic"
    uses_kernel_clock: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._plateau_segments = 0.0  # the RFC's W_max
        self._plateau_ps: i64 = NEVER  # when the curve reaches it; NEVER until the first increase after a cut
        self._friendly_segments = 0.0

    def restart(self) -> None:
        super().restart()
        self._plateau_segments = 0.0
        self._plateau_ps = NEVER

    def segments_after_increase(self, now_ps: i64, acked_segments: float, rtt_ps: i64) -> float:
        segments = self.segments
        if self._plateau_ps == NEVER:
            self._plateau_segments = max(self._plateau_segments, segments)
            self._plateau_ps = now_ps + int(math.pow((self._plateau_segments - segments) / _C, 1 / 3) * SECOND)
            self._friendly_segments = segments
        since_plateau_s = float(now_ps + rtt_ps - self._plateau_ps) / SECOND
        target = min(
            self._plateau_segments + _C * since_plateau_s * since_plateau_s * since_plateau_s,
            _MAX_GROWTH_PER_RTT * segments,
        )
        rtt_fraction = min(acked_segments / segments, 1.0)
        self._friendly_segments += _FRIENDLY_SEGMENTS_PER_RTT * rtt_fraction
        return max(segments + max(target - segments, 0.0) * rtt_fraction, self._friendly_segments)

    def segments_after_cut(self) -> float:
        shrinking = self.segments < self._plateau_segments
        self._plateau_segments = self.segments * (1 + _BETA) / 2 if shrinking else self.segments
        self._plateau_ps = NEVER
        return self.segments * _BETA
