"""The entries of `overrides` that give single ports of a scenario what an imported file gives to theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from emu.plan.ports import PortPlan
from emu.planner.topology import tier_of
from emu.scenario.schema.switch import DEFAULT_ALPHA
from emu.scenario.units import exact_rate
from emu.scenario.yaml_tree import YamlNode
from emu.vendors.apply.config_ports import PanelPort
from emu.vendors.apply.matching import Match
from emu.vendors.apply.roles import Role

PORT_SECTIONS = ("ecn", "pfc", "dscp_map", "scheduler", "port_mtu")
_PFC_DEFAULTS = {"headroom": "auto", "resume_gap": "auto", "watchdog": "off"}
_MAPS_BY_PRIORITY = {"ecn": "per_priority", "scheduler": "weights"}


def differences(own: YamlNode, base: YamlNode, file: str) -> list[dict[str, YamlNode]]:
    """The settings, entry by entry, that turn one `switch` map into another at a port. Maps merge, so the first entry
    may have to empty some."""
    emptied: dict[str, YamlNode] = {}
    settings: dict[str, YamlNode] = {}
    for section in PORT_SECTIONS:
        wanted, present = own.find((section,)), base.find((section,))
        if (wanted and wanted.to_python()) == (present and present.to_python()):
            continue
        if wanted is None:
            if section == "port_mtu":
                settings["switch.port_mtu"] = YamlNode("auto", file)
            continue
        if isinstance(wanted.value, dict):
            below = present.value if present and isinstance(present.value, dict) else {}
            children = dict(wanted.value)
            if section == "pfc":
                children = _pfc(children, below, file)
            elif section == "dscp_map":
                children = {key: node for key, node in children.items() if node.value != _value(below, key)}
            elif (key := _MAPS_BY_PRIORITY[section]) in children and _keys(below, key) - _keys(children, key):
                emptied[f"switch.{section}.{key}"] = YamlNode("none", file)
            wanted = replace(wanted, value=children)
        settings[f"switch.{section}"] = wanted
    return [entry for entry in (emptied, settings) if entry]


def _value(children: Mapping[str, YamlNode], key: str) -> object:
    return children[key].value if key in children else None


def _keys(children: Mapping[str, YamlNode], key: str) -> set[str]:
    value = _value(children, key)
    return set(value) if isinstance(value, dict) else set()


def _pfc(own: dict[str, YamlNode], below: Mapping[str, YamlNode], file: str) -> dict[str, YamlNode]:
    """With the default of each value that it lacks, and that would else come from below."""
    lacking: dict[str, object] = {key: value for key, value in _PFC_DEFAULTS.items() if key in below}
    if "xon" in below:
        lacking["resume_gap"] = "auto"
    if "xon" in own:
        lacking.pop("resume_gap", None)
    if "xoff" not in own and below.keys() & {"alpha", "xoff"}:
        lacking["alpha"] = DEFAULT_ALPHA
    defaults = {key: YamlNode(str(value), file, is_assumed=True) for key, value in lacking.items()}
    return defaults | {key: node for key, node in own.items() if key != "headroom_pool"}


def places_of(chosen: Sequence[PortPlan], ports_of: Mapping[str, Sequence[PortPlan]]) -> list[str]:
    """A short `where` for just these ports. `ports_of` holds all of each switch."""
    by_switch: dict[str, dict[int, PortPlan]] = defaultdict(dict)
    for port in chosen:
        by_switch[port.node][port.index] = port
    return [place for switch, own in by_switch.items() for place in _places_at(switch, own, ports_of)]


def _places_at(switch: str, left: dict[int, PortPlan], ports_of: Mapping[str, Sequence[PortPlan]]) -> Iterator[str]:
    groups: dict[str, list[int]] = defaultdict(list)
    for port in ports_of[switch]:
        groups[f"{switch}@{exact_rate(port.rate_bps)}"].append(port.index)
    for port in ports_of[switch]:
        if (tier := tier_of(port.peer)) and tier not in ports_of:  # a node of that name would be meant instead
            groups[f"{switch}>{tier}"].append(port.index)
    for place, indices in groups.items():
        if all(index in left for index in indices):
            yield place
            for index in indices:
                del left[index]
    yield from (port.name for port in left.values())


def idle_ports(panel: Sequence[PanelPort], matches: Sequence[Match], with_headroom: bool) -> list[dict[str, Any]]:
    """`switch.idle` for one switch: the file's ports with PFC that the scenario does not use."""
    used = {match.source for match in matches if match.is_own}
    idle = [each for each in panel if each.qos.lossless and each.role is not Role.SHUT_DOWN and each not in used]
    for match in matches:
        if idle and match.matched_by in ("likeness", "all") and match.source.qos.lossless:
            idle.remove(next((each for each in idle if each.kind == match.source.kind), idle[-1]))
    counts, kinds = Counter(each.kind for each in idle), {each.kind: each for each in idle}
    groups = []
    for kind, each in kinds.items():
        headroom = each.qos.headroom_bytes
        group = {
            "count": counts[kind],
            "priorities": sorted(each.qos.lossless),
            "rate": each.rate_bps and exact_rate(each.rate_bps),
            "cable": None if each.cable_m is None else f"{each.cable_m:g}m",
            "headroom": headroom.value if headroom and with_headroom else None,
        }
        groups.append({key: value for key, value in group.items() if value is not None})
    return groups
