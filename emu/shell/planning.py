"""Adapts a scenario for the shell: the run has no end, and has spare flows that wait until the user starts them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from emu.errors import CannotRunError
from emu.plan.controller import ControllerClasses
from emu.plan.enums import FaultKind
from emu.plan.model import Plan
from emu.planner.ecmp import PathFinder
from emu.planner.experiment import plan_variants
from emu.scenario.source import ScenarioSource, Setting
from emu.scenario.yaml_tree import YamlNode

MAX_HOSTS_WITH_SPARES = 16
_SOURCE = "emu shell"
_DURATION = "3600s"


@dataclass(frozen=True)
class ShellPlan:
    name: str
    plan: Plan
    controllers: ControllerClasses
    scenario_flow_count: int  # these come first in `plan.flows`, and the spares follow


def plan_shell(source: ScenarioSource, variant: str, settings: Sequence[Setting]) -> ShellPlan:
    original = plan_variants(source, [variant], settings)[0]
    if not original.plan.switches:
        raise CannotRunError("this fabric has no switch, and so nothing to explore")
    traffic = source.tree(variant, settings).nearest(("traffic",))
    entries: list[Any] = [traffic] if isinstance(traffic.value, dict) else traffic.as_list()
    # Bursts and Poisson arrivals that ran until the scenario's end still stop there.
    for position, entry in enumerate(original.scenario.traffic):
        ends = entry.keys_to_end_by(original.plan.duration_ps) if original.plan.duration_ps else {}
        end_keys = {key: YamlNode.from_python(value, _SOURCE) for key, value in ends.items()}
        entries[position] = replace(entries[position], value=entries[position].value | end_keys)
    changes: dict[str, Any] = {
        "duration": _DURATION,
        "warmup": "0ns",
        "expect": [],
        "traffic": entries + _spare_flows(original.plan),
    }
    endless = plan_variants(
        source, [variant], [*settings, *((key, YamlNode.from_python(value, _SOURCE)) for key, value in changes.items())]
    )[0]
    ports = tuple(replace(port, microburst_monitor=None) for port in endless.plan.ports)
    connections = tuple(
        # A spare that shared a rate limiter would slow the scenario's own flows.
        connection
        if connection.flow < len(original.plan.flows)
        else replace(connection, qp_settings=replace(connection.qp_settings, shares_rate_limiter=False))
        for connection in endless.plan.connections
    )
    plan = replace(endless.plan, ports=ports, connections=connections)
    return ShellPlan(original.scenario.name, plan, endless.controllers, len(original.plan.flows))


def _spare_flows(plan: Plan) -> list[dict[str, str]]:
    """One traffic entry for each pair of hosts that has no endless flow.

    One more entry comes last and is never started. It makes the switches build a queue for DSCP 0, which ping uses.
    """
    has_endless_flow = {
        (connection.src, connection.dst) for connection in plan.connections if connection.size_bytes is None
    }
    path_finder = PathFinder(plan.ports, plan.seed, plan.routing.periods[-1].down_ports)
    pairs = [
        (src, dst)
        for src, dst in permutations(plan.hosts * (len(plan.hosts) <= MAX_HOSTS_WITH_SPARES), 2)
        if (src, dst) not in has_endless_flow and plan.tenant_of.get(src) is plan.tenant_of.get(dst)
        if path_finder.reaches(src, dst)
    ]
    slow_receivers = {
        plan.ports[index].node
        for fault in plan.faults
        if fault.kind is FaultKind.SLOW_RECEIVER
        for index in fault.ports
    }
    first = plan.connections[0]
    src, dst = (first.dst, first.src) if first.dst in slow_receivers else (first.src, first.dst)
    return [*({"from": src, "to": dst} for src, dst in pairs), {"from": src, "to": dst, "dscp": "0", "cc": "none"}]
