"""While `emu run` does one long variant on `sim`, a worker process does the next one on a second core."""

from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from emu.errors import CannotRunError
from emu.planner.estimates.packet_hops import packet_hops
from emu.planner.experiment import Variant
from emu.result_schema.run import Run
from emu.runner.runner import Lookahead
from emu.runner.spec import RunFailure, RunOutcome, RunSpec
from emu.runner.worker_process import WorkerProcess, usable_cores

_MIN_PACKET_HOPS = 30e6  # about 20 s of work, against the second that it takes to start a process


class _PendingRun(NamedTuple):
    variant: Variant
    worker: WorkerProcess
    future: Future[RunOutcome]


class WorkerLookahead(Lookahead):
    def __init__(self, spec: RunSpec) -> None:
        """`spec` gives the scenario and its settings. Each offer sets the variant and the seed."""
        self._spec = spec
        self._pending: _PendingRun | None = None

    def offer(self, variant: Variant) -> bool:
        if self._pending or usable_cores() < 2 or packet_hops(variant.plan) < _MIN_PACKET_HOPS:
            return False
        try:
            worker = WorkerProcess()
        except CannotRunError:
            return False
        spec = replace(self._spec, variant=variant.name).with_seed(variant.plan.seed)
        self._pending = _PendingRun(variant, worker, worker.submit(spec))
        return True

    def ready(self) -> list[Run]:
        run = self.take(self._pending.variant) if self._pending and self._pending.future.done() else None
        return [run] if run else []

    def take(self, variant: Variant) -> Run | None:
        if self._pending is None or self._pending.variant is not variant:
            return None
        outcome = self._pending.worker.outcome(self._pending.future)
        self.close()
        # After a failure the command does the run itself, and so reports any error in the usual way.
        return None if isinstance(outcome, RunFailure) else outcome

    def close(self) -> None:
        if self._pending:
            self._pending.worker.close()
        self._pending = None
