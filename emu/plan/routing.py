"""Shortest paths, with ECMP. Each switch hashes with a seed of its own, so that tiers do not choose alike."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from emu.core.seeds import derive_seed
from emu.scenario.fields import suggest

if TYPE_CHECKING:
    from emu.plan.model import PortPlan


class Router:
    def __init__(self, ports: Sequence[PortPlan], seed: int, down: frozenset[int] = frozenset()) -> None:
        self._down = down
        self._seed = seed
        self._ports = ports
        self._host_ports = {port.node: port for port in ports if port.switch is None}
        self._trunks: dict[str, list[PortPlan]] = {port.node: [] for port in ports if port.switch is not None}
        for port in ports:
            if port.node in self._trunks and port.peer in self._trunks and port.index not in down:
                self._trunks[port.node].append(port)
        self._hops_by_target: dict[str, dict[str, int]] = {}
        self._choices: dict[tuple[str, str], list[PortPlan]] = {}

    def reaches(self, src: str, dst: str) -> bool:
        first = self._host_ports[src]
        return first.index not in self._down and (first.peer == dst or self.leads_to(first.peer, dst))

    def leads_to(self, switch: str, dst: str) -> bool:
        last = self._host_ports[dst]
        return last.index not in self._down and switch in self.hops_to(last.peer)

    def next_ports(self, switch: str, dst: str) -> list[PortPlan]:
        """The switch's ports that lie on a shortest path to a host."""
        last = self._ports[self._host_ports[dst].index ^ 1]
        if switch == last.node:
            return [last]
        if (switch, last.node) not in self._choices:
            hops = self.hops_to(last.node)
            self._choices[switch, last.node] = [port for port in self._trunks[switch] if hops[port.peer] < hops[switch]]
        return self._choices[switch, last.node]

    def path(self, src: str, dst: str, udp_port: int) -> tuple[int, ...]:
        ports = [self._host_ports[src]]
        while (node := ports[-1].peer) != dst:
            ports.append(self._hashed(self.next_ports(node, dst), src, dst, udp_port))
        return tuple(port.index for port in ports)

    def path_through(self, src: str, switches: Sequence[str], dst: str, udp_port: int) -> tuple[int, ...]:
        """By the switches named, in order. Raises ValueError if they make no path."""
        for position, name in enumerate(switches):
            if name not in self._trunks:
                raise ValueError(f"the fabric has no switch {name}: {suggest(name, self._trunks)}")
            if name in switches[:position]:
                raise ValueError(f"this route loops: it comes back to {name}. Name each switch once")
        first, last = self._host_ports[src], self._ports[self._host_ports[dst].index ^ 1]
        if not switches or (switches[0], switches[-1]) != (first.peer, last.node):
            raise ValueError(f"a route from {src} to {dst} starts at {first.peer} and ends at {last.node}")
        ports = [first]
        for node, peer in pairwise(switches):
            choices = [port for port in self._trunks[node] if port.peer == peer]
            if not choices:
                raise ValueError(f"no link joins {node} and {peer}")
            ports.append(self._hashed(choices, src, dst, udp_port))
        return tuple(port.index for port in [*ports, last])

    def _hashed(self, choices: list[PortPlan], src: str, dst: str, udp_port: int) -> PortPlan:
        pick = derive_seed(self._seed, "ecmp", choices[0].node, src, dst, udp_port) if len(choices) > 1 else 0
        return choices[pick % len(choices)]

    def hops_to(self, target: str) -> dict[str, int]:
        if target not in self._hops_by_target:
            hops = self._hops_by_target[target] = {target: 0} if target in self._trunks else {}
            frontier = list(hops)
            for switch in frontier:
                for port in self._trunks[switch]:
                    if port.peer not in hops:
                        hops[port.peer] = hops[switch] + 1
                        frontier.append(port.peer)
        return self._hops_by_target[target]
