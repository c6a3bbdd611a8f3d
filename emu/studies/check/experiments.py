"""The checks that need runs. Today's settings and the proposed ones meet the same workloads, on the same seeds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from emu.errors import BufferBudgetError
from emu.planner.experiment import Variant
from emu.studies.check import other_traffic, own_traffic
from emu.studies.connections import tcp_priorities
from emu.studies.schema.check import Finding
from emu.studies.workloads.fixture import bench_of
from emu.studies.workloads.run_cache import Sample, Sampler
from emu.studies.workloads.suite import standard_suite
from emu.studies.workloads.victim import PAUSE_WORTH_A_RUN, Victim, place_victim
from emu.studies.workloads.workload import OWN_TRAFFIC, Setup, Workload

Judge = Callable[[Sampler, Setup, range], Finding]


@dataclass(frozen=True)
class Experiment:
    judge: Judge
    is_cleared: Callable[[Sampler, Setup, range], bool] | None = None  # a shortcut, if `judge` takes many runs

    def passes(self, sampler: Sampler, setup: Setup, seeds_on: range) -> bool:
        if self.is_cleared:
            return self.is_cleared(sampler, setup, seeds_on)
        return self.judge(sampler, setup, seeds_on).verdict == "pass"


def _on(workload: Workload, judge: Callable[[list[Sample]], Finding]) -> Experiment:
    return Experiment(lambda sampler, setup, seeds_on: judge(sampler.samples(setup, workload, seeds_on)))


class Experiments:
    def __init__(self, setup: Setup, variant: Variant, own_traffic_only: bool) -> None:
        """The workloads are sized to this setup's fabric."""
        self._has_expectations = bool(variant.expectations)
        self._is_shipped = setup.jobs[0].source.is_shipped
        self.own = Workload(OWN_TRAFFIC, "own", tcp_priorities=tcp_priorities(variant.plan))
        self.victim: Victim | None = None
        self._bench = None if own_traffic_only else bench_of(variant)
        self.suite = standard_suite(self._bench, setup) if self._bench else []
        self._fan_in = self._bench and other_traffic.FanIn(self._bench)
        self._stopping = self._bench and other_traffic.stopping_receiver(self._bench)

    @property
    def workloads(self) -> list[Workload]:
        """Those whose figures are reported and compared."""
        return [self.own, *([self.victim.workload] if self.victim else []), *self.suite]

    def typical_workloads(self) -> list[tuple[Workload, int]]:
        """Workloads like those to come, each with how many of its kind there are per seed."""
        found = [(each, 1) for each in self.workloads]
        if self._bench and self._fan_in and self._bench.fabric_fan_in > 1:
            rungs = self._fan_in.rungs
            found.append((self._fan_in.incast(min(rungs[len(rungs) * 2 // 3], self._bench.fabric_fan_in)), len(rungs)))
        return found

    def add_victim(self, sampler: Sampler, setups: Sequence[Setup], seeds_on: range) -> None:
        """Where the scenario's own traffic is paused most, under any of these."""
        paused = {
            (setup, step): sample.pause_fraction
            for setup in setups
            for step, sample in zip(seeds_on, sampler.samples(setup, self.own, seeds_on), strict=True)
        }
        setup, step = max(paused, key=paused.__getitem__)
        if paused[setup, step] > PAUSE_WORTH_A_RUN:
            self.victim = place_victim(setup, self.own, sampler.whole_run(setup, self.own, step))

    def listed(self, setup: Setup, has_pfc: bool) -> list[Experiment]:
        found = [Experiment(self._own_traffic)]
        if self._has_expectations:
            found.append(_on(self.own, lambda samples: own_traffic.expectations(samples, self._is_shipped)))
        if victim := self.victim:
            found.append(_on(victim.workload, lambda samples: own_traffic.victim(victim, samples)))
        elif has_pfc:
            found.append(_on(self.own, own_traffic.unpaused_victim))
        bench, fan_in, stopping = self._bench, self._fan_in, self._stopping
        if not (bench and fan_in and stopping):
            return found
        found += [Experiment(self._standard_suite)] * bool(self.suite)
        found += [_on(each, other_traffic.two_flows) for each in self.suite if each.kind == "two-flows"][:1]
        at_own = fan_in.incast(bench.own_fan_in)

        def drops_nothing(sampler: Sampler, setup: Setup, seeds_on: range) -> bool:
            return not any(each.drop_count for each in sampler.samples(setup, at_own, seeds_on))

        with suppress(BufferBudgetError):  # the buffer may have no headroom for a host that had to be added
            setup.job(at_own).load()
            found.append(Experiment(fan_in.finding, drops_nothing))
            found += [_on(stopping, lambda samples: other_traffic.stopped_receiver(bench, samples))] * has_pfc
        return found

    def _own_traffic(self, sampler: Sampler, setup: Setup, seeds_on: range) -> Finding:
        samples = sampler.samples(setup, self.own, seeds_on)
        plans = [setup.job(self.own, step).load().plan for step in seeds_on if samples[0].long_flows]
        return own_traffic.own_traffic(samples, [plan for plan in plans if not plan.faults])

    def _standard_suite(self, sampler: Sampler, setup: Setup, seeds_on: range) -> Finding:
        sampler.fetch([setup], self.suite, seeds_on, "the standard suite")
        return other_traffic.standard_suite({each: sampler.samples(setup, each, seeds_on) for each in self.suite})
