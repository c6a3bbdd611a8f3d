"""The checks with traffic that the fabric may never carry. They can warn, but never fail."""

from collections.abc import Callable, Sequence
from typing import Any

from emu.errors import BufferBudgetError
from emu.scenario.units import format_size, format_time
from emu.studies.check.findings import experiment_finding, format_count, format_percent, format_range, per_seed_table
from emu.studies.schema.check import Evidence, Finding
from emu.studies.workloads.fixture import IncastFixture
from emu.studies.workloads.run_cache import RunCache
from emu.studies.workloads.run_stats import RunStats
from emu.studies.workloads.suite import SETTLING_PS
from emu.studies.workloads.victim import SUSTAINED_PAUSE_FRACTION
from emu.studies.workloads.workload import FabricConfig, StudyWorkload
from emu.wording import listed

_FAN_INS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)

_MIN_SETTLED_UTILIZATION, _MIN_UTILIZATION = 0.95, 0.85
_HEADROOM_DROP_CAUSES = ("headroom_full", "headroom_pool_full")


def check_standard_suite(runs_by_workload: dict[StudyWorkload, list[RunStats]]) -> Finding:
    problems = []
    for workload, runs in runs_by_workload.items():
        if any(run.unfinished for run in runs):
            problems.append(f"{workload.name} did not finish")
        elif any(drops := [run.drop_count for run in runs]):
            causes = sorted({cause for run in runs for cause, _ in run.drops})
            problems.append(f"{workload.name} lost {format_range(drops, format_count)} packets ({', '.join(causes)})")
        elif workload.kind == "incast" and (used := min(run.useful_utilization[0] for run in runs)) < _MIN_UTILIZATION:
            problems.append(f"{workload.name} filled only {format_percent(used)} of its link")
    if problems:
        return experiment_finding("standard-suite", "warn", f"No: {'; '.join(problems)}.")
    return experiment_finding("standard-suite", "pass", "Yes: every workload finished, with no drops.")


def check_two_flows(runs: Sequence[RunStats]) -> Finding:
    settled, whole = zip(*(run.useful_utilization for run in runs), strict=True)
    finding = (
        f"Not counting retransmissions, the two flows filled {format_range(settled, format_percent)} of the link once "
        f"their rates had settled, and {format_range(whole, format_percent)} over the whole "
        f"{format_time(SETTLING_PS)}."
    )
    evidence = per_seed_table(runs, {"Second half": (settled, format_percent), "Whole run": (whole, format_percent)})
    is_poor = min(settled) < _MIN_SETTLED_UTILIZATION or min(whole) < _MIN_UTILIZATION
    figures: dict[str, Any] = {"utilization": list(settled), "utilization_whole_run": list(whole)}
    return experiment_finding("two-flows", "warn" if is_poor else "pass", finding, evidence, **figures)


def stopped_receiver_workload(fixture: IncastFixture) -> StudyWorkload:
    """An incast whose queue never drains, so every paused port must absorb all that its peer still sends."""
    changes = fixture.incast(fixture.scenario_fan_in, fixture.burst_ps)
    changes |= {"traffic.0.cc": "none", "nic.rate_limiter": "qp", "switch.pfc.response_time": "worst"}
    if fixture.receiver_can_pause:
        changes["faults"] = [{"kind": "pause_storm", "host": fixture.receiver}]
    return StudyWorkload("a stopped receiver", "incast", changes=changes)


def check_stopped_receiver(fixture: IncastFixture, runs: Sequence[RunStats]) -> Finding:
    overflows = [
        {key: packets for key, packets in run.drops.items() if key[0] in _HEADROOM_DROP_CAUSES} for run in runs
    ]
    drops = [sum(overflow.values()) for overflow in overflows]
    if not any(drops):
        finding = f"With {fixture.scenario_fan_in} senders at line rate, no port's PFC headroom overflowed."
        return experiment_finding("stopped-receiver", "pass", finding, drops=drops)
    where = sorted({f"{cause} at {port}" for overflow in overflows for cause, port in overflow})
    finding = (
        f"With {fixture.scenario_fan_in} senders at line rate, {format_range(drops, format_count)} lossless packets "
        "were dropped"
    )
    return experiment_finding("stopped-receiver", "warn", f"{finding}: {listed(where)}.", drops=drops)


