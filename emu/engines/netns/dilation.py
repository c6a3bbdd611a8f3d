"""Run time: the wall clock, except that it waits for the driver and skips idle stretches.

The driver publishes a horizon, a little past its next timer. Run time stops there until the driver comes back, for the
BPF program too. So when the whole CPU is taken away, as happens in a VM, the fabric loses nothing. When only the driver
is held up, the kernel sends on, and the program counts that as drift.
"""

from dataclasses import dataclass
from time import monotonic_ns

from emu.core.time import NANOSECOND
from emu.engines.netns.bpf.layout import Control

# How late each may be on the wall clock, and still catch up.
DRIVER_SLACK_NS = 600_000
_QDISC_SLACK_NS = 250_000


@dataclass(frozen=True)
class Dilation:
    """Converts between fabric time and run time, which passes `factor` times more slowly."""

    factor: int
    grace_ps: int = 0  # lateness that is borne in fabric time, without which slowing down is no help against stalls

    @property
    def driver_slack_ns(self) -> int:
        return max(DRIVER_SLACK_NS, self.run_ns(self.grace_ps))

    @property
    def qdisc_slack_ns(self) -> int:
        return max(_QDISC_SLACK_NS, self.run_ns(self.grace_ps) * 3 // 2)

    def run_ns(self, fabric_ps: int) -> int:
        return -(-fabric_ps * self.factor // NANOSECOND)

    def fabric_ps(self, run_ns: int) -> int:
        return run_ns * NANOSECOND // self.factor

    def bytes_per_second(self, rate_bps: int) -> int:
        return round(rate_bps / 8 / self.factor)


class RunClock:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._offset_ns = 0
        self._horizon_ns = 0
        self.stopped_ns = 0

    def jump_to(self, run_ns: int) -> None:
        self._control.offset_ns = self._offset_ns = monotonic_ns() - run_ns
        self._control.horizon_ns = self._horizon_ns = run_ns

    def read(self) -> int:
        now_ns = monotonic_ns() - self._offset_ns
        if now_ns <= self._horizon_ns:
            return now_ns
        self.stopped_ns += now_ns - self._horizon_ns
        self._control.offset_ns = self._offset_ns = self._offset_ns + now_ns - self._horizon_ns
        return self._horizon_ns

    def set_horizon(self, horizon_ns: int) -> int:
        """Let time run on, and return the present."""
        now_ns = self.read()
        self._control.horizon_ns = self._horizon_ns = max(horizon_ns, now_ns)
        return now_ns
