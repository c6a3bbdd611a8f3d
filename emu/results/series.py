"""Turns a Recording's running totals into time series."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from emu.core.time import MICROSECOND, SECOND
from emu.results.model import Series
from emu.results.recording import Snapshot
from emu.scenario.plan import Plan, PortPlan

_Value = TypeVar("_Value", float, float | None)


def goodput_gbps(before: Snapshot, after: Snapshot, flow: int) -> float:
    bits = 8 * (after.delivered_bytes[flow] - before.delivered_bytes[flow])
    return bits * SECOND / (after.time_ps - before.time_ps) / 1e9


def utilization(before: Snapshot, after: Snapshot, port: PortPlan) -> float:
    """A frame counts when it starts, so the last one can reach past the end: hence the cap."""
    bits = 8 * (after.wire_bytes[port.index] - before.wire_bytes[port.index])
    return min(bits * SECOND / (after.time_ps - before.time_ps) / port.rate_bps, 1.0)


def queue_mean_bytes(before: Snapshot, after: Snapshot, port: int) -> float:
    return max(after.queue_byte_ps[port] - before.queue_byte_ps[port], 0) / (after.time_ps - before.time_ps)


def pause_fraction(before: Snapshot, after: Snapshot, port: int) -> float:
    return (after.paused_ps[port] - before.paused_ps[port]) / (after.time_ps - before.time_ps)


def make_series(plan: Plan, samples: Sequence[Snapshot]) -> Series:
    steps = [(before, after) for before, after in pairwise(samples) if after.time_ps > before.time_ps]
    flows = {}
    for flow in plan.flows:
        logs = [after.controller_series[flow.index] for _, after in steps]
        logged = {name: [_short(log[name]) if name in log else None for log in logs] for name in logs[-1]}
        flows[flow.name] = _moving(
            {"goodput_gbps": [_short(goodput_gbps(*step, flow.index)) for step in steps]} | logged
        )
    ports = {
        port.name: _moving(
            {
                "utilization": [_short(utilization(*step, port)) for step in steps],
                "queue_mean_bytes": [round(queue_mean_bytes(*step, port.index)) for step in steps],
                "queue_max_bytes": [after.queue_peak_bytes[port.index] for _, after in steps],
                "pause_fraction": [_short(pause_fraction(*step, port.index)) for step in steps],
            }
        )
        for port in plan.ports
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
