"""While `emu run` does one long variant on `sim`, a second core does the next."""

from dataclasses import replace
from multiprocessing.connection import Connection

from emu.engines.sim.cost import packet_hops
from emu.planner.experiment import Variant
from emu.result_schema.result import Run
from emu.runner.pool import ProcessPool, usable_cores
from emu.runner.runner import Lookahead
from emu.runner.spec import RunFailure, RunSpec

_FEWEST_PACKET_HOPS = 30e6  # about 20 s, against a second to start the process


class BackgroundWorker(ProcessPool, Lookahead):
    def __init__(self, job: RunSpec) -> None:
        super().__init__(1)
        self._job = job
        self._held: tuple[Variant, Connection] | None = None

    def offer(self, variant: Variant) -> bool:
        if self._held or usable_cores() < 2 or packet_hops(variant.plan) < _FEWEST_PACKET_HOPS:
            return False
        self._held = (variant, self._start())
        self._held[1].send(replace(self._job, variant=variant.name).with_seed(variant.plan.seed))
        return True

    def ready(self) -> list[Run]:
        run = self.take(self._held[0]) if self._held and self._held[1].poll() else None
        return [run] if run else []

    def take(self, variant: Variant) -> Run | None:
        if self._held is None or self._held[0] is not variant:
            return None
        (_, pipe), self._held = self._held, None
        outcome = self._receive(pipe)
        self.close()
        # The command then does it itself, and so meets any error in the usual way.
        return None if isinstance(outcome, RunFailure) else outcome
