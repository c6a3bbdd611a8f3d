"""Picks the CPU for a run's driver, so that two runs at once do not take the same one."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_IDLE_COLUMN = 4


def _idle_ticks() -> dict[int, int]:
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    return {int(row[0][3:]): int(row[_IDLE_COLUMN]) for row in rows if row[0][:3] == "cpu" and row[0][3:]}


@contextmanager
def claim_cpu() -> Iterator[int]:
    """Claim the idlest CPU that no other run holds. The claim is an abstract socket, so it ends with its process."""
    before = _idle_ticks()
    time.sleep(0.05)
    after = _idle_ticks()
    # On a tie prefer a later CPU, because the first one takes most interrupts.
    cpus = sorted(os.sched_getaffinity(0), key=lambda cpu: (after.get(cpu, 0) - before.get(cpu, 0), cpu), reverse=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as claim:
        for cpu in cpus:
            try:
                claim.bind(f"\0roce-emu-cpu-{cpu}")
            except OSError:
                continue
            yield cpu
            return
    yield cpus[0]  # all are claimed, so share one
