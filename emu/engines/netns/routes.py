"""Kernel routes that follow the Plan. A kernel hash would choose other paths than the Plan did, so none is used."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from socket import inet_aton

from emu.core.numbering import peer_port
from emu.engines.netns.bpf.structs import FIRST_TABLE
from emu.plan import forwarding
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.router import Router
from emu.wire.addresses import host_ip, tenant_ip, vtep_ip


@dataclass(frozen=True)
class Hop:
    sender: int
    destination: str  # the address that the switch routes by
    port: PortPlan


def _hops(plan: Plan) -> Iterator[Hop]:
    """Those that are routed. A VTEP bridges to its hosts."""
    for sender in plan.queue_pairs:
        ports = [plan.ports[index] for index in plan.path_of(sender)]
        last = ports[-1]
        destination = vtep_ip(plan, last.node) if plan.tenants else host_ip(last.peer)
        for port in ports[1:-1] if plan.tenants else ports[1:]:
            yield Hop(sender, destination, port)


def vtep_paths(plan: Plan) -> dict[tuple[str, str], tuple[int, ...]]:
    """A shortest way from each leaf to each other that it reaches, for BGP."""
    router = Router(plan.ports, plan.seed)
    a_host_of = {port.peer: port.node for port in plan.ports if port.switch is None}
    return {
        (one, other): router.path(a_host_of[one], a_host_of[other], 0)[1:-1]
        for one, other in permutations(a_host_of, 2)
        if router.reaches(a_host_of[one], a_host_of[other])
    }


def main_routes(plan: Plan) -> dict[tuple[str, str], PortPlan]:
    """The port by which each switch reaches each address that traffic takes it to."""
    routes = {}
    if any(port.sends_cnps for port in plan.ports):  # a switch's CNP retraces the data's way
        for connection in plan.connections:
            for index in connection.path[:-1]:
                routes[plan.ports[index].peer, host_ip(connection.src)] = plan.ports[peer_port(index)]
    routes |= {(hop.port.node, hop.destination): hop.port for hop in _hops(plan)}
    if plan.tenants:  # these come last, because the traffic's own routes may together make a loop
        for (_, leaf), path in vtep_paths(plan).items():
            routes |= {(plan.ports[index].node, vtep_ip(plan, leaf)): plan.ports[index] for index in path}
    return routes


def pinned_ways(plan: Plan, period: int) -> dict[tuple[str, int], list[PortPlan]]:
    """By switch and sender, the ports to choose from, wherever the main route will not do."""
    if plan.routing.is_static:
        routes = main_routes(plan)
        strays = (hop for hop in _hops(plan) if routes[hop.port.node, hop.destination] is not hop.port)
        return {(hop.port.node, hop.sender): [hop.port] for hop in strays}
    return {
        (switch, sender): ports
        for sender in plan.queue_pairs
        for switch, ports in forwarding.next_hops_by_switch(plan, sender, period).items()
        if plan.ports[ports[0].peer_port].switch
    }


def pinned_ports(plan: Plan) -> set[int]:
    periods = range(len(plan.routing.periods))
    return {port.index for period in periods for ports in pinned_ways(plan, period).values() for port in ports}


def table_of(port: PortPlan) -> int:
    """The routing table that sends everything out of this port, and the mark that selects it."""
    return FIRST_TABLE + port.index


def sender_key(plan: Plan, sender: int) -> bytes:
    """What `read_sender_key` in switch.bpf.c makes of a queue pair's frames."""
    connection = plan.connection_of(sender)
    ends = plan.hosts_of(sender)
    udp_port = connection.udp_port.to_bytes(2, "big")
    if not plan.tenants:
        return b"".join(inet_aton(host_ip(host)) for host in ends) + udp_port
    src, dst = (inet_aton(tenant_ip(plan, host))[2:] for host in ends)
    vni_high, vni_low = divmod(plan.tenant_of[connection.src].vni, 1 << 16)
    return struct.pack("H2sH2s", vni_high, src, vni_low, dst) + udp_port


def senders_by_address(plan: Plan) -> dict[bytes, int]:
    return {sender_key(plan, sender): sender for sender in plan.queue_pairs}
