"""Runs workloads under configurations, each at most once per seed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from emu.engines.progress import Progress
from emu.engines.registry import ENGINES
from emu.result_schema.run import Run
from emu.runner.pool import SerialPool, WorkerPool
from emu.runner.spec import RunSpec
from emu.studies.schema.performance import Performance
from emu.studies.workloads.run_stats import RunStats, average_runs, summarize_run
from emu.studies.workloads.workload import FabricConfig, StudyWorkload


class RunCache:
    """A seed offset counts from the scenario's own seed, so `range(3)` is that seed and the next two."""

    def __init__(self, pool: WorkerPool, progress: Progress) -> None:
        self._pool = pool
        self._progress = progress
        self._stats: dict[tuple[FabricConfig, StudyWorkload, int], RunStats] = {}

    def run_missing(
        self, configs: Iterable[FabricConfig], workloads: Iterable[StudyWorkload], seed_offsets: range, label: str
    ) -> None:
        """Do in parallel those of these runs that are not cached yet."""
        missing = [key for key in product(configs, workloads, seed_offsets) if key not in self._stats]
        if missing:
            specs = [config.spec_for(workload, offset) for config, workload, offset in missing]
            for position, run in self._pool_for(specs[0]).run_all(specs, label, self._progress):
                self._stats[missing[position]] = summarize_run(run, missing[position][1])

    def runs(self, config: FabricConfig, workload: StudyWorkload, seed_offsets: range) -> list[RunStats]:
        self.run_missing([config], [workload], seed_offsets, workload.name)
        return [self._stats[config, workload, offset] for offset in seed_offsets]

    def performance(
        self, config: FabricConfig, workloads: Sequence[StudyWorkload], seed_offsets: range
    ) -> list[Performance]:
        return [average_runs(workload, self.runs(config, workload, seed_offsets)) for workload in workloads]

    def full_run(
        self, config: FabricConfig, workload: StudyWorkload, seed_offset: int, capture_spec: RunSpec | None = None
    ) -> Run:
        """Do one run again, for a caller that needs the whole result or a capture."""
        spec = replace(config.spec_for(workload, seed_offset), capture=capture_spec.capture if capture_spec else None)
        ((_, run),) = self._pool_for(spec).run_all([spec], workload.name, self._progress)
        self._stats[config, workload, seed_offset] = summarize_run(run, workload)
        return run

    def _pool_for(self, spec: RunSpec) -> WorkerPool:
        """Runs in real time are done one at a time, because parallel runs would disturb each other's timers."""
        return self._pool if ENGINES[spec.engine].in_virtual_time else SerialPool()