class FanInCheck:
    """Runs incasts with more and more senders, which all start together at line rate."""

    def __init__(self, fixture: IncastFixture) -> None:
        self._fixture = fixture
        self._incasts: dict[int, StudyWorkload] = {}
        candidates = {*_FAN_INS, fixture.scenario_fan_in, max(fixture.fabric_fan_in, 2), fixture.max_fan_in}
        self.fan_ins = sorted(fan_in for fan_in in candidates if fan_in <= fixture.max_fan_in)

    def incast(self, fan_in: int) -> StudyWorkload:
        if fan_in not in self._incasts:
            changes = self._fixture.incast(fan_in, self._fixture.burst_ps)
            self._incasts[fan_in] = StudyWorkload(f"a {fan_in}-to-1 incast", "incast", changes=changes)
        return self._incasts[fan_in]

    def _search(self, cache: RunCache, config: FabricConfig, seed_offsets: range) -> dict[int, list[RunStats]]:
        """Raise the fan-in until every seed has pauses or drops, then bisect for the lowest at which any seed has."""
        runs_by_fan_in: dict[int, list[RunStats]] = {}

        def try_fan_in(fan_in: int) -> list[bool]:
            if fan_in > self._fixture.fabric_fan_in:
                config.spec_for(self.incast(fan_in)).load()  # raises if the buffer has no room for so many ports
            runs_by_fan_in[fan_in] = cache.runs(config, self.incast(fan_in), seed_offsets)
            return list(map(_pauses_or_drops, runs_by_fan_in[fan_in]))

        for fan_in in self.fan_ins:
            try:
                if all(try_fan_in(fan_in)) and fan_in >= self._fixture.scenario_fan_in:
                    break
            except BufferBudgetError:
                if not runs_by_fan_in:
                    raise
                break
        high = min((fan_in for fan_in, runs in runs_by_fan_in.items() if any(map(_pauses_or_drops, runs))), default=0)
        low = max((fan_in for fan_in in runs_by_fan_in if fan_in < high), default=high)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if any(try_fan_in(middle)) else (middle, high)
        return dict(sorted(runs_by_fan_in.items()))

    def run(self, cache: RunCache, config: FabricConfig, seed_offsets: range) -> Finding:
        fixture, runs_by_fan_in = self._fixture, self._search(cache, config, seed_offsets)

        def first_with(test: Callable[[RunStats], object]) -> int | None:
            return next((fan_in for fan_in, runs in runs_by_fan_in.items() if any(map(test, runs))), None)

        onset, drops_onset = first_with(_pauses_or_drops), first_with(lambda run: run.drop_count)
        sustained_onset = first_with(lambda run: run.pause_fraction > SUSTAINED_PAUSE_FRACTION)
        every_seed_onset = next(
            (fan_in for fan_in, runs in runs_by_fan_in.items() if all(map(_pauses_or_drops, runs))), None
        )
        setting = f"start together toward {fixture.receiver}"
        if fixture.qps > 1:
            setting += f", with {fixture.qps} queue pairs each"
        if onset is None:
            finding = f"Nothing was paused or dropped when up to {max(runs_by_fan_in)} senders {setting}."
        else:
            finding = f"{'Drops' if onset == drops_onset else 'Pauses'} begin when {onset} senders {setting}"
            if every_seed_onset != onset:
                finding += ", with some seeds"
                if every_seed_onset:
                    finding += f", and with every seed at {every_seed_onset} senders"
            finding += "."
            if sustained_onset:
                finding += (
                    f" With {sustained_onset} or more senders, pauses continue beyond the first "
                    f"{format_time(fixture.burst_ps / 2)}."
                )
            if drops_onset and drops_onset != onset:
                finding += f" With {drops_onset} or more senders, packets are dropped."
        finding += f" The scenario's own fan-in is {fixture.scenario_fan_in}."
        if max(runs_by_fan_in) > fixture.fabric_fan_in:
            finding += f" For fan-ins above {fixture.fabric_fan_in}, emu added hosts to the senders' switches."
        figures = {
            "own_fan_in": fixture.scenario_fan_in,
            "pauses_from": first_with(lambda run: run.summary.pause_frames),
            "lasting_pauses_from": sustained_onset,
            "drops_from": drops_onset,
            "fan_ins": list(runs_by_fan_in),
            "peak_queue_bytes": [[run.peak_queue_bytes for run in runs] for runs in runs_by_fan_in.values()],
            "pause_fraction": [[run.whole_pause_fraction for run in runs] for runs in runs_by_fan_in.values()],
        }
        drops_at_scenario_fan_in = drops_onset is not None and drops_onset <= fixture.scenario_fan_in
        return experiment_finding(
            "fan-in", "warn" if drops_at_scenario_fan_in else "pass", finding, _evidence(runs_by_fan_in), **figures
        )


def _pauses_or_drops(run: RunStats) -> bool:
    return bool(run.summary.pause_frames or run.drop_count)


def _evidence(runs_by_fan_in: dict[int, list[RunStats]]) -> Evidence:
    rows = [
        [
            str(fan_in),
            f"{sum(bool(run.summary.pause_frames) for run in runs)} of {len(runs)}",
            format_range([run.peak_queue_bytes for run in runs], format_size),
            format_range([run.whole_pause_fraction for run in runs], format_percent),
            format_range([run.pause_fraction for run in runs], format_percent),
            format_range([run.drop_count for run in runs], format_count),
        ]
        for fan_in, runs in runs_by_fan_in.items()
    ]
    header = ["Fan-in", "Seeds with pauses", "Queue, peak", "Paused, whole run", "Paused, second half", "Drops"]
    return Evidence(header=header, rows=rows)
