"""Traffic to judge settings by, and the settings that are judged. Any workload runs under any setup."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from emu.runner.spec import RunSpec
from emu.studies.schema.performance import WorkloadKind

SOURCE = "an experiment"
OWN_TRAFFIC = "your own traffic"


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    kind: WorkloadKind
    scenario: int = 0  # the position of the scenario whose fabric it runs on
    changes: Mapping[str, object] = field(default_factory=dict)  # to that scenario
    metrics: tuple[str, ...] | None = None  # those that count, if not all
    part: str | None = None  # the one that counts, if not all
    tcp_priorities: frozenset[int] = frozenset()  # drops in these do not count


@dataclass(frozen=True, eq=False)
class Setup:
    """Settings of switches and NICs, as a job for each scenario."""

    jobs: tuple[RunSpec, ...]
    first_seeds: tuple[int, ...]

    def changed(self, *per_scenario: Mapping[str, str]) -> "Setup":
        jobs = zip(self.jobs, per_scenario, strict=True)
        return replace(self, jobs=tuple(job.changed(SOURCE, dict(settings)) for job, settings in jobs))

    def on(self, engine: str) -> "Setup":
        return replace(self, jobs=tuple(replace(job, engine=engine) for job in self.jobs))

    def job(self, workload: Workload, seeds_on: int = 0) -> RunSpec:
        """With a seed so much higher than its scenario's own."""
        job = self.jobs[workload.scenario].changed(SOURCE, dict(workload.changes))
        return replace(job.with_seed(self.first_seeds[workload.scenario] + seeds_on), has_full_series=False)
