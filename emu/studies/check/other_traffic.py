"""The checks that run traffic which the design may never carry. They can warn, and never fail."""

from collections.abc import Callable, Sequence
from typing import Any

from emu.errors import BufferBudgetError
from emu.scenario.units import format_size, format_time
from emu.studies.check.findings import by_experiment, count, per_seed, percent, span
from emu.studies.schema.check import Evidence, Finding
from emu.studies.workloads.fixture import Bench
from emu.studies.workloads.run_cache import Sample, Sampler
from emu.studies.workloads.suite import SETTLING_PS
from emu.studies.workloads.workload import Setup, Workload
from emu.wording import listed

_RUNGS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_LASTING_PAUSE = 0.01
_FULL_LINK, _POOR_LINK = 0.95, 0.85
_HEADROOM_DROPS = ("headroom_full", "headroom_pool_full")


def standard_suite(samples: dict[Workload, list[Sample]]) -> Finding:
    faults = []
    for workload, own in samples.items():
        if any(each.unfinished for each in own):
            faults.append(f"{workload.name} did not finish")
        elif any(drops := [each.drop_count for each in own]):
            causes = sorted({cause for each in own for cause, _ in each.drops})
            faults.append(f"{workload.name} lost {span(drops, count)} packets ({', '.join(causes)})")
        elif workload.kind == "incast" and (used := min(each.useful_utilization[0] for each in own)) < _POOR_LINK:
            faults.append(f"{workload.name} filled only {percent(used)} of its link")
    if faults:
        return by_experiment("standard-suite", "warn", f"No: {'; '.join(faults)}.")
    return by_experiment("standard-suite", "pass", "Yes: every workload did, with no drop.")


def two_flows(samples: Sequence[Sample]) -> Finding:
    settled, whole = zip(*(each.useful_utilization for each in samples), strict=True)
    finding = (
        f"Their new data filled {span(settled, percent)} of it once settled, and {span(whole, percent)} over "
        f"{format_time(SETTLING_PS)} from their start."
    )
    evidence = per_seed(samples, {"Second half": (settled, percent), "Whole run": (whole, percent)})
    is_poor = min(settled) < _FULL_LINK or min(whole) < _POOR_LINK
    figures: dict[str, Any] = {"utilization": list(settled), "utilization_whole_run": list(whole)}
    return by_experiment("two-flows", "warn" if is_poor else "pass", finding, evidence, **figures)


def stopping_receiver(bench: Bench) -> Workload:
    """Nothing drains, so every paused port takes in all that its peer still sends."""
    changes = bench.incast(bench.own_fan_in, bench.burst_ps)
    changes |= {"traffic.0.cc": "none", "nic.rate_limiter": "qp", "switch.pfc.response_time": "worst"}
    if bench.receiver_can_pause:
        changes["faults"] = [{"kind": "pause_storm", "host": bench.receiver}]
    return Workload("a stopped receiver", "incast", changes=changes)


def stopped_receiver(bench: Bench, samples: Sequence[Sample]) -> Finding:
    overflows = [{key: n for key, n in each.drops.items() if key[0] in _HEADROOM_DROPS} for each in samples]
    drops = [sum(each.values()) for each in overflows]
    if not any(drops):
        finding = f"With {bench.own_fan_in} senders at line rate, no headroom overflowed."
        return by_experiment("stopped-receiver", "pass", finding, drops=drops)
    where = sorted({f"{cause} at {port}" for each in overflows for cause, port in each})
    finding = f"With {bench.own_fan_in} senders at line rate, {span(drops, count)} lossless packets were dropped"
    return by_experiment("stopped-receiver", "warn", f"{finding}: {listed(where)}.", drops=drops)


