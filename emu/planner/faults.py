"""Finds the ports that each timed fault strikes, and when routing knows of the links that are down."""

from collections.abc import Sequence

from emu.core.time import MICROSECOND, NEVER
from emu.plan.model import FaultPlan, Plan, PortPlan, RoutingPeriod, RoutingPlan
from emu.planner.topology import Topology, joined_by
from emu.scenario.fields import parse_node_names, suggest
from emu.scenario.schema.scenario import Scenario
from emu.scenario.schema.traffic import Fault
from emu.scenario.units import exact_time
from emu.scenario.yaml_tree import KeyPath, SettingError
from emu.wording import counted

_RECEIVE_XOFF_BYTES = 100_000
_DETECT_PS = 100 * MICROSECOND


def plan_faults(scenario: Scenario, topology: Topology, ports: Sequence[PortPlan]) -> list[FaultPlan]:
    faults: list[FaultPlan] = []
    for position, fault in enumerate(scenario.faults):
        path = ("faults", position)
        if scenario.duration is not None and fault.start >= scenario.duration:
            message = f"the run ends before it, at {exact_time(scenario.duration)}: start it sooner"
            raise SettingError(message, (*path, "start"), ("duration",))
        struck = _link_ports(fault, topology, ports, path) if fault.link else _host_ports(fault, ports, path)
        for earlier in faults:
            ends_ps = [end_ps for end_ps in (earlier.end_ps, fault.until) if end_ps is not None]
            overlaps = not ends_ps or max(earlier.start_ps, fault.start) < min(ends_ps)
            if earlier.kind == fault.kind and overlaps and set(earlier.ports) & set(struck):
                raise SettingError("a fault of this kind already holds there at that time: end it with `until`", path)
        faults.append(
            FaultPlan(
                kind=fault.kind,
                ports=tuple(struck),
                start_ps=fault.start,
                end_ps=fault.until,
                loss=fault.loss or 0.0,
                rate_bps=fault.rate or 0,
                xoff_bytes=fault.xoff or _RECEIVE_XOFF_BYTES,
                detect_ps=_DETECT_PS * (fault.kind == "link_down") if fault.detect is None else fault.detect,
            )
        )
    return faults


def plan_routing(scenario: Scenario, ports: Sequence[PortPlan], faults: Sequence[FaultPlan]) -> RoutingPlan:
    fabric = scenario.fabric
    if fabric.routing != "ecmp" and any(port.sends_cnps for port in ports):
        message = f"a switch's own CNP retraces a connection's path, and under {fabric.routing} there is none"
        raise SettingError(f"{message}: use `notify: receiver`", ("switch", "ecn", "notify"), ("fabric", "routing"))
    known = [
        (fault.start_ps + fault.detect_ps, NEVER if fault.end_ps is None else fault.end_ps + fault.detect_ps, fault)
        for fault in faults
        if fault.kind == "link_down"
    ]
    changes = [
        RoutingPeriod(
            time_ps, frozenset(port for start, end, fault in known if start <= time_ps < end for port in fault.ports)
        )
        for time_ps in sorted({time_ps for start, end, _ in known for time_ps in (start, end)} - {NEVER})
    ]
    return RoutingPlan(fabric.routing, fabric.flowlet_gap or 0, (*RoutingPlan().periods, *changes))


def refuse_unguarded_receivers(plan: Plan) -> None:
    """A slow receiver has no other way to hold senders back, and drops nothing."""
    for position, fault in enumerate(plan.faults):
        for each in plan.connections if fault.kind == "slow_receiver" else ():
            if each.path[-1] ^ 1 in fault.ports and not plan.ports[each.path[-1]].is_lossless_for(each.nic):
                message = f"this fault acts through pauses, and {each.name} reaches {each.dst} in a class without PFC"
                raise SettingError(message, ("faults", position, "kind"))


def refuse_lasting_cuts(plan: Plan) -> None:
    """Senders wait out a cut that is repaired. One that is not could only end in their giving up."""
    last = len(plan.routing.periods) - 1
    down = plan.routing.periods[last].down_ports
    for each in plan.connections if down else ():
        if not all(down.isdisjoint(plan.forwarding.path(2 * each.index + side, last)) for side in (0, 1)):
            struck = down.intersection(each.path + each.return_path)
            position = max(n for n, fault in enumerate(plan.faults) if not struck.isdisjoint(fault.ports))
            harm = f"breaks the route of {each.name}" if each.has_explicit_route else "cuts the fabric in two"
            message = (
                f"this failure {harm}, and nothing leads from {each.src} to {each.dst} any more: repair the link with "
                "`until`, or give the fabric another way"
            )
            raise SettingError(message, ("faults", position, "link"))


def _link_ports(fault: Fault, topology: Topology, ports: Sequence[PortPlan], path: KeyPath) -> list[int]:
    assert fault.link is not None
    joined = joined_by(fault.link, topology.links)
    if not joined:
        names = dict.fromkeys(f"[{port.node}, {port.peer}]" for port in ports)
        hint = suggest(f"[{', '.join(fault.link)}]", names)
        raise SettingError(f"no link joins {' and '.join(fault.link)}: {hint}", (*path, "link"))
    between = [port for port in ports if (port.node, port.peer) in joined or (port.peer, port.node) in joined]
    struck = [port.index for port in between if fault.member in (None, port.link_member or 1)]
    if not struck:
        most = max(port.link_member or 1 for port in between)
        raise SettingError(f"these nodes have only {counted(most, 'link')} between them", (*path, "member"))
    return struck


def _host_ports(fault: Fault, ports: Sequence[PortPlan], path: KeyPath) -> list[int]:
    by_host = {port.node: port.index for port in ports if port.switch is None}
    try:
        hosts = list(dict.fromkeys(parse_node_names(fault.host)))
    except ValueError as error:
        raise SettingError(str(error), (*path, "host")) from None
    for host in hosts:
        if host not in by_host:
            raise SettingError(f"the fabric has no host {host}: {suggest(host, by_host)}", (*path, "host"))
        if ports[by_host[host] ^ 1].pfc is None:
            raise SettingError(f"this fault acts through pauses, and the link of {host} has no PFC", (*path, "kind"))
    return [by_host[host] for host in hosts]
