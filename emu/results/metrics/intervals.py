"""Rates and means over the interval between two snapshots of running totals."""

from emu.core.time import SECOND
from emu.plan.ports import PortPlan
from emu.recording.model import Snapshot


def gbps(size_bytes: int, before: Snapshot, after: Snapshot) -> float:
    return 8 * size_bytes * SECOND / (after.time_ps - before.time_ps) / 1e9


def utilization(before: Snapshot, after: Snapshot, port: PortPlan) -> float:
    """Capped at 1, because a frame is counted when it starts and so the last one can reach past the interval."""
    bits = 8 * (after.wire_bytes[port.index] - before.wire_bytes[port.index])
    return min(bits * SECOND / (after.time_ps - before.time_ps) / port.rate_bps, 1.0)


def queue_mean_bytes(before: Snapshot, after: Snapshot, port: int) -> float:
    return max(after.queue_byte_ps[port] - before.queue_byte_ps[port], 0) / (after.time_ps - before.time_ps)


def pause_fraction(before: Snapshot, after: Snapshot, port: int) -> float:
    return (after.paused_ps[port] - before.paused_ps[port]) / (after.time_ps - before.time_ps)
