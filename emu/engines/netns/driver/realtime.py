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
    """To real time, which some containers forbid."""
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
    """Fills the driver's sleeps with a loop that yields to all else: a VM's idle CPU can take milliseconds to wake.

    Only under real time. Without it, the loop would spend a container's CPU quota, which the driver then shares.
    """
    if os.sched_getscheduler(0) != os.SCHED_FIFO:
        yield
        return
    # It inherits our CPU, and our priority too: so it waits for its input to close before it spins.
    with subprocess.Popen(["sh", "-c", "read _; while :; do :; done"], stdin=subprocess.PIPE) as filler:
        try:
            os.sched_setscheduler(filler.pid, os.SCHED_IDLE, os.sched_param(0))
            assert filler.stdin is not None
            filler.stdin.close()
            yield
        finally:
            filler.kill()
