"""Shortest paths, with equal-cost multipath (ECMP) hashing.

Each switch hashes with a seed of its own, so that the choices at different tiers are independent.
"""

from collections.abc import Sequence
from itertools import pairwise

from emu.core.seeds import derive_seed
from emu.plan.ports import PortPlan
from emu.scenario.fields import suggest


class PathFinder:
    """Finds paths through the fabric while the ports in `down_ports` are down."""

    def __init__(self, ports: Sequence[PortPlan], seed: int, down_ports: frozenset[int] = frozenset()) -> None:
        self._down_ports = down_ports
        self._seed = seed
        self._ports = ports
        self._host_ports = {port.node: port for port in ports if port.switch is None}
        self._inter_switch_ports: dict[str, list[PortPlan]] = {
            port.node: [] for port in ports if port.switch is not None
        }
        for port in ports:
            if (
                port.node in self._inter_switch_ports
                and port.peer in self._inter_switch_ports
                and port.index not in down_ports
            ):
                self._inter_switch_ports[port.node].append(port)
        self._distances: dict[str, dict[str, int]] = {}
        self._next_hops: dict[tuple[str, str], list[PortPlan]] = {}  # by switch and edge switch

    def reaches(self, src: str, dst: str) -> bool:
        """Whether one host has a path to another."""
        first = self._host_ports[src]
        return first.index not in self._down_ports and (first.peer == dst or self.switch_reaches(first.peer, dst))

    def switch_reaches(self, switch: str, dst: str) -> bool:
        host_port = self._host_ports[dst]
        return host_port.index not in self._down_ports and switch in self.distances_to(host_port.peer)

    def next_hops(self, switch: str, dst: str) -> list[PortPlan]:
        """The switch's ports that lie on a shortest path to the host `dst`."""
        host_port = self._host_ports[dst]
        edge = host_port.peer
        if switch == edge:
            return [self._ports[host_port.peer_port]]
        if (switch, edge) not in self._next_hops:
            self._next_hops[switch, edge] = self._ports_toward(switch, self.distances_to(edge))
        return self._next_hops[switch, edge]

    def next_hops_to_switch(self, target: str) -> dict[str, tuple[int, ...]]:
        """For every other switch that reaches the switch `target`, the indexes of its ports on a shortest path."""
        distances = self.distances_to(target)
        return {
            switch: tuple([port.index for port in self._ports_toward(switch, distances)])
            for switch in distances
            if switch != target
        }

    def path(self, src: str, dst: str, udp_port: int) -> tuple[int, ...]:
        """The egress ports from one host to another."""
        ports = [self._host_ports[src]]
        while (node := ports[-1].peer) != dst:
            ports.append(self._choose_by_hash(self.next_hops(node, dst), src, dst, udp_port))
        return tuple(port.index for port in ports)

    def path_through(self, src: str, switches: Sequence[str], dst: str, udp_port: int) -> tuple[int, ...]:
        """The path through the given switches, in order. Raises ValueError if they make no path."""
        for position, name in enumerate(switches):
            if name not in self._inter_switch_ports:
                raise ValueError(f"the fabric has no switch {name}: {suggest(name, self._inter_switch_ports)}")
            if name in switches[:position]:
                raise ValueError(f"this route loops: it comes back to {name}. Name each switch once")
        first, last = self._host_ports[src], self._ports[self._host_ports[dst].peer_port]
        if not switches or (switches[0], switches[-1]) != (first.peer, last.node):
            raise ValueError(f"a route from {src} to {dst} starts at {first.peer} and ends at {last.node}")
        ports = [first]
        for node, peer in pairwise(switches):
            parallel_ports = [port for port in self._inter_switch_ports[node] if port.peer == peer]
            if not parallel_ports:
                raise ValueError(f"no link joins {node} and {peer}")
            ports.append(self._choose_by_hash(parallel_ports, src, dst, udp_port))
        return tuple(port.index for port in [*ports, last])

    def distances_to(self, target: str) -> dict[str, int]:
        """The number of hops from each switch that reaches the switch `target`. Empty if `target` is no switch."""
        if target not in self._distances:
            distances = self._distances[target] = {target: 0} if target in self._inter_switch_ports else {}
            frontier = list(distances)
            for switch in frontier:
                for port in self._inter_switch_ports[switch]:
                    if port.peer not in distances:
                        distances[port.peer] = distances[switch] + 1
                        frontier.append(port.peer)
        return self._distances[target]

    def _ports_toward(self, switch: str, distances: dict[str, int]) -> list[PortPlan]:
        distance = distances[switch]
        return [port for port in self._inter_switch_ports[switch] if distances[port.peer] < distance]

    def _choose_by_hash(self, ports: list[PortPlan], src: str, dst: str, udp_port: int) -> PortPlan:
        flow_hash = derive_seed(self._seed, "ecmp", ports[0].node, src, dst, udp_port) if len(ports) > 1 else 0
        return ports[flow_hash % len(ports)]
