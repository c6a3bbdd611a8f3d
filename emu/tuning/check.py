"""Checks a configuration, or today's beside a proposed one: by formula at once, and then by experiment."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from emu.batch.estimate import sim_wall_s
from emu.batch.job import Job
from emu.batch.pool import Workers
from emu.engines import netns
from emu.progress import Progress
from emu.results.model import Run
from emu.runner import timestamp, versions
from emu.scenario.loading import first_seed_of
from emu.tuning.experiments import Experiments
from emu.tuning.formula_check import FormulaCheck
from emu.tuning.formulas import worst
from emu.tuning.records import Assessment, Check, Proposal, thresholds_by_port, thresholds_by_switch
from emu.wording import counted, wall_time


class _Side:
    def __init__(self, job: Job, seed_count: int, by_experiment: bool) -> None:
        self.job = job
        first_seed = first_seed_of(job.tree())
        self.seeds = list(range(first_seed, first_seed + seed_count))
        self._formulas = FormulaCheck(job)
        self.variant = self._formulas.variant
        self.findings = list(self._formulas.findings)
        self.experiments = Experiments(job, self.variant, self.seeds) if self.variant and by_experiment else None

    def assessment(self) -> dict[str, Any]:
        findings, notes = self.findings, [*(self.experiments.skipped if self.experiments else ())]
        if self.variant is None:
            notes.append("No experiment was run, because no switch can be built with this buffer.")
        findings = self._formulas.with_assumptions(findings)
        lowest = worst(findings)
        return dict(
            Assessment(
                verdict=lowest.verdict if lowest else "pass",
                checks=findings,
                notes=[*(self.variant.plan.notes if self.variant else ()), *dict.fromkeys(notes)],
                thresholds=thresholds_by_switch(self.variant.plan) if self.variant else {},
                port_thresholds=thresholds_by_port(self.variant.plan) if self.variant else {},
                scenario=self.variant.scenario.as_document() if self.variant else None,
            ),
            imports=self._formulas.imports,
        )


def _run_all(workers: Workers, progress: Progress, prefix: str, jobs: Sequence[Job], label: str) -> list[Run]:
    return workers.runs(jobs, prefix + label, progress)


class Checker:
    def __init__(self, today: Job, proposed: Job | None, seed_count: int, by_experiment: bool) -> None:
        """The checks by formula are done at once."""
        self._sides = [_Side(job, seed_count, by_experiment) for job in (today, proposed) if job]
        name = today.tree().find(("name",))
        self.name = str(name.value) if name else ""

    def announce(self, workers: Workers, progress: Progress) -> None:
        wall_s = 0.0
        for side in self._sides:
            for job, count in side.experiments.typical_jobs() if side.experiments else ():
                plan = job.load().plan
                on_sim = job.engine == "sim"
                each_s = sim_wall_s(plan) if on_sim else netns.expected_wall_s(plan, netns.prepare(plan, job.dilation))
                wall_s += each_s * count * -(-len(side.seeds) // workers.size)
        if wall_s:
            seeds = counted(len(self._sides[0].seeds), "seed")
            progress.note(f"Expected time: about {wall_time(wall_s)}, for experiments on {seeds}.")

    def run(self, workers: Workers, progress: Progress, captured: Callable[[Job, str], Job]) -> None:
        """`captured` adds to a job whatever capture is wanted of it, under a name."""
        for side, title in zip(self._sides, ("today", "proposed"), strict=False):
            if side.experiments:
                run_all = partial(_run_all, workers, progress, f"{title}: " * (len(self._sides) > 1))
                side.findings += side.experiments.findings(run_all, captured(side.job, title))

    def record(self) -> Check:
        today, *proposed = self._sides
        tomorrow = Proposal(**proposed[0].assessment()) if proposed else None
        assessment = today.assessment()
        if tomorrow and tomorrow.scenario and tomorrow.scenario == assessment["scenario"]:
            tomorrow.notes.append("In the model, the proposal changes nothing.")
        return Check(
            name=self.name,
            created=timestamp(),
            versions=versions(),
            variant=today.job.variant,
            engine=today.job.engine,
            seeds=today.seeds if today.experiments or (proposed and proposed[0].experiments) else [],
            proposed=tomorrow,
            **assessment,
        )
