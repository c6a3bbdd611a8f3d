"""Checks a configuration, or today's beside a proposed one: by formula at once, and then by experiment."""

from collections.abc import Callable
from typing import Any

from emu.engines.progress import Progress
from emu.engines.registry import ENGINES
from emu.runner.pool import WorkerPool
from emu.runner.runner import timestamp, versions
from emu.runner.spec import RunSpec
from emu.scenario.source import base_seed
from emu.studies.check import proposal
from emu.studies.check.experiments import Experiments
from emu.studies.check.formula_check import FormulaCheck
from emu.studies.check.remedies import Remedies
from emu.studies.schema.check import VERDICTS, CheckResult, Proposal
from emu.studies.schema.performance import Performance
from emu.studies.thresholds.in_plan import thresholds_by_port, thresholds_by_switch
from emu.studies.workloads.comparison import Comparison, compare
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.workload import Setup
from emu.wording import counted, wall_time

_MOST_SEEDS = 24  # for a workload whose slowdown is too near the limit to call


class _Side:
    def __init__(self, job: RunSpec) -> None:
        self.job = job
        self.setup = Setup((job,), (base_seed(job.tree()),))
        self._formulas = FormulaCheck(job)
        self.variant = self._formulas.variant
        self.findings = list(self._formulas.findings)
        self.workloads: list[Performance] = []

    def run(self, experiments: Experiments, sampler: Sampler, seeds_on: range, with_remedies: bool) -> None:
        assert self.variant is not None
        remedies = None
        for experiment in experiments.listed(self.setup, any(port.pfc for port in self.variant.plan.ports)):
            finding = experiment.judge(sampler, self.setup, seeds_on)
            if with_remedies and finding.verdict != "pass" and finding.name != "expectations":
                remedies = remedies or Remedies(sampler, self.setup, self.variant, experiments.workloads, seeds_on)
                finding.remedy = remedies.for_finding(experiment, finding)
            self.findings.append(finding)
        self.workloads = sampler.performance(self.setup, experiments.workloads, seeds_on)

    def assessment(self) -> dict[str, Any]:
        findings, variant = self._formulas.with_assumptions(self.findings), self.variant
        unbuilt = ["No experiment was run, because no switch can be built with this buffer."]
        return {
            "verdict": max((each.verdict for each in findings), key=VERDICTS.index, default="pass"),
            "checks": findings,
            "notes": list(variant.plan.notes) if variant else unbuilt,
            "thresholds": thresholds_by_switch(variant.plan) if variant else {},
            "port_thresholds": thresholds_by_port(variant.plan) if variant else {},
            "scenario": variant.scenario.as_document() if variant else None,
            "changed_keys": self.job.source.switch_keys(self.job.variant, self.job.settings),
            "workloads": self.workloads,
            "imports": self._formulas.imports,
        }


class Checker:
    def __init__(
        self, today: RunSpec, proposed: RunSpec | None, seed_count: int, by_experiment: bool, own_traffic_only: bool
    ) -> None:
        """The checks by formula are done at once."""
        self._sides = [_Side(job) for job in (today, proposed) if job]
        self._built = [side for side in self._sides if side.variant]
        self._seeds_on = range(seed_count)
        self._experiments: Experiments | None = None
        self._comparison: Comparison | None = None
        if by_experiment and self._built and (variant := self._built[0].variant):
            self._experiments = Experiments(self._built[0].setup, variant, own_traffic_only)
        name = today.tree().find(("name",))
        self.name = str(name.value) if name else ""

    def announce(self, workers: WorkerPool, progress: Progress) -> None:
        if self._experiments is None:
            return
        wall_s = 0.0
        for workload, count in self._experiments.typical_workloads():
            job = self._built[0].setup.job(workload)
            wall_s += count * ENGINES[job.engine].estimate(job.load().plan, job.dilation).wall_s
        wall_s *= len(self._built) * -(-len(self._seeds_on) // workers.size)
        seeds = counted(len(self._seeds_on), "seed")
        progress.note(f"Expected time: about {wall_time(wall_s)} for experiments on {seeds}, and more to try remedies.")

    def run(self, workers: WorkerPool, progress: Progress, captured: Callable[[RunSpec, str], RunSpec]) -> None:
        """`captured` adds to a job whatever capture is wanted of it, under a name."""
        experiments, seeds_on = self._experiments, self._seeds_on
        if experiments is None:
            return
        sampler, setups = Sampler(workers, progress), [side.setup for side in self._built]
        for side, title in zip(self._sides, ("today", "proposed"), strict=False):
            if side.variant and (job := captured(side.job, title)).capture:
                sampler.whole_run(side.setup, experiments.own, 0, job)
        sampler.fetch(
            setups,
            experiments.workloads,
            seeds_on,
            "your own traffic" + " and the standard suite" * bool(experiments.suite),
        )
        experiments.add_victim(sampler, setups, seeds_on)
        # A real-time engine is too slow for runs that nobody asked for.
        on_sim = ENGINES[self._sides[0].job.engine].in_virtual_time
        for side in self._built:
            side.run(experiments, sampler, seeds_on, with_remedies=on_sim and side is self._sides[-1])
        if len(setups) == 2:
            label = "the workloads whose slowdown is near the limit"
            self._comparison = compare(
                sampler, setups[0], setups[1], experiments.workloads, seeds_on, label, most_seeds=_MOST_SEEDS * on_sim
            )

    def record(self) -> CheckResult:
        today = self._sides[0]
        first_seed = today.setup.first_seeds[0]
        return CheckResult(
            name=self.name,
            created=timestamp(),
            versions=versions(),
            variant=today.job.variant,
            engine=today.job.engine,
            seeds=[first_seed + step for step in self._seeds_on] if self._experiments else [],
            own_traffic_only=self._experiments is not None and not self._experiments.suite,
            proposed=self._proposal(*self._sides) if len(self._sides) > 1 else None,
            **today.assessment(),
        )

    def _proposal(self, today: _Side, proposed: _Side) -> Proposal:
        documents = [side.variant.scenario.as_document() for side in self._built if side.variant]
        changes_nothing = len(documents) == 2 and documents[0] == documents[1]
        if comparison := self._comparison:
            today.workloads, proposed.workloads = comparison.before, comparison.after
            cured = proposal.cured_failures(today.findings, proposed.findings)
            proposed.findings.append(proposal.slowdown(comparison, cured))
        elif len(documents) == 2 and not changes_nothing:
            proposed.findings.append(proposal.unmeasured())
        record = Proposal(**proposed.assessment(), differences=comparison.differences if comparison else [])
        record.notes += ["In the model, the proposal changes nothing."] * changes_nothing
        return record
