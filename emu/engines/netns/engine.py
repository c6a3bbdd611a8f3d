"""The netns engine as its caller sees it: checks the machine, picks a dilation, and repeats a run that fell behind."""

from functools import cache
from typing import Any

from emu.core.time import SECOND
from emu.engines.base import Diagnosis, Engine, Estimate, Limitation, Requirement, raise_if_refused
from emu.engines.netns.cpus import claim_cpu
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.isolation import run_isolated
from emu.engines.netns.preflight import sizing
from emu.engines.netns.preflight.requirements import check_machine
from emu.engines.netns.setup.frr import check_frr
from emu.engines.progress import Progress
from emu.errors import CannotRunError, InputError
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.red import uses_red
from emu.planner.build import make_plan
from emu.planner.estimates.offered_load import busy_time_ps
from emu.recording.model import LiveSample, Recording
from emu.scenario.schema.scenario import Scenario
from emu.wire.capture import CaptureRequest

SLOWER_REPEATS = 2
_SLOWDOWN = 2
_STEADY_RUN_S = 2.0
_IDLE_CPU = 0.5
_MAX_VTEPS = 32  # each runs two daemons, with a session to every other
_BGP_SET_UP_S = 1.5
_SET_UP_PER_VTEP_S = 0.3
_TUNNEL_COST = 1.2  # of a packet's CPU time: two bridges and two VXLAN devices more


def _trial_plan(rate: str, last_rate: str) -> Plan:
    """Three senders and one receiver on a switch that holds whatever they send."""
    scenario: dict[str, Any] = {
        "name": "calibration",
        "duration": "1s",
        "fabric": {"hosts_per_leaf": 4, "per_link": {"between": ["h4", "leaf1"], "rate": last_rate}},
        "switch": {"buffer": "1GB", "ecn": "off"},
        "nic": {"timeout": "1s"},
        "traffic": {"pattern": "incast", "from": "h1..h3", "to": "h4", "rate": rate},
    }
    return make_plan(Scenario.model_validate(scenario))


@cache
def survey(timed: bool) -> tuple[list[Requirement], sizing.PacketCost | None]:
    """Every check of the machine and its kernel, and if asked for and all is well, what a packet costs."""
    checks = check_machine()
    if any(check.problem for check in checks):
        return checks, None
    with claim_cpu() as cpu:
        plans = (_trial_plan("33Gbps", "100Gbps"), _trial_plan("100Gbps", "1Gbps"))
        kernel_checks, cost = run_isolated(
            "emu.engines.netns.preflight.calibration:calibrate", *plans, cpu if timed else None
        )
    return checks + kernel_checks, cost


def survey_evpn() -> list[Requirement]:
    """What only `overlay: evpn` needs. Ask only where `survey` found no problem."""
    return [check_frr(), _probe_vtep()]


@cache
def survey_tcp(algorithms: tuple[str, ...] = ("cubic", "reno")) -> Requirement:
    """What only `transport: tcp` needs. Ask only where `survey` found no problem."""
    check: Requirement = run_isolated("emu.engines.netns.tcp.sockets:probe", list(algorithms))
    return check


@cache
def survey_red() -> Requirement:
    """What only `switch.ecn.marker: red` needs. Ask only where `survey` found no problem."""
    check: Requirement = run_isolated("emu.engines.netns.preflight.features:probe_red")
    return check


@cache
def _probe_vtep() -> Requirement:
    check: Requirement = run_isolated("emu.engines.netns.preflight.features:probe_vtep")
    return check


def _count_vteps(plan: Plan) -> int:
    return len({port.node for port in plan.ports if port.peer in plan.tenant_of})


