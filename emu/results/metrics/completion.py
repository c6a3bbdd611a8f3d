"""Completion times and slowdowns over many flows.

A flow that did not finish ranks as slower than any that did, and a figure that would depend on its time has no value.
Leaving it out instead would make the run that lost its slowest flows look the fastest.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from statistics import fmean
from typing import Any

from emu.result_schema.result import FlowResult, SizeClass

# The summary's figures by which runs are ranked for speed. None of them is shown for a run with unfinished flows.
SPEED_FIGURES = frozenset(
    {
        *("fct_mean_us", "fct_p99_us", "slowdown_mean", "slowdown_p50", "slowdown_p99"),
        *("latency_us", "latency_p50_us", "latency_p99_us", "latency_p999_us", "collective_time_us", "busbw_gbytes_s"),
        *("step_time_us", "gpu_utilization", "samples_per_s", "job_hours"),
    }
)
_SMALLEST_CLASS_BYTES = 1000


def without_speed_if_unfinished(row: dict[str, Any]) -> dict[str, Any]:
    """For a table that has a run's summary in each row, and that people sort."""
    return row | dict.fromkeys(SPEED_FIGURES & row.keys()) if row.get("unfinished") else row


def timed_flows(flows: Sequence[FlowResult]) -> list[FlowResult]:
    """Those that have a size, and did not arrive in the warmup."""
    return [flow for flow in flows if flow.size_bytes and not flow.in_warmup]


def percentile(values: Sequence[float | None], fraction: float) -> float | None:
    """By nearest rank. None stands for a flow that did not finish."""
    known = sorted(value for value in values if value is not None)
    rank = max(ceil(fraction * len(values)) - 1, 0)
    return known[rank] if rank < len(known) else None


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None


def _is_unfinished(flow: FlowResult) -> bool:
    return flow.failed or flow.cut_off or (flow.size_bytes is not None and flow.fct_us is None)


def completion_figures(flows: Sequence[FlowResult]) -> dict[str, Any]:
    times_us = [flow.fct_us for flow in timed_flows(flows)]
    slowdowns = [flow.slowdown for flow in timed_flows(flows) if flow.ideal_fct_us]
    return {
        "unfinished": sum(map(_is_unfinished, flows)),
        "fct_mean_us": _mean(times_us),
        "fct_p99_us": percentile(times_us, 0.99),
        "slowdown_mean": _mean(slowdowns),
        "slowdown_p50": percentile(slowdowns, 0.5),
        "slowdown_p99": percentile(slowdowns, 0.99),
    }


def slowdown_by_size(flows: Sequence[FlowResult]) -> list[SizeClass]:
    classes: dict[int, list[float | None]] = defaultdict(list)
    for flow in timed_flows(flows):
        if flow.size_bytes and flow.ideal_fct_us:
            classes[max(10 ** len(str(flow.size_bytes - 1)), _SMALLEST_CLASS_BYTES)].append(flow.slowdown)
    return [
        SizeClass(
            up_to_bytes=up_to_bytes,
            flows=len(slowdowns),
            unfinished=slowdowns.count(None),
            p50=percentile(slowdowns, 0.5),
            p95=percentile(slowdowns, 0.95),
            p99=percentile(slowdowns, 0.99),
        )
        for up_to_bytes, slowdowns in sorted(classes.items())
    ]
