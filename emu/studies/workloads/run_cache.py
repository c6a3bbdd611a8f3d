"""Runs workloads under setups, each at most once per seed, and keeps what a verdict needs of each run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

from emu.core import roce
from emu.engines.progress import Progress
from emu.engines.registry import ENGINES
from emu.planner.topology import tier_of
from emu.result_schema.result import ExpectationResult, FlowResult, Run, Summary
from emu.runner.pool import WorkerPool
from emu.runner.spec import RunSpec
from emu.studies.schema.performance import Measurement, Performance
from emu.studies.workloads.metrics import Figures, figures_of
from emu.studies.workloads.workload import Setup, Workload

_OF_LINKS = ("link_loss", "link_down")  # causes of drops that no setting of a switch can mend
_QUEUE_FLOOR_BYTES = 20_000  # a port that never holds more than a few frames is not congested


@dataclass(frozen=True)
class LongFlow:
    """A flow that sends through all of the measured time, and the links on its path."""

    name: str
    goodput_gbps: float
    pause_fraction: float  # of the link that was paused most
    utilization: float  # of the busiest


@dataclass(frozen=True)
class Sample:
    seed: int
    engine: str
    summary: Summary
    figures: Figures
    long_flows: list[LongFlow]
    is_all_endless: bool
    drops: dict[tuple[str, str], int]  # those of switches, by cause and port
    unfinished: int  # flows and jobs, connections that gave up included
    stuck_because: str | None
    expectations: list[ExpectationResult]
    pause_fraction: (
        float  # of the port that was paused most, or a victim's: after the warmup, and while there was traffic
    )
    whole_pause_fraction: float  # the same, warmup included
    useful_utilization: tuple[float, float]  # of the busiest link, less resent data: after the warmup, and in all
    peak_queue_bytes: float
    congested: frozenset[tuple[str, int]]  # the tiers and port speeds at which a queue formed

    @property
    def drop_count(self) -> int:
        return sum(self.drops.values())


def sample_of(run: Run, workload: Workload) -> Sample:
    end_us = run.end_us
    unfinished = max(run.summary.unfinished, int(bool(run.deadlock)))
    idle_factor = end_us / _busy_us(run.flows, end_us) if workload.kind in ("bursts", "alltoall") else 1
    drops = Counter[tuple[str, str]]()
    for port in run.ports:
        for drop in port.drop_causes:
            if drop.cause not in _OF_LINKS and drop.priority not in workload.tcp_priorities:
                drops[drop.cause, port.name] += drop.packets
    long_flows = _long_flows(run)
    paused = next(
        (flow.pause_fraction for flow in long_flows if flow.name == workload.part), run.summary.pause_fraction or 0
    )
    return Sample(
        seed=run.seed,
        engine=run.engine,
        summary=run.summary,
        figures={
            (part if workload.part is None else "", metric): value
            for (part, metric), value in figures_of(run).items()
            if metric in (workload.metrics or (metric,)) and workload.part in (None, part)
        },
        long_flows=long_flows,
        is_all_endless=bool(run.flows) and all(flow.size_bytes is None for flow in run.flows),
        drops=dict(drops),
        unfinished=unfinished,
        stuck_because=run.explanation[0] if unfinished and run.explanation else None,
        expectations=run.expectations,
        pause_fraction=min(paused * idle_factor, 1),
        whole_pause_fraction=_whole_pause_fraction(run),
        useful_utilization=_useful_utilization(run),
        peak_queue_bytes=max((max(s.get("queue_max_bytes", [0])) for s in run.series.ports.values()), default=0),
        congested=frozenset(
            (tier_of(port.node), round(port.rate_gbps * 1e9))
            for port in run.ports
            if (port.queue_max_bytes or 0) > _QUEUE_FLOOR_BYTES
        ),
    )


def _busy_us(flows: Sequence[FlowResult], end_us: float) -> float:
    """The time in which some flow was under way."""
    busy_us = covered_us = 0.0
    for flow in sorted(flows, key=lambda flow: flow.start_us):
        until_us = end_us if flow.fct_us is None else flow.start_us + flow.fct_us
        busy_us += max(until_us - max(covered_us, flow.start_us), 0)
        covered_us = max(covered_us, until_us)
    return busy_us


def _useful_utilization(run: Run) -> tuple[float, float]:
    busiest = max(run.ports, key=lambda port: port.sent_bytes / port.rate_gbps)
    settled = run.summary.utilization or 0
    whole = min(busiest.sent_bytes * 8 / (busiest.rate_gbps * 1e3 * run.end_us), 1)
    if not run.summary.resent_bytes:
        return settled, whole
    mtu_bytes = run.scenario["nic"]["mtu"]
    payload_gbps = busiest.rate_gbps * mtu_bytes / roce.wire_bytes(roce.WRITE_MIDDLE, mtu_bytes, 0)
    delivered_gbps = sum(flow.delivered_bytes for flow in run.flows) * 8 / (run.end_us * 1e3)
    return min(settled, (run.summary.goodput_gbps or 0) / payload_gbps), min(whole, delivered_gbps / payload_gbps)


def _whole_pause_fraction(run: Run) -> float:
    edges = [run.series.start_us, *run.series.time_us]
    held_us = (
        sum(part * (end - start) for part, start, end in zip(series["pause_fraction"], edges, edges[1:], strict=False))
        for series in run.series.ports.values()
        if "pause_fraction" in series
    )
    return max(held_us, default=0) / (edges[-1] - edges[0])


def link_loads(run: Run) -> dict[tuple[str, str], tuple[float, float]]:
    """By a link's two ends, its pause time and utilisation. Of parallel links, the greatest."""
    loads: dict[tuple[str, str], tuple[float, float]] = {}
    for port in run.ports:
        paused, used = loads.get((port.node, port.peer), (0.0, 0.0))
        loads[port.node, port.peer] = max(paused, port.pause_fraction or 0), max(used, port.utilization or 0)
    return loads


