"""The metrics by which thresholds are compared: completion time, tail latency and throughput.

Queue depth and pause time are not among them, because applications do not see those directly.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from emu.core.time import MICROSECOND
from emu.result_schema.flows import FlowResult
from emu.result_schema.run import Run
from emu.results.metrics.statistics import nearest_rank
from emu.scenario.patterns import is_job_pattern
from emu.scenario.units import format_rate, format_time

SMALL_FLOW_BYTES = 100_000  # the usual limit in datacenter transport papers
_MAX_PARTS = 12  # with more traffic entries than this, the entries of one pattern form one part


@dataclass(frozen=True)
class WorkloadMetric:
    title: str
    unit: str
    show: Callable[[float], str]
    higher_is_better: bool = False
    counts_in_verdict: bool = True  # False if the metric only restates another
    trim_fraction: float = 0  # the share of the seeds that the mean leaves out at each end

    def mean(self, per_seed: Sequence[float]) -> float:
        cut = self._trim_count(per_seed)
        return fmean(sorted(per_seed)[cut : len(per_seed) - cut])

    def deviations(self, per_seed: Sequence[float]) -> list[float]:
        """Values whose standard error is that of `mean`: winsorised and scaled, as in Yuen's test."""
        cut, ordered = self._trim_count(per_seed), sorted(per_seed)
        scale = len(ordered) / (len(ordered) - 2 * cut)
        return [scale * min(max(value, ordered[cut]), ordered[-1 - cut]) for value in per_seed]

    def _trim_count(self, per_seed: Sequence[float]) -> int:
        return int(self.trim_fraction * len(per_seed))


def _format_us(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


METRICS = {
    "step_time_us": WorkloadMetric("step time", "us", _format_us),
    "collective_time_us": WorkloadMetric("completion time", "us", _format_us),
    "busbw_gbytes_s": WorkloadMetric(
        "bus bandwidth", "GB/s", "{:.1f} GB/s".format, higher_is_better=True, counts_in_verdict=False
    ),
    "fct_p99_us": WorkloadMetric("completion time", "us", _format_us),
    "fct_mean_us": WorkloadMetric("mean completion time", "us", _format_us),
    # A chance collision of large flows can quadruple this in one seed, whatever the thresholds.
    "small_fct_p99_us": WorkloadMetric("small-flow tail latency", "us", _format_us, trim_fraction=0.2),
    "goodput_gbps": WorkloadMetric("throughput", "Gb/s", lambda gbps: format_rate(gbps * 1e9), higher_is_better=True),
    "latency_p99_us": WorkloadMetric("tail latency", "us", _format_us),
}
MetricValues = dict[tuple[str, str], float]  # by part and metric


def extract_metrics(run: Run) -> MetricValues:
    """Each traffic entry is measured as a separate part, so that a large entry cannot hide a small one."""
    entries = run.scenario["traffic"]
    parts = _part_names(entries)
    flows: dict[str, list[FlowResult]] = defaultdict(list)
    for flow in run.flows:
        if flow.entry is not None and not is_job_pattern(entries[flow.entry]["pattern"]) and not flow.in_warmup:
            flows[parts[flow.entry]].append(flow)
    values = dict(_job_metrics(run, has_one_part=len(entries) == 1))
    for part, part_flows in flows.items():
        values |= {(part, metric): value for metric, value in _flow_metrics(part_flows, run.end_us)}
    return values


def _part_names(entries: Sequence[dict[str, Any]]) -> list[str]:
    if len(entries) == 1:
        return [""]
    if len(entries) > _MAX_PARTS:
        return [*(f"{entry['pattern']} entries" for entry in entries[:-1]), entries[-1].get("name", "last entry")]
    return [entry.get("name") or f"entry {number}" for number, entry in enumerate(entries, 1)]


def _job_metrics(run: Run, has_one_part: bool) -> Iterator[tuple[tuple[str, str], float]]:
    if run.training:
        if run.training.step_time_us:
            yield ("", "step_time_us"), run.training.step_time_us
        return
    for row in run.collectives:
        if row.time_us and row.busbw_gbytes_s:
            part = "" if has_one_part and len(run.collectives) == 1 else row.name
            yield (part, "collective_time_us"), row.time_us
            yield (part, "busbw_gbytes_s"), row.busbw_gbytes_s


def _flow_metrics(flows: Sequence[FlowResult], end_us: float) -> Iterator[tuple[str, float]]:
    def time_us(flow: FlowResult) -> float:
        """An unfinished flow counts with the time it had until the end, so that it never makes a run look faster."""
        return end_us - flow.start_us if flow.fct_us is None else flow.fct_us

    if latencies_us := [flow.latency_p99_us for flow in flows if flow.latency_p99_us]:
        yield "latency_p99_us", max(latencies_us)
    if any(flow.frame_bytes for flow in flows):
        return  # probes are paced, so only their latency can change
    if sized := [flow for flow in flows if flow.size_bytes]:
        times_us = list(map(time_us, sized))
        yield "fct_p99_us", nearest_rank(times_us, 0.99)
        if len(sized) > 1:
            yield "fct_mean_us", fmean(times_us)
        small_us = [time_us(flow) for flow in sized if (flow.size_bytes or 0) <= SMALL_FLOW_BYTES]
        if 0 < len(small_us) < len(sized):
            yield "small_fct_p99_us", nearest_rank(small_us, 0.99)
    if any(flow.fct_us is None for flow in flows):
        yield "goodput_gbps", sum(flow.goodput_gbps or 0 for flow in flows)
