"""Turns a Recording's running totals into time series."""

from collections.abc import Sequence
from functools import partial
from heapq import nlargest
from itertools import pairwise
from typing import TypeVar

from emu.core.time import MICROSECOND
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.recording.model import Recording, Snapshot
from emu.result_schema.run import Series
from emu.results.metrics import intervals

_MAX_PORTS = 256
_Value = TypeVar("_Value", float, float | None)
_Interval = tuple[Snapshot, Snapshot]


def congestion_score(snapshot: Snapshot, port: PortPlan) -> tuple[float, int]:
    """A sort key for ports. Time spent paused counts as much as time spent with 100 KB queued."""
    return snapshot.queue_byte_ps[port.index] / 1e5 + snapshot.paused_ps[port.index], snapshot.wire_bytes[port.index]


def make_series(plan: Plan, recording: Recording) -> Series:
    samples = [(before, after) for before, after in pairwise(recording.samples) if after.time_ps > before.time_ps]
    congested = nlargest(_MAX_PORTS, plan.ports, key=partial(congestion_score, recording.samples[-1]))
    ports = {port.name: _port_series(samples, port) for port in sorted(congested, key=lambda port: port.index)}
    return Series(
        start_us=plan.first_start_ps / MICROSECOND,
        time_us=[after.time_ps / MICROSECOND for _, after in samples],
        flows={
            plan.flows[flow][0].name: _flow_series(samples, position)
            for position, flow in enumerate(recording.sampled_flows)
        },
        ports={name: series for name, series in ports.items() if series},
    )


def _flow_series(samples: Sequence[_Interval], position: int) -> dict[str, list[float | None]]:
    """The goodput of the flow at this position in the snapshots, and whatever its controller logged."""
    series: dict[str, list[float | None]] = {
        "goodput_gbps": [
            _round(intervals.gbps(after.delivered_bytes[position] - before.delivered_bytes[position], before, after))
            for before, after in samples
        ]
    }
    logs = [after.controller_series[position] for _, after in samples]
    for name in dict.fromkeys(name for log in logs for name in log):
        series.setdefault(name, [_round(log[name]) if name in log else None for log in logs])
    return _without_all_zero(series)


def _port_series(samples: Sequence[_Interval], port: PortPlan) -> dict[str, list[float]]:
    return _without_all_zero(
        {
            "utilization": [_round(intervals.utilization(*sample, port)) for sample in samples],
            "queue_mean_bytes": [round(intervals.queue_mean_bytes(*sample, port.index)) for sample in samples],
            "queue_max_bytes": [after.queue_peak_bytes[port.index] for _, after in samples],
            "pause_fraction": [_round(intervals.pause_fraction(*sample, port.index)) for sample in samples],
        }
    )


def _round(value: float) -> float:
    """To four significant digits, which keeps the stored file small."""
    return float(f"{value:.4g}")


def _without_all_zero(series: dict[str, list[_Value]]) -> dict[str, list[_Value]]:
    return {name: values for name, values in series.items() if any(values)}
