"""Time dilation: a run on netns goes many times slower than the fabric that it emulates.

Fabric time is the emulated fabric's own, in picoseconds. Run time is the machine's, in nanoseconds.
"""

from dataclasses import dataclass

from emu.core.time import MICROSECOND, NANOSECOND, wire_time_ps
from emu.plan.model import Plan

# How late the driver and a qdisc may be, in run time, and still catch up.
DRIVER_SLACK_NS = 600_000
_QDISC_SLACK_NS = 250_000


@dataclass(frozen=True)
class Dilation:
    """Converts between fabric time and run time, which passes `factor` times more slowly."""

    factor: int
    min_slack_ps: int = 0  # in fabric time, so that a slower run survives a longer stall of the CPU

    @property
    def driver_slack_ns(self) -> int:
        return max(DRIVER_SLACK_NS, self.run_ns(self.min_slack_ps))

    @property
    def qdisc_slack_ns(self) -> int:
        return max(_QDISC_SLACK_NS, self.run_ns(self.min_slack_ps) * 3 // 2)

    def run_ns(self, fabric_ps: int) -> int:
        return -(-fabric_ps * self.factor // NANOSECOND)

    def fabric_ps(self, run_ns: int) -> int:
        return run_ns * NANOSECOND // self.factor

    def bytes_per_second(self, rate_bps: int) -> int:
        return round(rate_bps / 8 / self.factor)


def tolerated_lag_ps(plan: Plan) -> int:
    """How late timers may fire in a valid run: a few frames on the fastest link, and well under a round trip."""
    return min(max(3 * _fastest_frame_ps(plan), MICROSECOND // 2), 2 * MICROSECOND)


def repeat_min_slack_ps(plan: Plan) -> int:
    """The slack of a repeated run. A stall shorter than one frame then neither stops the clock nor slows a port."""
    return min(_fastest_frame_ps(plan), MICROSECOND)


def _fastest_frame_ps(plan: Plan) -> int:
    return wire_time_ps(plan.largest_frame_bytes, max(port.rate_bps for port in plan.ports))
