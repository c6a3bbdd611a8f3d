"""Tries the kernel's features and times the driver on a small fabric, inside namespaces of its own."""

import time
from collections.abc import Callable
from itertools import pairwise
from statistics import median

from emu.engines.base import Requirement
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.driver.loop import Driver
from emu.engines.netns.driver.realtime import realtime
from emu.engines.netns.driver.testbed import Testbed
from emu.engines.netns.preflight import features
from emu.engines.netns.preflight.sizing import PacketCost
from emu.plan.model import Plan

_DILATION = 1200
_MEASURE_NS = 250_000_000
_FEWEST_STRETCHES = 8


def calibrate(
    _: Callable[[float], None], steady: Plan, burst: Plan, cpu: int | None
) -> tuple[list[Requirement], PacketCost | None]:
    """Without a CPU to time it on, or if a feature is missing, there is no cost."""
    checks = features.probe(steady)
    if cpu is None or any(check.problem for check in checks):
        return checks, None
    return checks, PacketCost(_cost_s(steady, cpu), _cost_s(burst, cpu))


def _cost_s(plan: Plan, cpu: int) -> float:
    """The median over short stretches, so that a hiccup does not count."""
    testbed = Testbed(plan, Dilation(_DILATION))
    marks: list[tuple[float, int]] = []

    def housekeeping() -> bool:
        packets = sum(nic.sent_packets for nic in testbed.workload.nics.values())
        if not marks or packets > marks[-1][1]:
            marks.append((time.thread_time(), packets))
        return driver.wall_ns < _MEASURE_NS or len(marks) <= _FEWEST_STRETCHES

    driver = Driver(testbed, housekeeping)
    with realtime(cpu):
        driver.run()
    return median((later[0] - earlier[0]) / (later[1] - earlier[1]) for earlier, later in pairwise(marks))
