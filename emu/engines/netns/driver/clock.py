"""Run time: the wall clock, except that it waits for the driver and skips idle periods.

The driver publishes a horizon, a little past its next timer. Run time stops at the horizon until the driver returns,
for the BPF program too. So when the whole CPU is taken away, as happens in a VM, the fabric loses no time. When only
the driver is delayed, the kernel keeps sending, and the BPF program counts that as drift.
"""

from time import monotonic_ns

from emu.engines.netns.bpf.layout import Control


class RunClock:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._offset_ns = 0
        self._horizon_ns = 0
        self.stopped_ns = 0  # the wall time for which run time has stood at the horizon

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
        """Let run time advance as far as `horizon_ns`, and return the current run time."""
        now_ns = self.read()
        self._control.horizon_ns = self._horizon_ns = max(horizon_ns, now_ns)
        return now_ns
