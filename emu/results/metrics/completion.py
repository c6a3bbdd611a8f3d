"""Computes completion times and slowdowns over many flows.

An unfinished flow ranks as slower than any other, and a value that would depend on its time is None. If it were left
out instead, the run that lost its slowest flows would look the fastest.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from emu.result_schema.flows import FlowResult, SizeClass
from emu.results.metrics.statistics import percentile_with_unfinished

_SMALLEST_CLASS_BYTES = 1000


def timed_flows(flows: Sequence[FlowResult]) -> list[FlowResult]:
    """The flows whose completion times count: those that have a size, and did not arrive during the warmup."""
    return [flow for flow in flows if flow.size_bytes and not flow.in_warmup]


def is_unfinished(flow: FlowResult) -> bool:
    return flow.failed or flow.cut_off or (flow.size_bytes is not None and flow.fct_us is None)


def completion_keys(flows: Sequence[FlowResult]) -> dict[str, Any]:
    """The summary's completion times and slowdowns, by result key."""
    times_us = [flow.fct_us for flow in timed_flows(flows)]
    slowdowns = [flow.slowdown for flow in timed_flows(flows) if flow.ideal_fct_us]
    return {
        "fct_mean_us": _mean_if_all_finished(times_us),
        "fct_p99_us": percentile_with_unfinished(times_us, 0.99),
        "slowdown_mean": _mean_if_all_finished(slowdowns),
        "slowdown_p50": percentile_with_unfinished(slowdowns, 0.5),
        "slowdown_p99": percentile_with_unfinished(slowdowns, 0.99),
    }


def _mean_if_all_finished(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None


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
            p50=percentile_with_unfinished(slowdowns, 0.5),
            p95=percentile_with_unfinished(slowdowns, 0.95),
            p99=percentile_with_unfinished(slowdowns, 0.99),
        )
        for up_to_bytes, slowdowns in sorted(classes.items())
    ]
