"""Finds the ports that each timed fault strikes, and when routing knows of the links that are down."""

from collections.abc import Sequence

from emu.core.numbering import peer_port
from emu.core.time import MICROSECOND
from emu.plan.enums import FaultKind
from emu.plan.faults import FaultPlan
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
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
                kind=FaultKind(fault.kind),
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


def refuse_unguarded_receivers(plan: Plan) -> None:
    """A slow receiver has no other way to hold senders back, and drops nothing."""
    for position, fault in enumerate(plan.faults):
        for each in plan.connections if fault.kind is FaultKind.SLOW_RECEIVER else ():
            if peer_port(each.path[-1]) in fault.ports and not plan.ports[each.path[-1]].is_lossless_for(each.nic):
                message = f"this fault acts through pauses, and {each.name} reaches {each.dst} in a class without PFC"
                raise SettingError(message, ("faults", position, "kind"))


def refuse_lasting_cuts(plan: Plan) -> None:
    """Senders wait out a cut that is repaired. One that is not could only end in their giving up."""
    last = len(plan.routing.periods) - 1
    down = plan.routing.periods[last].down_ports
    for each in plan.connections if down else ():
        if not all(down.isdisjoint(plan.path_of(queue_pair, last)) for queue_pair in each.queue_pairs):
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
        if ports[peer_port(by_host[host])].pfc is None:
            raise SettingError(f"this fault acts through pauses, and the link of {host} has no PFC", (*path, "kind"))
    return [by_host[host] for host in hosts]
