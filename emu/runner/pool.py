"""Worker processes on this machine. One that dies fails its own job alone, and all end when the command does."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from emu.engines.progress import Progress
from emu.errors import CannotRunError, InputError
from emu.result_schema.result import Run
from emu.runner.spec import RunFailure, RunOutcome, RunSpec, execute


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerPool:
    """Whatever does jobs. As a context manager, it lets go of them at the end."""

    size = 1

    def outcomes(self, jobs: Sequence[RunSpec]) -> Iterator[tuple[int, RunOutcome]]:
        """Each with its job's position, as soon as it is there. This base does them itself, one by one."""
        return ((position, execute(job)) for position, job in enumerate(jobs))

    def close(self) -> None:
        pass

    def run_all(self, jobs: Sequence[RunSpec], label: str, progress: Progress) -> Iterator[tuple[int, Run]]:
        """For a caller that needs them all, and so cannot go on after a failure."""
        progress.begin(label)
        for done, (position, outcome) in enumerate(self.outcomes(jobs), 1):
            if isinstance(outcome, RunFailure):
                raise (InputError if outcome.exit_status == InputError.exit_status else CannotRunError)(outcome.message)
            if not outcome.valid:
                raise CannotRunError(f"a run on {outcome.engine} is invalid: {outcome.faults[0]}")
            progress.advance(done / len(jobs))
            yield position, outcome

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ProcessPool(WorkerPool):
    def __init__(self, size: int) -> None:
        self.size = size
        self._processes: dict[Any, BaseProcess] = {}  # by our end of its pipe

    def outcomes(self, jobs: Sequence[RunSpec]) -> Iterator[tuple[int, RunOutcome]]:
        waiting = list(enumerate(jobs))[::-1]
        idle = list(self._processes)
        busy: dict[Any, int] = {}
        while waiting or busy:
            while waiting and len(busy) + len(idle) < min(self.size, len(busy) + len(waiting)):
                idle.append(self._start())
            while waiting and idle:
                position, job = waiting.pop()
                busy[idle[-1]] = position
                idle.pop().send(job)
            for pipe in wait(list(busy)):
                outcome = self._receive(pipe)
                if pipe in self._processes:
                    idle.append(pipe)
                yield busy.pop(pipe), outcome

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe, process in self._processes.items():
            process.join()
            pipe.close()
        self._processes.clear()

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = self._processes[ours] = context.Process(target=_serve, args=(theirs,), daemon=True)
        # A worker inherits SIGINT as ignored: Ctrl-C is the command's to handle, even while a worker starts.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        return ours

    def _receive(self, pipe: Any) -> RunOutcome:
        try:
            outcome: RunOutcome = pipe.recv()
        except (EOFError, OSError):
            process = self._processes.pop(pipe)
            process.join()
            pipe.close()
            hint = ", as when memory runs out" * (process.exitcode == -9)
            return RunFailure(f"its process died with status {process.exitcode}{hint}", CannotRunError.exit_status)
        return outcome


def _serve(pipe: Connection) -> None:
    def end_with_the_command() -> None:
        command = multiprocessing.parent_process()
        assert command is not None
        command.join()
        os._exit(0)

    threading.Thread(target=end_with_the_command, daemon=True).start()
    try:
        while True:
            pipe.send(execute(pipe.recv()))
    except (EOFError, OSError):
        pass
