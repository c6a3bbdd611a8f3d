"""Gives the driver one CPU, ahead of every ordinary process."""

import ctypes
import gc
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PR_SET_TIMERSLACK = 29
_FIFO_PRIORITY = 10


def _raise_priority() -> None:
    """Use real-time scheduling. Some containers forbid that, and then a high priority is the next best."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_FIFO_PRIORITY))
    except PermissionError:
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, -20)
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 1, 0, 0, 0)


@contextmanager
def realtime(cpu: int) -> Iterator[None]:
    allowed_cpus = os.sched_getaffinity(0)
    gc.disable()  # a collection takes milliseconds, and the hot path makes no cycles
    os.sched_setaffinity(0, {cpu})
    try:
        _raise_priority()
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, allowed_cpus)
        gc.enable()


@contextmanager
def cpu_kept_awake() -> Iterator[None]:
    """Keep the driver's CPU busy with a lowest-priority loop, because a VM's idle CPU can take milliseconds to wake.

    This is done only under real-time scheduling. Otherwise the loop would use up a container's CPU quota, and so
    throttle the driver.
    """
    if os.sched_getscheduler(0) != os.SCHED_FIFO:
        yield
        return
    # The loop inherits the driver's CPU and priority, so it waits to spin until its priority has been lowered.
    with subprocess.Popen(["sh", "-c", "read _; while :; do :; done"], stdin=subprocess.PIPE) as spinner:
        try:
            os.sched_setscheduler(spinner.pid, os.SCHED_IDLE, os.sched_param(0))
            assert spinner.stdin is not None
            spinner.stdin.close()
            yield
        finally:
            spinner.kill()
