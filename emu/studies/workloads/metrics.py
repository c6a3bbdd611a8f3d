"""The figures that users feel, by which thresholds are judged. A queue's depth and pause time are not among them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from emu.core.time import MICROSECOND
from emu.result_schema.result import FlowResult, Run
from emu.results.metrics.measure import nearest_rank
from emu.scenario.schema.traffic import JOB_PATTERNS
from emu.scenario.units import format_rate, format_time

SMALL_FLOW_BYTES = 100_000  # the usual limit in datacenter transport papers
_MOST_PARTS = 12  # beyond so many entries, those of one pattern are judged together


@dataclass(frozen=True)
class Metric:
    title: str
    unit: str
    show: Callable[[float], str]
    higher_is_better: bool = False
    is_judged: bool = True  # False if it only restates another
    trimmed: float = 0  # the part of the seeds at each end that its mean leaves out

    def mean(self, per_seed: Sequence[float]) -> float:
        cut = self._cut(per_seed)
        return fmean(sorted(per_seed)[cut : len(per_seed) - cut])

    def deviations(self, per_seed: Sequence[float]) -> list[float]:
        """Values whose standard error is that of `mean`: winsorised and scaled, as in Yuen's test."""
        cut, ordered = self._cut(per_seed), sorted(per_seed)
        scale = len(ordered) / (len(ordered) - 2 * cut)
        return [scale * min(max(value, ordered[cut]), ordered[-1 - cut]) for value in per_seed]

    def _cut(self, per_seed: Sequence[float]) -> int:
        return int(self.trimmed * len(per_seed))


def _time(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


METRICS = {
    "step_time_us": Metric("step time", "us", _time),
    "collective_time_us": Metric("completion time", "us", _time),
    "busbw_gbytes_s": Metric("bus bandwidth", "GB/s", "{:.1f} GB/s".format, higher_is_better=True, is_judged=False),
    "fct_p99_us": Metric("completion time", "us", _time),
    "fct_mean_us": Metric("mean completion time", "us", _time),
    # One chance collision of large flows can quadruple it in one seed, whatever the thresholds.
    "small_fct_p99_us": Metric("small-flow tail latency", "us", _time, trimmed=0.2),
    "goodput_gbps": Metric("throughput", "Gb/s", lambda gbps: format_rate(gbps * 1e9), higher_is_better=True),
    "latency_p99_us": Metric("tail latency", "us", _time),
}
Figures = dict[tuple[str, str], float]  # by part and metric


def figures_of(run: Run) -> Figures:
    """Each traffic entry is a part of its own, so that a small one is not lost in a large one."""
    entries = run.scenario["traffic"]
    parts = _part_names(entries)
    flows: dict[str, list[FlowResult]] = defaultdict(list)
    for flow in run.flows:
        if flow.entry is not None and entries[flow.entry]["pattern"] not in JOB_PATTERNS and not flow.in_warmup:
            flows[parts[flow.entry]].append(flow)
    figures = dict(_job_figures(run, has_one_part=len(entries) == 1))
    for part, own in flows.items():
        figures |= {(part, metric): value for metric, value in _flow_figures(own, run.end_us)}
    return figures


def _part_names(entries: Sequence[dict[str, Any]]) -> list[str]:
    if len(entries) == 1:
        return [""]
    if len(entries) > _MOST_PARTS:
        return [*(f"{entry['pattern']} entries" for entry in entries[:-1]), entries[-1].get("name", "last entry")]
    return [entry.get("name") or f"entry {number}" for number, entry in enumerate(entries, 1)]


def _job_figures(run: Run, has_one_part: bool) -> Iterator[tuple[tuple[str, str], float]]:
    if run.training:
        if run.training.step_time_us:
            yield ("", "step_time_us"), run.training.step_time_us
        return
    for row in run.collectives:
        if row.time_us and row.busbw_gbytes_s:
            part = "" if has_one_part and len(run.collectives) == 1 else row.name
            yield (part, "collective_time_us"), row.time_us
            yield (part, "busbw_gbytes_s"), row.busbw_gbytes_s


def _flow_figures(flows: Sequence[FlowResult], end_us: float) -> Iterator[tuple[str, float]]:
    def time_us(flow: FlowResult) -> float:
        """An unfinished flow counts with the time that it had, so that it never makes a run look faster."""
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