class NetnsEngine(Engine):
    name = "netns"
    in_virtual_time = False
    libraries: tuple[str, ...] = ("mininet", "pyroute2", "scapy")

    def refusal(self, plan: Plan) -> Limitation | None:
        try:
            sizing.check_fits(plan)
        except CannotRunError as error:
            return Limitation(str(error))
        if (vteps := _count_vteps(plan)) > _MAX_VTEPS:
            return Limitation(f"the netns engine takes at most {_MAX_VTEPS} VTEPs, and this scenario has {vteps:,}")
        return None

    def inaccuracy(self, plan: Plan) -> Limitation | None:
        if not any(each.transport is Transport.TCP and each.nic.algorithm == "cubic" for each in plan.connections):
            return None
        reason = "the kernel's cubic keeps wall time, and so on netns acts as on a far longer path."
        return Limitation(reason, workaround="Compare the engines with `cc: reno`")

    def diagnose(self) -> Diagnosis:
        checks, cost = survey(timed=True)
        optional = [*survey_evpn(), survey_tcp(), survey_red()] if cost else []
        return Diagnosis(checks, optional, cost.steady_s if cost else None)

    def estimate(self, plan: Plan, dilation: int | None = None) -> Estimate:
        factor = prepare(plan, dilation)
        return Estimate(expected_wall_s(plan, factor), factor)

    def run(self, plan: Plan, dilation: int | None, capture: CaptureRequest | None, progress: Progress) -> Recording:
        return run(plan, dilation, capture, progress)


def prepare(plan: Plan, dilation: int | None, is_endless: bool = False) -> int:
    """The dilation to start with. Refuses what this engine or this machine cannot do."""
    raise_if_refused(NetnsEngine(), plan)
    if dilation is not None and dilation > sizing.highest_dilation(plan):
        raise InputError(
            f"--dilation {dilation}: links of these rates can be slowed {sizing.highest_dilation(plan):,} times at most"
        )
    checks, cost = survey(timed=dilation is None)
    problems = [str(check) for check in checks if check.problem]
    if plan.tenants and not problems:
        problems = [str(check) for check in survey_evpn() if check.problem]
    tcp_algorithms = sorted({each.nic.algorithm for each in plan.connections if each.transport is Transport.TCP})
    if tcp_algorithms and not problems and (check := survey_tcp(tuple(tcp_algorithms))).problem:
        problems = [str(check)]
    if uses_red(plan) and not problems and (check := survey_red()).problem:
        problems = [str(check)]
    if problems:
        raise CannotRunError("\n".join(["the netns engine cannot run here.", *problems]))
    if dilation is not None:
        return dilation
    assert cost is not None
    if plan.tenants:
        cost = sizing.PacketCost(cost.steady_s * _TUNNEL_COST, cost.queued_s * _TUNNEL_COST)
    return sizing.choose_dilation(plan, cost, is_endless)


def expected_wall_s(plan: Plan, dilation: int) -> float:
    overlay_s = _BGP_SET_UP_S + _SET_UP_PER_VTEP_S * _count_vteps(plan) if plan.tenants else 0
    return sizing.set_up_s(plan) + overlay_s + busy_time_ps(plan) * dilation / SECOND


def _slowdown(recording: Recording) -> int:
    """A run that was over in a moment, on an idle CPU, met a hiccup: only a much longer one makes that small."""
    was_idle = recording.fidelity["cpu_fraction"] < _IDLE_CPU
    return max(_SLOWDOWN, int(_STEADY_RUN_S / recording.fidelity["wall_s"]) * was_idle)


def run(plan: Plan, dilation: int | None, capture: CaptureRequest | None, progress: Progress) -> Recording:
    """A dilation that the user chose is kept, even if the run is then invalid."""
    factor = prepare(plan, dilation)
    highest = sizing.highest_dilation(plan)
    repeats = 0

    def pass_on(news: float | LiveSample) -> None:
        if isinstance(news, LiveSample):
            progress.show(news)
        else:
            progress.advance(news)

    while True:
        last_try = dilation is not None or repeats == SLOWER_REPEATS or factor * _SLOWDOWN > highest
        pace = Dilation(factor, sizing.repeat_grace_ps(plan) if repeats else 0)
        with claim_cpu() as cpu:
            recording: Recording = run_isolated(
                "emu.engines.netns.worker:record",
                plan,
                pace,
                cpu,
                capture,
                last_try,
                progress.is_live,
                on_progress=pass_on,
            )
        recording.fidelity["repeats"] = repeats
        # A stray frame is no matter of speed, and a repeat could hide it.
        if last_try or not recording.faults or recording.fidelity["stray_frames"]:
            return recording
        repeats += 1
        factor = min(factor * _slowdown(recording), highest)
        progress.note(
            f"The run fell behind: {recording.faults[0]}. "
            f"Repeating it at dilation {factor:,}, in about {expected_wall_s(plan, factor):,.0f} s."
        )
