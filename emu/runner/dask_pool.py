"""Jobs on a Dask cluster. Its workers need emu installed, and no files: those travel with the jobs."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from emu.engines.progress import Progress
from emu.errors import CannotRunError
from emu.runner.pool import WorkerPool
from emu.runner.spec import RunFailure, RunOutcome, RunSpec, execute
from emu.sudo import read_input

_CONNECT_TIMEOUT_S = 10
_POLL_S = 2
_PATIENCE_S = 300


def _perform_pickled(job: bytes, files: dict[str, bytes]) -> RunOutcome:
    """Pickled by us, so that Dask neither looks inside a job nor needs emu on its scheduler."""
    return execute(replace(pickle.loads(job), files=files))


class DaskPool(WorkerPool):
    def __init__(self, address: str, progress: Progress) -> None:
        if find_spec("distributed") is None:
            raise CannotRunError("--scheduler needs Dask: in emu's checkout, run `pip install '.[dask]'`")
        self._dask = import_module("distributed")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        self._progress = progress
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_TIMEOUT_S)
        except (OSError, ValueError) as error:
            raise CannotRunError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from None
        self.size = max(sum(self._client.nthreads().values()), 1)

    def outcomes(self, jobs: Sequence[RunSpec]) -> Iterator[tuple[int, RunOutcome]]:
        @cache
        def content(path: Path) -> Any:
            return self._client.submit(bytes, read_input(path))

        positions = {}
        for position, job in enumerate(jobs):
            files = {key: content(path) for key, path in job.named_files().items()}
            positions[self._client.submit(_perform_pickled, pickle.dumps(job), files, pure=False)] = position
        alone_s = 0
        while positions:
            try:
                done = self._dask.wait(list(positions), timeout=_POLL_S, return_when="FIRST_COMPLETED").done
            except self._dask.TimeoutError:
                alone_s = self._seconds_without_workers(alone_s)
                continue
            except Exception as error:
                raise self._lost(repr(error)) from None
            for future in done:
                yield positions.pop(future), self._outcome(future)

    def close(self) -> None:
        self._client.close(timeout=_POLL_S)

    def _seconds_without_workers(self, so_far_s: int) -> int:
        if self._client.status != "running":
            raise self._lost("it no longer answers")
        if self._client.nthreads():
            return 0
        if not so_far_s:
            self._progress.note(f"The cluster has no workers. Waiting up to {_PATIENCE_S // 60} minutes for one.")
        if so_far_s >= _PATIENCE_S:
            raise self._lost("it has no workers")
        return so_far_s + _POLL_S

    def _outcome(self, future: Any) -> RunOutcome:
        if future.cancelled():
            raise self._lost("it gave up a job")
        try:
            outcome: RunOutcome = future.result()
        except Exception as error:
            return RunFailure(f"the cluster could not do it: {error!r}", CannotRunError.exit_status)
        return outcome

    def _lost(self, reason: str) -> CannotRunError:
        return CannotRunError(f"the scheduler {self._address} failed: {reason}. Finished points are kept")
