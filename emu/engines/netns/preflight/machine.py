"""Checks this machine for the engine. Each check runs once per process.

The kernel is probed in throwaway namespaces. Each probe imports its modules there, to keep Mininet, pyroute2 and scapy
out of this process. The `check_` functions other than `check_essentials` may be called only if that found no problem.
"""

from functools import cache

from emu.cc.registry import TCP_CONTROLLERS
from emu.engines.base import Diagnosis, Requirement
from emu.engines.netns.cpus import claim_cpu
from emu.engines.netns.isolation import run_isolated
from emu.engines.netns.preflight.sizing import PacketCost
from emu.engines.netns.preflight.userspace import check_userspace
from emu.engines.netns.setup.frr import check_frr
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.red import uses_red

_USUAL_TCP_ALGORITHMS = tuple(controller.name for controller in TCP_CONTROLLERS)


def diagnose() -> Diagnosis:
    required, cost = check_essentials(measure_cost=True)
    if cost is None:
        return Diagnosis(required)
    return Diagnosis(
        required, [check_frr(), check_vtep(), check_tcp(_USUAL_TCP_ALGORITHMS), check_red()], cost.steady_s
    )


def check_for_plan(plan: Plan, measure_cost: bool) -> tuple[list[Requirement], PacketCost | None]:
    """The requirements of this Plan that the machine does not meet, and the cost as `check_essentials` gives it."""
    required, cost = check_essentials(measure_cost)
    unmet = _unmet(*required)
    if plan.tenants and not unmet:
        unmet = _unmet(check_frr(), check_vtep())
    algorithms = {
        connection.qp_settings.cc.name for connection in plan.connections if connection.transport is Transport.TCP
    }
    if algorithms and not unmet:
        unmet = _unmet(check_tcp(tuple(sorted(algorithms))))
    if uses_red(plan) and not unmet:
        unmet = _unmet(check_red())
    return unmet, cost


@cache
def check_essentials(measure_cost: bool) -> tuple[list[Requirement], PacketCost | None]:
    """What every run needs. If asked to, and if nothing is missing, also measure the CPU time of a packet."""
    userspace = check_userspace()
    if _unmet(*userspace):
        return userspace, None

    def probe() -> tuple[list[Requirement], PacketCost | None]:
        from emu.engines.netns.preflight.calibration import measure_packet_cost, steady_plan
        from emu.engines.netns.preflight.kernel import probe_switch_port

        features = probe_switch_port(steady_plan())
        return features, measure_packet_cost(cpu) if measure_cost and not _unmet(*features) else None

    with claim_cpu() as cpu:
        kernel, cost = run_isolated(probe)
    return userspace + kernel, cost


@cache
def check_vtep() -> Requirement:
    def probe() -> Requirement:
        from emu.engines.netns.preflight.kernel import probe_vtep

        return probe_vtep()

    return run_isolated(probe)


@cache
def check_tcp(algorithms: tuple[str, ...]) -> Requirement:
    def probe() -> Requirement:
        from emu.engines.netns.tcp.sockets import probe_kernel_tcp

        return probe_kernel_tcp(algorithms)

    return run_isolated(probe)


@cache
def check_red() -> Requirement:
    def probe() -> Requirement:
        from emu.engines.netns.preflight.kernel import probe_red

        return probe_red()

    return run_isolated(probe)


def _unmet(*requirements: Requirement) -> list[Requirement]:
    return [requirement for requirement in requirements if requirement.problem]
