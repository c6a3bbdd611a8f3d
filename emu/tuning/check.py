"""Checks a configuration, or today's beside a proposed one: by formula at once, and then by experiment."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from emu.batch.estimate import sim_wall_s
from emu.batch.job import Job
from emu.batch.pool import Workers
from emu.engines import netns
from emu.errors import BudgetError, InputError
from emu.progress import Progress
from emu.results.model import Run
from emu.runner import timestamp, versions
from emu.scenario.document import Node
from emu.scenario.layers import IMPORTED
from emu.scenario.loading import Variant, first_seed_of
from emu.scenario.topology import nodes_matching
from emu.scenario.units import format_size
from emu.tuning.experiments import Experiments
from emu.tuning.formulas import Formulas, by_formula, worst
from emu.tuning.records import Assessment, Check, Finding, Proposal, thresholds_by_port, thresholds_by_switch
from emu.wording import counted, listed, wall_time

_INDEPENDENT_OF_THE_BUFFER = ("classes", "profile", "headroom", "deadlock")


class _Side:
    def __init__(self, job: Job, seed_count: int, by_experiment: bool) -> None:
        self.job = job
        self._tree = job.tree()
        first_seed = first_seed_of(self._tree)
        self.seeds = list(range(first_seed, first_seed + seed_count))
        self.variant: Variant | None = None
        self.experiments: Experiments | None = None
        self._imports: list[dict[str, Any]] = []
        try:
            self.variant = job.load()
        except BudgetError as error:
            self.findings = [by_formula("buffer-budget", "fail", error.problem, error.remedy)]
            return
        plan = self.variant.plan
        if not plan.connections:
            raise InputError("all its ranks are in one server, so no switch has anything to do: use more ranks")
        self._imports = job.source.imports.documents(plan)
        headroom_is_assumed = job.source.imports.has_switches and bool(self._lacking("switch.pfc.headroom"))
        self.findings = Formulas(plan, headroom_is_assumed, self._imports).findings()
        if by_experiment:
            self.experiments = Experiments(job, self.variant, self.seeds)

    def _lacking(self, *keys: str) -> list[str]:
        """The switches for which nobody gave any of these. A shipped scenario knows nothing of the user's switch."""
        borrowed = self.job.source.is_shipped and self.job.source.imports.has_switches

        def gives(settings: Node) -> bool:
            found = (node for key, node in settings.leaves() if key in keys and node.value not in (None, "auto"))
            return any(node.layer >= IMPORTED or not borrowed for node in found)

        if gives(self._tree):
            return []
        names = [switch.name for switch in self.variant.plan.switches] if self.variant else ["its switches"]
        overrides = self._tree.find(("overrides",))
        for entry in filter(gives, overrides.items() if overrides else []):
            for target in entry.nearest(("where",)).items():
                covered = nodes_matching(str(target.value).partition(">")[0], names)
                names = [name for name in names if name not in covered]
        return names

    def assessment(self) -> dict[str, Any]:
        findings, notes = self.findings, [*(self.experiments.skipped if self.experiments else ())]
        if self.variant is None:
            notes.append("No experiment was run, because no switch can be built with this buffer.")
        if lacking := self._lacking("switch.buffer", "switch.pool"):
            sizes = {each.name: each.buffer_bytes for each in self.variant.plan.switches} if self.variant else {}
            size = f" of {format_size(sizes[lacking[0]])}" if sizes else ""
            where = f" at {listed(lacking)}" * (len(lacking) < len(sizes))
            findings = [_resting_on(size + where, finding) for finding in findings]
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
            imports=self._imports,
        )


def _resting_on(size: str, finding: Finding) -> Finding:
    if finding.name in _INDEPENDENT_OF_THE_BUFFER:
        return finding
    caveat = f"This rests on an assumed buffer{size}: give --set switch.buffer=SIZE."
    changes = {
        "rests_on_assumed_buffer": True,
        "verdict": "warn" if finding.verdict == "pass" else finding.verdict,
        "remedy": f"{finding.remedy} {caveat}" if finding.remedy else caveat,
    }
    return finding.model_copy(update=changes)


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
