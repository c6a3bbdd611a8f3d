"""One worker process, managed by `concurrent.futures`."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from emu.errors import CannotRunError
from emu.runner.spec import RunFailure, RunOutcome, RunSpec, execute_pickled

_KILLED = -9  # the exit code after SIGKILL


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerProcess:
    """Does one run at a time.

    Each worker has an executor to itself, because an executor fails all its tasks when any of its processes dies.
    """

    def __init__(self) -> None:
        other_children = set(multiprocessing.active_children())
        try:
            self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _exit_with_parent)
            with _ignoring_ctrl_c():
                self._executor.submit(os.getpid)  # the first task starts the process
        except (NotImplementedError, OSError) as error:
            raise CannotRunError(f"cannot start a worker process: {error}") from None
        (self._process,) = set(multiprocessing.active_children()) - other_children
        # The executor keeps the worker's ends of its two pipes open, and so would wait forever for a worker that is
        # killed in the middle of a message. It has no public way to close them.
        self._executor._call_queue._reader.close()  # type: ignore[attr-defined]  # noqa: SLF001
        self._executor._result_queue._writer.close()  # type: ignore[attr-defined]  # noqa: SLF001
        self.is_alive = True

    def submit(self, spec: RunSpec) -> Future[RunOutcome]:
        try:
            # The executor would pickle in another thread, while this one may still use the scenario.
            return self._executor.submit(execute_pickled, pickle.dumps(spec), {})
        except BrokenProcessPool as error:  # the process died while it was idle
            future: Future[RunOutcome] = Future()
            future.set_exception(error)
            return future

    def outcome(self, future: Future[RunOutcome]) -> RunOutcome:
        """Wait for a submitted run. If the process died, the run has failed and the worker is closed."""
        error = future.exception()
        if error is None:
            return future.result()
        if not isinstance(error, BrokenProcessPool):  # such as SystemExit from a plugin
            return RunFailure(f"the run failed: {error!r}", CannotRunError.exit_status)
        self.close()
        status = self._process.exitcode
        hint = ", which can mean that memory ran out" if status == _KILLED else ""
        return RunFailure(f"the worker process died with status {status}{hint}", CannotRunError.exit_status)

    def kill(self) -> None:
        self.is_alive = False
        self._process.kill()

    def close(self) -> None:
        """End the process at once, even in the middle of a run."""
        self.kill()
        self._executor.shutdown()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A process started in this block ignores SIGINT from its first moment, and leaves Ctrl-C to the command."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _exit_with_parent() -> None:
    """Runs in the worker. Without it, an executor's worker outlives a command that gets `kill -9`."""

    def wait_and_exit() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(0)

    threading.Thread(target=wait_and_exit, daemon=True).start()
