"""Shortest paths, with ECMP. Each switch hashes with a seed of its own, so that tiers do not choose alike."""

from collections.abc import Sequence

from emu.core.seeds import derive
from emu.scenario.plan import PortPlan


class Router:
    def __init__(self, ports: Sequence[PortPlan], seed: int) -> None:
        self._seed = seed
        self._ports = ports
        self._host_ports = {port.node: port for port in ports if port.switch is None}
        self._trunks: dict[str, list[PortPlan]] = {port.node: [] for port in ports if port.switch is not None}
        for port in ports:
            if port.node in self._trunks and port.peer in self._trunks:
                self._trunks[port.node].append(port)
        self._hops_by_target: dict[str, dict[str, int]] = {}
        self._choices: dict[tuple[str, str], list[PortPlan]] = {}

    def reaches(self, src: str, dst: str) -> bool:
        neighbour = self._host_ports[src].peer
        return neighbour == dst or neighbour in self._hops_to(self._host_ports[dst].peer)

    def _next_ports(self, switch: str, dst: str) -> list[PortPlan]:
        """The switch's ports that lie on a shortest path to a host."""
        last = self._ports[self._host_ports[dst].index ^ 1]
        if switch == last.node:
            return [last]
        if (switch, last.node) not in self._choices:
            hops = self._hops_to(last.node)
            self._choices[switch, last.node] = [port for port in self._trunks[switch] if hops[port.peer] < hops[switch]]
        return self._choices[switch, last.node]

    def path(self, src: str, dst: str, udp_port: int) -> tuple[int, ...]:
        ports = [self._host_ports[src]]
        while (node := ports[-1].peer) != dst:
            choices = self._next_ports(node, dst)
            pick = derive(self._seed, "ecmp", node, src, dst, udp_port) if len(choices) > 1 else 0
            ports.append(choices[pick % len(choices)])
        return tuple(port.index for port in ports)

    def _hops_to(self, target: str) -> dict[str, int]:
        if target not in self._hops_by_target:
            hops = self._hops_by_target[target] = {target: 0} if target in self._trunks else {}
            frontier = list(hops)
            for switch in frontier:
                for port in self._trunks[switch]:
                    if port.peer not in hops:
                        hops[port.peer] = hops[switch] + 1
                        frontier.append(port.peer)
        return self._hops_by_target[target]