class FanIn:
    """Incasts of ever more senders, who all start together at line rate."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._incasts: dict[int, Workload] = {}
        marks = {*_RUNGS, bench.own_fan_in, max(bench.fabric_fan_in, 2), bench.most_fan_in}
        self.rungs = sorted(fan_in for fan_in in marks if fan_in <= bench.most_fan_in)

    def incast(self, fan_in: int) -> Workload:
        if fan_in not in self._incasts:
            changes = self._bench.incast(fan_in, self._bench.burst_ps)
            self._incasts[fan_in] = Workload(f"a {fan_in}-to-1 incast", "incast", changes=changes)
        return self._incasts[fan_in]

    def _climb(self, sampler: Sampler, setup: Setup, seeds_on: range) -> dict[int, list[Sample]]:
        """Up the rungs until every seed is in trouble, and then halving the step in which the first was."""
        tried: dict[int, list[Sample]] = {}

        def troubled(fan_in: int) -> list[bool]:
            if fan_in > self._bench.fabric_fan_in:
                setup.job(self.incast(fan_in)).load()  # raises if the buffer has no room for so many ports
            tried[fan_in] = sampler.samples(setup, self.incast(fan_in), seeds_on)
            return list(map(_is_troubled, tried[fan_in]))

        for fan_in in self.rungs:
            try:
                if all(troubled(fan_in)) and fan_in >= self._bench.own_fan_in:
                    break
            except BufferBudgetError:
                if not tried:
                    raise
                break
        high = min((fan_in for fan_in, own in tried.items() if any(map(_is_troubled, own))), default=0)
        low = max((fan_in for fan_in in tried if fan_in < high), default=high)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if any(troubled(middle)) else (middle, high)
        return dict(sorted(tried.items()))

    def finding(self, sampler: Sampler, setup: Setup, seeds_on: range) -> Finding:
        bench, tried = self._bench, self._climb(sampler, setup, seeds_on)

        def first_with(test: Callable[[Sample], object]) -> int | None:
            return next((fan_in for fan_in, own in tried.items() if any(map(test, own))), None)

        first, dropping = first_with(_is_troubled), first_with(lambda each: each.drop_count)
        lasting = first_with(lambda each: each.pause_fraction > _LASTING_PAUSE)
        always = next((fan_in for fan_in, own in tried.items() if all(map(_is_troubled, own))), None)
        setting = f"start together toward {bench.receiver}" + f", with {bench.qps} queue pairs each" * (bench.qps > 1)
        if first is None:
            finding = f"Nothing was paused or dropped when up to {max(tried)} senders {setting}."
        else:
            finding = f"{'Drops' if first == dropping else 'Pauses'} begin when {first} senders {setting}"
            if always != first:
                finding += ", with some seeds" + f"; with all from {always}" * bool(always)
            finding += "."
            if lasting:
                finding += f" From {lasting} senders, pauses go on beyond the first {format_time(bench.burst_ps / 2)}."
            if dropping and dropping != first:
                finding += f" From {dropping}, packets are dropped."
        finding += f" The scenario's own fan-in is {bench.own_fan_in}."
        if max(tried) > bench.fabric_fan_in:
            finding += f" Beyond {bench.fabric_fan_in}, hosts were added beside its senders."
        figures = {
            "own_fan_in": bench.own_fan_in,
            "pauses_from": first_with(lambda each: each.summary.pause_frames),
            "lasting_pauses_from": lasting,
            "drops_from": dropping,
            "fan_ins": list(tried),
            "peak_queue_bytes": [[each.peak_queue_bytes for each in own] for own in tried.values()],
            "pause_fraction": [[each.whole_pause_fraction for each in own] for own in tried.values()],
        }
        drops_at_own = dropping is not None and dropping <= bench.own_fan_in
        return by_experiment("fan-in", "warn" if drops_at_own else "pass", finding, _evidence(tried), **figures)


def _is_troubled(sample: Sample) -> bool:
    return bool(sample.summary.pause_frames or sample.drop_count)


def _evidence(tried: dict[int, list[Sample]]) -> Evidence:
    rows = [
        [
            str(fan_in),
            f"{sum(bool(each.summary.pause_frames) for each in own)} of {len(own)}",
            span([each.peak_queue_bytes for each in own], format_size),
            span([each.whole_pause_fraction for each in own], percent),
            span([each.pause_fraction for each in own], percent),
            span([each.drop_count for each in own], count),
        ]
        for fan_in, own in tried.items()
    ]
    header = ["Fan-in", "Seeds with pauses", "Queue, peak", "Paused, whole run", "Paused, second half", "Drops"]
    return Evidence(header=header, rows=rows)
