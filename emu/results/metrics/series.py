"""Turns a Recording's running totals into time series."""

from functools import partial
from heapq import nlargest
from itertools import pairwise
from typing import TypeVar

from emu.core.time import MICROSECOND, SECOND
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.recording.model import Recording, Snapshot
from emu.result_schema.result import Series

_MOST_PORTS = 256
_Value = TypeVar("_Value", float, float | None)


def gbps(size_bytes: int, before: Snapshot, after: Snapshot) -> float:
    return 8 * size_bytes * SECOND / (after.time_ps - before.time_ps) / 1e9


def utilization(before: Snapshot, after: Snapshot, port: PortPlan) -> float:
    """A frame counts when it starts, so the last one can reach past the end: hence the cap."""
    bits = 8 * (after.wire_bytes[port.index] - before.wire_bytes[port.index])
    return min(bits * SECOND / (after.time_ps - before.time_ps) / port.rate_bps, 1.0)


def queue_mean_bytes(before: Snapshot, after: Snapshot, port: int) -> float:
    return max(after.queue_byte_ps[port] - before.queue_byte_ps[port], 0) / (after.time_ps - before.time_ps)


def pause_fraction(before: Snapshot, after: Snapshot, port: int) -> float:
    return (after.paused_ps[port] - before.paused_ps[port]) / (after.time_ps - before.time_ps)


def congestion_score(end: Snapshot, port: PortPlan) -> tuple[float, int]:
    """Time paused counts like time spent with 100 KB queued."""
    return end.queue_byte_ps[port.index] / 1e5 + end.paused_ps[port.index], end.wire_bytes[port.index]


def make_series(plan: Plan, recording: Recording) -> Series:
    steps = [(before, after) for before, after in pairwise(recording.samples) if after.time_ps > before.time_ps]
    flows = {}
    for position, flow in enumerate(recording.sampled_flows):
        logs = [after.controller_series[position] for _, after in steps]
        series: dict[str, list[float | None]] = {
            "goodput_gbps": [
                _short(gbps(b.delivered_bytes[position] - a.delivered_bytes[position], a, b)) for a, b in steps
            ]
        }
        for name in dict.fromkeys(name for log in logs for name in log):
            series.setdefault(name, [_short(log[name]) if name in log else None for log in logs])
        flows[plan.flows[flow][0].name] = _moving(series)
    kept = nlargest(_MOST_PORTS, plan.ports, key=partial(congestion_score, recording.samples[-1]))
    ports = {
        port.name: _moving(
            {
                "utilization": [_short(utilization(*step, port)) for step in steps],
                "queue_mean_bytes": [round(queue_mean_bytes(*step, port.index)) for step in steps],
                "queue_max_bytes": [after.queue_peak_bytes[port.index] for _, after in steps],
                "pause_fraction": [_short(pause_fraction(*step, port.index)) for step in steps],
            }
        )
        for port in sorted(kept, key=lambda port: port.index)
    }
    return Series(
        start_us=plan.first_start_ps / MICROSECOND,
        time_us=[after.time_ps / MICROSECOND for _, after in steps],
        flows=flows,
        ports={name: series for name, series in ports.items() if series},
    )


def _short(value: float) -> float:
    return float(f"{value:.4g}")


def _moving(series: dict[str, list[_Value]]) -> dict[str, list[_Value]]:
    return {name: values for name, values in series.items() if any(values)}
