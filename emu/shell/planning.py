"""A scenario made fit to explore: it has no end, and spare flows that wait until they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from emu.errors import CannotRunError
from emu.plan.enums import FaultKind
from emu.plan.model import Plan
from emu.planner.experiment import plan_variants
from emu.planner.router import Router
from emu.scenario.schema.traffic import Traffic
from emu.scenario.source import ScenarioSource, Setting
from emu.scenario.yaml_tree import YamlNode

MOST_HOSTS_WITH_SPARES = 16
_SOURCE = "emu shell"
_LONGEST = "3600s"


@dataclass(frozen=True)
class ShellPlan:
    name: str
    plan: Plan
    own_flows: int  # the first so many are the scenario's


def plan_shell(source: ScenarioSource, variant: str, settings: Sequence[Setting]) -> ShellPlan:
    own = plan_variants(source, [variant], settings)[0]
    if not own.plan.switches:
        raise CannotRunError("this fabric has no switch, and so nothing to explore")
    traffic = source.tree(variant, settings).nearest(("traffic",))
    entries: list[Any] = [traffic] if isinstance(traffic.value, dict) else traffic.as_list()
    # Bursts and arrivals that ran until the scenario's end still stop there.
    for position, entry in enumerate(own.scenario.traffic):
        ends = _ends(own.plan, position, entry)
        entries[position] = replace(entries[position], value=entries[position].value | ends)
    changes: dict[str, Any] = {
        "duration": _LONGEST,
        "warmup": "0ns",
        "expect": [],
        "traffic": entries + _spares(own.plan),
    }
    endless = plan_variants(
        source, [variant], [*settings, *((key, YamlNode.from_python(v, _SOURCE)) for key, v in changes.items())]
    )[0]
    ports = tuple(replace(port, microburst_monitor=None) for port in endless.plan.ports)
    connections = tuple(
        # A spare that shared a limiter would hold the scenario's own flows back.
        each if each.flow < len(own.plan.flows) else replace(each, nic=replace(each.nic, shares_rate_limiter=False))
        for each in endless.plan.connections
    )
    plan = replace(endless.plan, ports=ports, connections=connections)
    return ShellPlan(own.scenario.name, plan, len(own.plan.flows))


def _ends(plan: Plan, position: int, entry: Traffic) -> dict[str, YamlNode]:
    if entry.pattern == "poisson" and entry.until is None:
        return {"until": YamlNode.from_python(f"{plan.duration_ps}ps", _SOURCE)}
    if entry.pattern == "burst" and entry.repeat is None:
        return {
            "repeat": YamlNode.from_python(
                len({each.start_ps for each in plan.connections if each.entry == position}), _SOURCE
            )
        }
    return {}


def _spares(plan: Plan) -> list[dict[str, str]]:
    """One per pair that has no endless flow. The last never starts: it gives DSCP 0, and so ping, a queue."""
    taken = {(each.src, each.dst) for each in plan.connections if each.size_bytes is None}
    router = Router(plan.ports, plan.seed, plan.routing.periods[-1].down_ports)
    pairs = [
        (src, dst)
        for src, dst in permutations(plan.hosts * (len(plan.hosts) <= MOST_HOSTS_WITH_SPARES), 2)
        if (src, dst) not in taken and plan.tenant_of.get(src) is plan.tenant_of.get(dst)
        if router.reaches(src, dst)
    ]
    slow = {
        plan.ports[index].node for each in plan.faults if each.kind is FaultKind.SLOW_RECEIVER for index in each.ports
    }
    first = plan.connections[0]
    src, dst = (first.dst, first.src) if first.dst in slow else (first.src, first.dst)
    return [*({"from": src, "to": dst} for src, dst in pairs), {"from": src, "to": dst, "dscp": "0", "cc": "none"}]
