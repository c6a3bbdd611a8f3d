"""Finds the switch and NIC settings in force at a node or port, with the `overrides` that apply laid on in order."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from emu.plan.ports import PortPlan
from emu.planner.topology import Topology, nodes_matching, tier_of
from emu.scenario import units
from emu.scenario.fields import suggest
from emu.scenario.schema.scenario import Nic, Scenario
from emu.scenario.schema.switch import Switch
from emu.scenario.yaml_tree import KeyPath, SettingError
from emu.wording import counted

OverrideResolver = Callable[
    [str, tuple[int, ...]], Any
]  # `switch` or `nic`, with the overrides at these positions applied
PORT_KEYS = (
    *("switch.ecn", "switch.pfc", "switch.lossy_alpha", "switch.scheduler", "switch.queue_trigger"),
    *("switch.dscp_map", "switch.trust", "switch.vlan_priority_map", "switch.port_mtu"),
)
# A node, with one of a speed, a peer, or a peer and the number of a parallel link, if only some of its ports are meant.
_Place = tuple[str] | tuple[str, int] | tuple[str, str] | tuple[str, str, int]


class Overrides:
    def __init__(self, scenario: Scenario, topology: Topology, resolve: OverrideResolver | None) -> None:
        self._scenario = scenario
        self._resolve = resolve and cache(resolve)
        self._positions: dict[_Place, list[int]] = defaultdict(list)
        self._nodes = topology.switches + topology.hosts
        self._hosts = set(topology.hosts)
        self._rates: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))  # by node and peer
        for link in topology.links:
            for node, peer in (link.ends, link.ends[::-1]):
                self._rates[node][peer].append(link.rate_bps)
        self._matching = cache(self._nodes_matching)
        for position, override in enumerate(scenario.overrides):
            self._register(position, override)

    def of_port(self, port: PortPlan) -> Switch:
        """Its switch's settings too, which are the same at every port."""
        positions = self.matching_overrides(port)
        return self._resolve("switch", positions) if positions and self._resolve else self._scenario.switch

    def matching_overrides(self, port: PortPlan) -> tuple[int, ...]:
        """Those of the overrides that apply."""
        node, peer = port.node, port.peer
        return self._at((node,), (node, port.rate_bps), (node, peer), (node, peer, port.link_member or 1))

    def of_host(self, name: str) -> Nic:
        positions = self._at((name,), *((name, rate_bps) for rate_bps in self._speeds_of(name)))
        return self._resolve("nic", positions) if positions and self._resolve else self._scenario.nic

    def _at(self, *places: _Place) -> tuple[int, ...]:
        return tuple(sorted({position for place in places for position in self._positions.get(place, ())}))

    def _register(self, position: int, override: dict[str, Any]) -> None:
        path = ("overrides", position)
        where = override.get("where")
        if not where:
            raise SettingError("this key is required: name a tier, a node, a port or a port speed", (*path, "where"))
        if len(override) == 1:
            raise SettingError("this sets nothing: add a key such as switch.ecn", path)
        targets = map(str, where if isinstance(where, list) else [where])
        places = [place for target in targets for place in self._places(target.strip(), (*path, "where"))]
        for place in places:
            self._positions[place].append(position)
        of_switches = [place for place in places if place[0] not in self._hosts]
        for key, value in override.items():
            section = key.partition(".")[0]
            if key == "where":
                continue
            if section not in ("switch", "nic"):
                raise SettingError("an override takes keys that start with `switch.` or `nic.`", (*path, key))
            if not (of_switches if section == "switch" else len(of_switches) < len(places)):
                kind = "switch" if section == "switch" else "host"
                raise SettingError(f"`where: {where}` holds no {kind}, so this would have no effect", (*path, key))
            full_keys = [f"switch.{name}" for name in value] if key == "switch" and isinstance(value, dict) else [key]
            of_ports = section == "switch" and any(len(place) > 1 for place in of_switches)
            if of_ports and not all(f"{full}.".startswith(tuple(f"{k}." for k in PORT_KEYS)) for full in full_keys):
                message = f"a port or a port speed can set only {', '.join(PORT_KEYS)} and NIC keys"
                raise SettingError(message, (*path, key))
            if of_ports and "headroom_pool" in f"{key} {value}":
                raise SettingError("the headroom pool belongs to a whole switch, not to a port", (*path, key))

    def _places(self, target: str, path: KeyPath) -> list[_Place]:
        if ">" in target:
            return self._ports(target, path)
        if "@" in target:
            return self._at_speed(target, path)
        if nodes := self._matching(target):
            return [(node,) for node in nodes]
        rates = {rate_bps: None for node in self._nodes for rate_bps in self._speeds_of(node)}
        if (rate_bps := _rate_of(target)) not in rates:
            known = [*dict.fromkeys(map(tier_of, self._nodes)), *map(units.exact_rate, rates), *self._nodes]
            message = f"this fabric has no tier, node or port speed '{target}': {suggest(target, known)}"
            raise SettingError(message, path)
        return [(node, rate_bps) for node in self._nodes if rate_bps in self._speeds_of(node)]

    def _at_speed(self, target: str, path: KeyPath) -> list[_Place]:
        name, _, speed = (part.strip() for part in target.partition("@"))
        if not (nodes := self._matching(name)):
            known = [*dict.fromkeys(map(tier_of, self._nodes)), *self._nodes]
            raise SettingError(f"this fabric has no tier or node '{name}': {suggest(name, known)}", path)
        rate_bps = _rate_of(speed)
        found: list[_Place] = [(node, rate_bps) for node in nodes if rate_bps in self._speeds_of(node)]
        if not found:
            rates = sorted({rate_bps for node in nodes for rate_bps in self._speeds_of(node)})
            raise SettingError(
                f"{name} has no port at '{speed}': use {' or '.join(map(units.exact_rate, rates))}", path
            )
        return found

    def _ports(self, target: str, path: KeyPath) -> list[_Place]:
        near, _, far = (part.strip() for part in target.partition(">"))
        far, colon, number = (part.strip() for part in far.partition(":"))
        peers = self._matching(far)
        switches = [node for node in self._matching(near) if node not in self._hosts]
        pairs = [(node, peer) for node in switches for peer in self._rates[node] if peer in peers]
        if not pairs:
            raise SettingError(f"no switch port leads from {near} to {far}", path)
        if not colon or number == "*":
            return [*pairs]
        most = max(len(self._rates[node][peer]) for node, peer in pairs)
        if number not in map(str, range(1, most + 1)):
            message = f"{near} has {counted(most, 'link')} to {far}, numbered from 1: there is no link '{number}'"
            raise SettingError(message, path)
        return [(node, peer, int(number)) for node, peer in pairs]

    def _nodes_matching(self, target: str) -> dict[str, None]:
        return dict.fromkeys([target] if target in self._rates else nodes_matching(target, self._nodes))

    def _speeds_of(self, node: str) -> set[int]:
        return {rate_bps for rates in self._rates[node].values() for rate_bps in rates}


def _rate_of(text: str) -> int:
    """0, which no link has, if it is no rate."""
    try:
        return units.parse_rate(text)
    except ValueError:
        return 0
