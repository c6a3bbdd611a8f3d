"""Where a Plan's packets may go: beyond each connection's first path, when switches choose or links are down.

An epoch is a position in the Plan's routing epochs. Toward a host that is cut off, packets go as if nothing were down.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from emu.plan.routing import Router

if TYPE_CHECKING:
    from emu.plan.model import ConnectionPlan, Plan, PortPlan


class Forwarding:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._routers: dict[frozenset[int], Router] = {}
        self._periods = range(len(plan.routing.periods))
        self.is_static = plan.routing.mode == "ecmp" and len(self._periods) == 1

    def spreads(self, sender: int) -> bool:
        """Whether switches choose a port for each of its packets or flowlets."""
        is_free = self._plan.routing.mode != "ecmp" and not self._has_explicit_route(sender)
        return is_free and len(self._plan.path_of(sender)) > 2

    def path(self, sender: int, period: int) -> tuple[int, ...]:
        """Under ECMP. Only the connections whose path is broken are hashed anew."""
        planned = self._plan.path_of(sender)
        if self._plan.routing.periods[period].down_ports.isdisjoint(planned) or self._has_explicit_route(sender):
            return planned
        router, src, dst = self._router(period), self._plan.ports[planned[0]].node, self._plan.ports[planned[-1]].peer
        udp_port = self._plan.connections[sender >> 1].udp_port
        return router.path(src, dst, udp_port) if router.reaches(src, dst) else planned

    def choices(self, switch: str, dst: str, period: int) -> list[PortPlan]:
        router = self._router(period)
        return (router if router.leads_to(switch, dst) else self._router(0)).next_ports(switch, dst)

    def ways(self, sender: int, period: int) -> dict[str, list[PortPlan]]:
        """For each switch that its packets may reach, the ports by which they may leave."""
        path = [self._plan.ports[index] for index in self.path(sender, period)]
        if not self.spreads(sender):
            return {port.node: [port] for port in path[1:]}
        ways: dict[str, list[PortPlan]] = {}
        frontier = [path[0].peer]
        for node in frontier:
            if node not in ways and node != path[-1].peer:
                ways[node] = self.choices(node, path[-1].peer, period)
                frontier += [port.peer for port in ways[node]]
        return ways

    def turns(self, connection: ConnectionPlan, back: bool = False) -> list[tuple[int, int]]:
        """Each port by which its data, or its answers, may ever leave, with each that they may take next."""
        sender = 2 * connection.index + back
        path = self._plan.path_of(sender)
        if self.is_static:
            return list(pairwise(path))
        turns: dict[tuple[int, int], None] = {}
        for period in self._periods:
            ways = self.ways(sender, period)
            for ports in [[self._plan.ports[path[0]]], *ways.values()]:
                turns |= {(port.index, onward.index): None for port in ports for onward in ways.get(port.peer, ())}
        return list(turns)

    def ports_of(self, connection: ConnectionPlan) -> Sequence[int]:
        """All by which its data may ever leave."""
        if self.is_static:
            return connection.path
        return list(dict.fromkeys([connection.path[0], *(onward for _, onward in self.turns(connection))]))

    def parts_of(self, connection: ConnectionPlan) -> dict[int, float]:
        """The part of its data that each port sends at first, if switches choose evenly."""
        if not self.spreads(2 * connection.index):
            return dict.fromkeys(connection.path, 1.0)
        parts = {connection.path[0]: 1.0}
        arriving = defaultdict(float, {self._plan.ports[connection.path[0]].peer: 1.0})
        for switch, ports in self.ways(2 * connection.index, 0).items():
            for port in ports:
                parts[port.index] = arriving[switch] / len(ports)
                arriving[port.peer] += parts[port.index]
        return parts

    def switches_passed(self, sender: int, port: int) -> int:
        """By a packet that leaves by this port. A switch's own CNP, off the path, has passed none."""
        path = self._plan.path_of(sender)
        if port in path or self.is_static:
            return path.index(port) if port in path else 0
        return self._router(0).hops_to(self._plan.ports[path[0]].peer).get(self._plan.ports[port].node, -1) + 1

    def _has_explicit_route(self, sender: int) -> bool:
        return self._plan.connections[sender >> 1].has_explicit_route and not sender & 1

    def _router(self, period: int) -> Router:
        down = self._plan.routing.periods[period].down_ports
        if down not in self._routers:
            self._routers[down] = Router(self._plan.ports, self._plan.seed, down)
        return self._routers[down]
