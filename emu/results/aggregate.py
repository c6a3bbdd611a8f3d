"""Runs taken together: mean and spread over seeds, and the difference between the engines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Any

from emu.result_schema.result import Run, StoredResult, Summary
from emu.results.metrics.completion import SPEED_FIGURES


@dataclass(frozen=True)
class SampleStats:
    mean: float
    stdev: float | None  # None for a single value
    min: float
    max: float


def sample_stats(values: Iterable[float | None]) -> SampleStats | None:
    known = [value for value in values if value is not None]
    return (
        SampleStats(fmean(known), stdev(known) if len(known) > 1 else None, min(known), max(known)) if known else None
    )


@dataclass(frozen=True, eq=False)
class RunGroup:
    """One variant on one engine, over its seeds."""

    label: str
    runs: list[Run]
    is_complete: bool = True  # whether the result that it is part of is

    @property
    def unfinished(self) -> int:
        return sum(run.summary.unfinished for run in self.runs)

    def summary_stats(self, key: str) -> SampleStats | None:
        """None for a figure of speed if any run left flows unfinished: the rest would flatter the group."""
        if self.unfinished and key in SPEED_FIGURES:
            return None
        return sample_stats(getattr(run.summary, key) for run in self.runs)

    def flow_stats(self, key: str) -> dict[str, SampleStats]:
        return _by_name((flow.name, getattr(flow, key)) for run in self.runs for flow in run.flows)

    def port_stats(self, key: str) -> dict[str, SampleStats]:
        return _by_name((port.name, getattr(port, key)) for run in self.runs for port in run.ports)


def _by_name(pairs: Iterable[tuple[str, float | None]]) -> dict[str, SampleStats]:
    values = defaultdict(list)
    for name, value in pairs:
        values[name].append(value)
    return {name: spread for name, each in values.items() if (spread := sample_stats(each))}


def group_runs(runs: Sequence[Run], is_complete: bool = True) -> list[RunGroup]:
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.variant, run.engine].append(run)
    several_engines = len({engine for _, engine in grouped}) > 1
    return [
        RunGroup(f"{variant} {engine}" if several_engines else variant, each, is_complete)
        for (variant, engine), each in grouped.items()
    ]


@dataclass(frozen=True)
class EngineDifference:
    """The largest gaps between the engines' means, over all flows or ports."""

    variant: str
    share: float | None
    pause_fraction: float | None
    queue_mean_bytes: float | None
    of_queue_bytes: float | None  # the deeper of the two at that port


def engine_differences(runs: Sequence[Run]) -> list[EngineDifference]:
    by_variant = defaultdict(list)
    for group in group_runs(runs):
        by_variant[group.runs[0].variant].append(group)
    return [
        EngineDifference(
            variant,
            _widest_gap(*(group.flow_stats("share") for group in groups))[0],
            _widest_gap(*(group.port_stats("pause_fraction") for group in groups))[0],
            *_widest_gap(*(group.port_stats("queue_mean_bytes") for group in groups)),
        )
        for variant, groups in by_variant.items()
        if len(groups) == 2
    ]


def _widest_gap(one: dict[str, SampleStats], other: dict[str, SampleStats]) -> tuple[float | None, float | None]:
    gaps = [(abs(a.mean - b.mean), max(a.mean, b.mean)) for name, a in one.items() if (b := other.get(name))]
    return max(gaps) if gaps else (None, None)


def json_document(result: StoredResult) -> dict[str, Any]:
    """What `--json` prints."""
    runs = [run.model_dump(mode="json", exclude={"scenario", "series"}) for run in result.runs]
    document: dict[str, Any] = {"format": result.format, "complete": result.complete, "runs": runs}
    if result.nccl_log:
        document["nccl_log"] = result.nccl_log.model_dump(mode="json")
    groups = group_runs(result.runs)
    if len(groups) < len(runs):
        document["spread"] = [_spread_document(group) for group in groups]
    if differences := engine_differences(result.runs):
        document["engine_differences"] = [asdict(difference) for difference in differences]
    return document


def _spread_document(group: RunGroup) -> dict[str, Any]:
    spreads = {key: group.summary_stats(key) for key in Summary.model_fields}
    return {
        "variant": group.runs[0].variant,
        "engine": group.runs[0].engine,
        "seeds": [run.seed for run in group.runs],
        "summary": {key: None if spread is None else asdict(spread) for key, spread in spreads.items()},
    }