def _long_flows(run: Run) -> list[LongFlow]:
    loads, found = link_loads(run), []
    for flow in run.flows:
        if flow.size_bytes is None and flow.iops is None and flow.start_us <= run.window_us[0]:
            paused, used = zip(*(loads[link] for link in zip(flow.path, flow.path[1:], strict=False)), strict=True)
            found.append(LongFlow(flow.name, flow.goodput_gbps or 0, max(paused), max(used)))
    return found


def performance_of(workload: Workload, samples: Sequence[Sample]) -> Performance:
    def values(key: str) -> list[float]:
        return [getattr(sample.summary, key) or 0 for sample in samples]

    def mean_if_known(key: str) -> float | None:
        return fmean(values(key)) if all(values(key)) else None

    shared = [key for key in samples[0].figures if all(key in sample.figures for sample in samples)]
    return Performance(
        scenario=workload.name,
        kind=workload.kind,
        engine=samples[0].engine,
        seeds=[sample.seed for sample in samples],
        measurements=[
            Measurement(part=key[0], metric=key[1], values=[sample.figures[key] for sample in samples])
            for key in shared
        ],
        goodput_gbps=fmean(values("goodput_gbps")),
        utilization=fmean(values("utilization")),
        utilization_range=(min(values("utilization")), max(values("utilization"))),
        queue_p99_bytes=fmean(values("queue_p99_bytes")),
        queue_p99_range_bytes=(min(values("queue_p99_bytes")), max(values("queue_p99_bytes"))),
        pause_fraction=fmean(sample.pause_fraction for sample in samples),
        pause_frames=fmean(values("pause_frames")),
        drops=fmean(sample.drop_count for sample in samples),
        unfinished=fmean(sample.unfinished for sample in samples),
        jain=fmean(values("jain")) if samples[0].is_all_endless else None,
        busbw_gbytes_s=mean_if_known("busbw_gbytes_s"),
        step_time_us=mean_if_known("step_time_us"),
    )


class Sampler:
    """Seeds are counted from each scenario's own, so `range(3)` is that one and the next two."""

    def __init__(self, workers: WorkerPool, progress: Progress) -> None:
        self._workers = workers
        self._progress = progress
        self._samples: dict[tuple[Setup, Workload, int], Sample] = {}

    def fetch(self, setups: Iterable[Setup], workloads: Iterable[Workload], seeds_on: range, label: str) -> None:
        """Runs those that have not been run, side by side."""
        missing = [key for key in product(setups, workloads, seeds_on) if key not in self._samples]
        if missing:
            jobs = [setup.job(workload, step) for setup, workload, step in missing]
            for position, run in self._workers_for(jobs[0]).runs(jobs, label, self._progress):
                self._samples[missing[position]] = sample_of(run, missing[position][1])

    def samples(self, setup: Setup, workload: Workload, seeds_on: range) -> list[Sample]:
        self.fetch([setup], [workload], seeds_on, workload.name)
        return [self._samples[setup, workload, step] for step in seeds_on]

    def performance(self, setup: Setup, workloads: Sequence[Workload], seeds_on: range) -> list[Performance]:
        return [performance_of(each, self.samples(setup, each, seeds_on)) for each in workloads]

    def whole_run(self, setup: Setup, workload: Workload, seeds_on: int, captured_as: RunSpec | None = None) -> Run:
        """For a caller that needs more than the sample, or a capture."""
        job = replace(setup.job(workload, seeds_on), capture=captured_as.capture if captured_as else None)
        ((_, run),) = self._workers_for(job).runs([job], workload.name, self._progress)
        self._samples[setup, workload, seeds_on] = sample_of(run, workload)
        return run

    def _workers_for(self, job: RunSpec) -> WorkerPool:
        """Runs on netns go one at a time, or each would disturb the other's timers."""
        return self._workers if ENGINES[job.engine].in_virtual_time else WorkerPool()
