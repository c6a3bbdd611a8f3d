"""The checks that need runs. Each is repeated over the same seeds, and judged on its worst."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from emu.batch.job import Job
from emu.core.time import MICROSECOND, MILLISECOND, SECOND
from emu.errors import BudgetError
from emu.results.model import Run
from emu.scenario.demand import fair_rates_bps
from emu.scenario.loading import Variant
from emu.scenario.plan import Plan
from emu.scenario.units import format_size, format_time
from emu.tuning.bench import VICTIM, Bench
from emu.tuning.formulas import MARK_DRIVEN
from emu.tuning.records import Evidence, Finding, Grade
from emu.wording import counted, listed

QUESTIONS = {
    "own-traffic": "Does the scenario's own traffic get through, its opening burst included?",
    "expectations": "Are the scenario's expectations met?",
    "fan-in": "From what fan-in do pauses begin?",
    "victim": "What does a victim flow lose?",
    "two-flows": "Do two flows still fill the link?",
    "stopped-receiver": "Does the fabric stay lossless when a receiver stops, with the slowest allowed peers?",
}
_RUNGS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_SETTLING_PS = 10 * MILLISECOND  # DCQCN's timers do not scale with the link's rate
_LASTING_PAUSE = 0.01
_HARMFUL_PAUSE = 0.1
_FULL_LINK, _POOR_LINK = 0.95, 0.85
_NOTICEABLE_LOSS, _SEVERE_LOSS = 0.25, 0.5
RunAll = Callable[[Sequence[Job], str], list[Run]]


def _finding(
    name: str, verdict: Grade, finding: str, remedy: str | None, evidence: Evidence | None, **figures: Any
) -> Finding:
    return Finding(
        name=name,
        question=QUESTIONS[name],
        by="experiment",
        verdict=verdict,
        finding=finding,
        remedy=None if verdict == "pass" else remedy,
        figures=figures,
        evidence=evidence,
    )


def _span(values: Sequence[float], show: Callable[[float], str]) -> str:
    low, high = show(min(values)), show(max(values))
    return low if low == high else f"{low} to {high}"


_OF_LINKS = ("link_loss", "link_down")  # causes of drops that no threshold can mend
_percent = "{:.1%}".format
_count = "{:,.0f}".format


def _congestion_drops(run: Run) -> int:
    return sum(drop.packets for port in run.ports for drop in port.drop_causes if drop.cause not in _OF_LINKS)


def _paused(run: Run, ports: Sequence[str] | None = None) -> float:
    """The largest fraction of the whole run, opening included, for which one of these ports was held."""
    edges = [run.series.start_us, *run.series.time_us]
    held_us = [
        sum(
            part * (end - start)
            for part, start, end in zip(series.get("pause_fraction", ()), edges, edges[1:], strict=False)
        )
        for name, series in run.series.ports.items()
        if ports is None or name.partition(":")[0] in ports
    ]
    return max(held_us, default=0) / (edges[-1] - edges[0])


def _peak_bytes(run: Run) -> float:
    return max((max(series.get("queue_max_bytes", [0])) for series in run.series.ports.values()), default=0)


def _remedies(plan: Plan) -> tuple[str, str]:
    """For queues that are too long, and for links that stay idle. Thresholds help only where marks are heeded."""
    connection = next((each for each in plan.connections if each.transport == "roce"), plan.connections[0])
    algorithm = connection.nic.algorithm
    if algorithm not in (*MARK_DRIVEN, "none"):
        return (f"This depends on the parameters of {algorithm}: vary them with `emu sweep`.",) * 2
    if algorithm == "none" or not plan.ports[connection.path[-1]].marker_of(connection.nic):
        return ("Nothing slows the senders: turn on ECN marking for their class, and DCQCN in the NICs.",) * 2
    return (
        "Mark sooner (lower Kmin and Kmax, or raise Pmax), or raise the pause threshold. `emu tune` can search.",
        "Mark later or more gently (raise Kmin and Kmax, or lower Pmax), or let the NICs recover faster.",
    )


class Experiments:
    def __init__(self, base: Job, variant: Variant, seeds: Sequence[int]) -> None:
        self._base = base
        self._variant = variant
        self._seeds = seeds
        plan = variant.plan
        between_hosts = [each for each in plan.connections if plan.reducers.isdisjoint((each.src, each.dst))]
        has_bench = plan.switches and any(each.transport == "roce" and len(each.path) > 1 for each in between_hosts)
        self._bench = Bench(base, variant) if has_bench else None
        self._has_pfc = any(port.pfc for port in plan.ports)
        self.skipped: list[str] = []
        self._to_shorten_queues, self._to_fill_links = _remedies(plan)

    def typical_jobs(self) -> list[tuple[Job, int]]:
        """Jobs like those to come, each with how many of its kind there are per seed."""
        bench = self._bench
        if bench is None:
            return [(self._base, 1)]
        rungs = self._rungs(bench)
        return [
            (self._base, 1),
            (bench.incast(min(rungs[len(rungs) * 2 // 3], bench.fabric_fan_in), bench.burst_ps), len(rungs) + 3),
            (bench.incast(min(bench.own_fan_in, bench.fabric_fan_in), _SETTLING_PS), 3),
        ]

    def findings(self, run_all: RunAll, own_job: Job) -> Iterator[Finding]:
        """`own_job` is the scenario itself, as it is to run on the first seed."""
        jobs = self._seeded(self._base)
        runs = run_all([replace(jobs[0], capture=own_job.capture), *jobs[1:]], "the scenario's own traffic")
        yield self._own_traffic(runs)
        if any(run.expectations for run in runs):
            yield self._expectations(runs)
        if self._bench is None:
            return
        experiments = [self._fan_in, self._victim, self._two_flows] + [self._stopped_receiver] * self._has_pfc
        for experiment in experiments:
            try:
                yield experiment(self._bench, run_all)
            except BudgetError:
                self.skipped.append(
                    "An experiment was left out: the buffer has no headroom for the hosts that it adds."
                )

    def _seeded(self, job: Job) -> list[Job]:
        return [job.seeded(seed) for seed in self._seeds]

    def _per_seed(self, runs: Sequence[Run], columns: dict[str, Callable[[Run], str]]) -> Evidence:
        rows = [[str(run.seed), *(cell(run) for cell in columns.values())] for run in runs]
        return Evidence(header=["Seed", *columns], rows=rows)

    def _own_traffic(self, runs: Sequence[Run]) -> Finding:
        drops, paused = [_congestion_drops(run) for run in runs], [_paused(run) for run in runs]
        lasting = [run.summary.pause_fraction or 0 for run in runs]
        utilization, queues = (
            [getattr(run.summary, key) or 0 for run in runs] for key in ("utilization", "queue_p99_bytes")
        )
        finding = (
            f"Utilisation was {_span(utilization, _percent)}, the 99th-percentile queue {_span(queues, format_size)}, "
            f"and the peak {_span([_peak_bytes(run) for run in runs], format_size)}. "
        )
        verdict: Grade = "fail"
        remedy = self._to_shorten_queues
        if stuck := next((run for run in runs if run.deadlock or run.summary.unfinished), None):
            finding += f"With seed {stuck.seed}, traffic did not get through. {stuck.explanation[0]}"
            remedy = f"`emu run` with --seed {stuck.seed} shows where it stopped."
        elif any(drops):
            found = ((port, drop) for run in runs for port in run.ports for drop in port.drop_causes)
            causes = {f"{drop.cause} at {port.name}" for port, drop in found if drop.cause not in _OF_LINKS}
            finding += f"{_span(drops, _count)} packets were dropped: {listed(sorted(causes))}."
            remedy = "See the checks of class, headroom and budget. `emu run` explains each drop."
        elif any(run.summary.pause_frames for run in runs):
            verdict = "fail" if max(lasting) > _HARMFUL_PAUSE and self._variant.plan.warmup_ps else "warn"
            finding += f"A port was paused for {_span(paused, _percent)} of the run"
            finding += f", and {_span(lasting, _percent)} after the warmup." if self._variant.plan.warmup_ps else "."
        else:
            verdict = "pass"
            finding += "Nothing was paused, and no switch dropped anything."
        if any(lost := [run.summary.drops - count for run, count in zip(runs, drops, strict=True)]):
            finding += f" Faulty links lost {_span(lost, _count)} packets, which does not count here."
        if self._variant.plan.faults and verdict != "pass":
            remedy = "The scenario has faults. `emu run` follows the pauses and drops to their cause."
        columns: dict[str, Callable[[Run], str]] = {
            "Utilisation": lambda run: _percent(run.summary.utilization or 0),
            "Queue, p99": lambda run: format_size(run.summary.queue_p99_bytes or 0),
            "Queue, peak": lambda run: format_size(_peak_bytes(run)),
            "Paused, whole run": lambda run: _percent(_paused(run)),
            "Drops": lambda run: _count(_congestion_drops(run)),
        }
        figures = {"utilization": utilization, "queue_p99_bytes": queues, "pause_fraction": paused, "drops": drops}
        return _finding("own-traffic", verdict, finding, remedy, self._per_seed(runs, columns), **figures)

    def _expectations(self, runs: Sequence[Run]) -> Finding:
        unmet = [(run.seed, each) for run in runs for each in run.expectations if each.met is False]
        if not unmet:
            return _finding("expectations", "pass", f"All are, with each of {counted(len(runs), 'seed')}.", None, None)
        told = listed([f"`{each.expect}` with seed {seed} (found: {each.found})" for seed, each in unmet])
        # A shipped scenario's expectations describe its own switches, and are nobody's requirements.
        verdict: Grade = "warn" if self._base.source.is_shipped else "fail"
        return _finding("expectations", verdict, f"Not met: {told}.", "`emu run` explains why.", None)

    @staticmethod
    def _rungs(bench: Bench) -> list[int]:
        marks = {*_RUNGS, bench.own_fan_in, max(bench.fabric_fan_in, 2), bench.most_fan_in}
        return sorted(fan_in for fan_in in marks if fan_in <= bench.most_fan_in)

    def _climb(self, bench: Bench, run_all: RunAll) -> dict[int, list[Run]]:
        """Up the rungs until every seed is in trouble, and then halving the step in which the first was."""
        tried: dict[int, list[Run]] = {}

        def troubled(fan_in: int) -> list[bool]:
            job = bench.incast(fan_in, bench.burst_ps)
            if fan_in > bench.fabric_fan_in:
                job.load()  # raises if the buffer has no room for so many ports
            tried[fan_in] = run_all(self._seeded(job), f"a {fan_in}-to-1 incast")
            return [_is_troubled(run) for run in tried[fan_in]]

        for fan_in in self._rungs(bench):
            try:
                if all(troubled(fan_in)) and fan_in >= bench.own_fan_in:
                    break
            except BudgetError:
                if not tried:
                    raise
                break
        high = min((fan_in for fan_in, runs in tried.items() if any(map(_is_troubled, runs))), default=0)
        low = max((fan_in for fan_in in tried if fan_in < high), default=high)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if any(troubled(middle)) else (middle, high)
        return dict(sorted(tried.items()))

    def _fan_in(self, bench: Bench, run_all: RunAll) -> Finding:
        tried = self._climb(bench, run_all)
        first = next((fan_in for fan_in, runs in tried.items() if any(map(_is_troubled, runs))), None)
        always = next((fan_in for fan_in, runs in tried.items() if all(map(_is_troubled, runs))), None)
        lasting = next(
            (n for n, runs in tried.items() if max(r.summary.pause_fraction or 0 for r in runs) > _LASTING_PAUSE), None
        )
        dropping = next((fan_in for fan_in, runs in tried.items() if any(map(_congestion_drops, runs))), None)
        setting = f"start together toward {bench.receiver}" + f", with {bench.qps} queue pairs each" * (bench.qps > 1)
        trouble = "Drops" if first == dropping else "Pauses"
        if first is None:
            finding = f"Nothing was paused or dropped when up to {max(tried)} senders {setting}."
        else:
            finding = f"{trouble} begin when {first} senders {setting}"
            finding += (
                "."
                if always == first
                else f", with some seeds; with all from {always}."
                if always
                else ", with some seeds."
            )
            if lasting:
                finding += f" From {lasting} senders, pauses go on beyond the first {format_time(bench.burst_ps / 2)}."
            if dropping and dropping != first:
                finding += f" From {dropping}, packets are dropped."
        finding += f" The scenario's own fan-in is {bench.own_fan_in}."
        if max(tried) > bench.fabric_fan_in:
            finding += f" Beyond {bench.fabric_fan_in}, hosts were added beside its senders."
        verdict: Grade = "warn" if first and first <= bench.own_fan_in else "pass"
        if dropping and dropping <= bench.own_fan_in:
            verdict = "fail"
        rows = [
            [
                str(fan_in),
                f"{sum(bool(run.summary.pause_frames) for run in runs)} of {len(runs)}",
                _span([_peak_bytes(run) for run in runs], format_size),
                _span([_paused(run) for run in runs], _percent),
                _span([run.summary.pause_fraction or 0 for run in runs], _percent),
                _span([_congestion_drops(run) for run in runs], _count),
            ]
            for fan_in, runs in tried.items()
        ]
        header = ["Fan-in", "Seeds with pauses", "Queue, peak", "Paused, whole run", "Paused, second half", "Drops"]
        figures = {
            "own_fan_in": bench.own_fan_in,
            "pauses_from": next((n for n, runs in tried.items() if any(r.summary.pause_frames for r in runs)), None),
            "lasting_pauses_from": lasting,
            "drops_from": dropping,
            "fan_ins": list(tried),
            "peak_queue_bytes": [[_peak_bytes(run) for run in runs] for runs in tried.values()],
            "pause_fraction": [[_paused(run) for run in runs] for runs in tried.values()],
        }
        return _finding(
            "fan-in", verdict, finding, self._to_shorten_queues, Evidence(header=header, rows=rows), **figures
        )

    def _victim(self, bench: Bench, run_all: RunAll) -> Finding:
        jobs = self._seeded(bench.incast(bench.own_fan_in, _SETTLING_PS, with_victim=True))
        fair_gbps = [_fair_goodput_gbps(job.load()) for job in jobs]
        runs = run_all(jobs, "an incast with a victim")
        flows = [next(flow for flow in run.flows if flow.name == VICTIM) for run in runs]
        got_gbps = [flow.delivered_bytes * 8 * SECOND / _SETTLING_PS / 1e9 for flow in flows]
        losses = [max(1 - got / fair, 0) for got, fair in zip(got_gbps, fair_gbps, strict=True)]
        held = [
            _paused(run, [f"{a}>{b}" for a, b in zip(flow.path, flow.path[1:], strict=False)])
            for run, flow in zip(runs, flows, strict=True)
        ]
        finding = (
            f"Beside a {bench.own_fan_in}-to-1 incast, a flow from {flows[0].path[1]} to an idle host on "
            f"{flows[0].path[-2]} got {_span(got_gbps, '{:.1f}'.format)} Gb/s in its first "
            f"{format_time(_SETTLING_PS)}, "
            f"against a fair {fmean(fair_gbps):.1f}: it lost {_span(losses, '{:.0%}'.format)}. "
        )
        finding += f"Pauses held it for {_span(held, _percent)} of the time." if any(held) else "No pause held it."
        verdict: Grade = "warn" if max(losses) > _NOTICEABLE_LOSS or max(held) > _LASTING_PAUSE else "pass"
        if max(losses) > _SEVERE_LOSS and max(held) > _HARMFUL_PAUSE:
            verdict = "fail"
        remedy = self._to_shorten_queues
        if max(held) <= _LASTING_PAUSE:
            remedy = "Marks on a shared link cut it, and it recovered slowly. Try `emu tune --dcqcn`."
        rows = [
            [str(run.seed), f"{got:.1f} Gb/s", f"{fair:.1f} Gb/s", _percent(part)]
            for run, got, fair, part in zip(runs, got_gbps, fair_gbps, held, strict=True)
        ]
        evidence = Evidence(header=["Seed", "Goodput", "Fair share", "Paused"], rows=rows)
        figures = {"goodput_gbps": got_gbps, "fair_gbps": fair_gbps, "loss": losses, "pause_fraction": held}
        return _finding("victim", verdict, finding, remedy, evidence, **figures)

    def _two_flows(self, bench: Bench, run_all: RunAll) -> Finding:
        job = bench.incast(2, _SETTLING_PS)
        job.load()
        runs = run_all(self._seeded(job), "two flows")

        def whole_run(run: Run) -> float:
            sent = max(port.sent_bytes * 8 / (port.rate_gbps * 1e9) for port in run.ports)
            return min(sent * SECOND / (run.end_us * MICROSECOND), 1)

        settled, whole = [run.summary.utilization or 0 for run in runs], [whole_run(run) for run in runs]
        finding = (
            f"They filled {_span(settled, _percent)} of it once settled, and {_span(whole, _percent)} over "
            f"{format_time(_SETTLING_PS)} from their start."
        )
        verdict: Grade = "fail" if min(settled) < _POOR_LINK else "pass"
        if verdict == "pass" and (min(settled) < _FULL_LINK or min(whole) < _POOR_LINK):
            verdict = "warn"
        remedy = self._to_fill_links
        columns: dict[str, Callable[[Run], str]] = {
            "Second half": lambda run: _percent(run.summary.utilization or 0),
            "Whole run": lambda run: _percent(whole_run(run)),
        }
        evidence = self._per_seed(runs, columns)
        return _finding(
            "two-flows", verdict, finding, remedy, evidence, utilization=settled, utilization_whole_run=whole
        )

    def _stopped_receiver(self, bench: Bench, run_all: RunAll) -> Finding:
        """Nothing drains, so every paused port takes in all that its peer still sends."""
        changes: dict[str, Any] = {
            "traffic.0.cc": "none",
            "nic.rate_limiter": "qp",
            "switch.pfc.response_time": "worst",
        }
        if bench.receiver_can_pause:
            changes["faults"] = [{"kind": "pause_storm", "host": bench.receiver}]
        job = bench.incast(bench.own_fan_in, bench.burst_ps, **changes)
        job.load()
        runs = run_all(self._seeded(job), "a stopped receiver")
        causes = ("headroom_full", "headroom_pool_full")
        overflows = [
            {port.name: drop for port in run.ports for drop in port.drop_causes if drop.cause in causes} for run in runs
        ]
        drops = [sum(drop.packets for drop in each.values()) for each in overflows]
        finding = f"With {bench.own_fan_in} senders at line rate, no headroom overflowed."
        if any(drops):
            where = sorted({f"{drop.cause} at {name}" for each in overflows for name, drop in each.items()})
            finding = f"{_span(drops, _count)} lossless packets were dropped: {listed(where)}."
        remedy = "Raise the headroom, as the checks by formula say."
        return _finding("stopped-receiver", "fail" if any(drops) else "pass", finding, remedy, None, drops=drops)


def _is_troubled(run: Run) -> bool:
    return bool(run.summary.pause_frames or _congestion_drops(run))


def _fair_goodput_gbps(variant: Variant) -> float:
    """The victim's, if every link were shared evenly among its queue pairs."""
    plan = variant.plan
    rates_bps = zip(plan.connections, fair_rates_bps(plan, plan.connections), strict=True)
    return (
        sum(rate * each.nic.mtu_bytes / each.nic.full_wire_bytes for each, rate in rates_bps if each.name == VICTIM)
        / 1e9
    )
