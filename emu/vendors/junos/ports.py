"""Finds a Junos switch's ports, and the entries of `class-of-service interfaces` that apply to each."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from emu.vendors.base.model import ALL_PORTS, FCS_BYTES, ConfigValue, Interface, frame_bytes, value_of
from emu.vendors.junos.groups import members_of
from emu.vendors.junos.node import JunosNode

PORT_PATTERN = re.compile(r"(et|xe|ge|mge|xle|fte)-\d+/\d+/\d+(:\d+)?")
_GBPS_OF_PREFIX = {"ge": 1, "xe": 10, "xle": 40, "fte": 40}  # et is any speed from 25G up


@dataclass(frozen=True)
class JunosPort:
    """The nodes that configure one port. In each list, an earlier node wins."""

    bindings: list[JunosNode] = field(default_factory=list)  # from `class-of-service interfaces`
    physical: list[JunosNode] = field(default_factory=list)  # from `interfaces`, and last from `chassis`
    name: str = ""

    def binding(self, *path: str) -> ConfigValue[str] | None:
        """A binding of the port itself or of one of its units."""
        nodes = (holder for node in self.bindings for holder in (node, *node.children_at("unit").values()))
        return next(filter(None, (holder.value_at(*path) for holder in nodes)), None)

    def is_switched(self) -> bool:
        units = (unit for node in self.physical for unit in node.children_at("unit").values())
        return any(unit.at("family", "ethernet-switching") for unit in units)

    def mtu_bytes(self) -> ConfigValue[int] | None:
        return next(filter(None, (node.int_at("mtu", maximum=65535) for node in self.physical)), None)

    def max_frame_bytes(self) -> ConfigValue[int] | None:
        """A port's MTU counts the Ethernet header but not the FCS. That of `family inet` counts neither."""
        units = (unit for node in self.physical for unit in node.children_at("unit").values())
        limits = [frame_bytes(unit.int_at("family", "inet", "mtu", maximum=65535)) for unit in units]
        routed = max(filter(None, limits), key=lambda limit: limit.value, default=None) if all(limits) else None
        candidates = filter(None, (frame_bytes(self.mtu_bytes(), FCS_BYTES), routed))
        return min(candidates, key=lambda limit: limit.value, default=None)

    def rate_bps(self) -> ConfigValue[int] | None:
        paths = (("channel-speed",), ("speed",), ("aggregated-ether-options", "link-speed"))
        speed = next(filter(None, (node.value_at(*path) for node in self.physical for path in paths)), None)
        if speed and (match := re.fullmatch(r"([1-9]\d{0,3})([gm])", speed.value.lower())):
            return ConfigValue(int(match[1]) * 10 ** (9 if match[2] == "g" else 6), speed.line)
        gbps = _GBPS_OF_PREFIX.get(self.name.partition("-")[0])
        return ConfigValue(gbps * 10**9, default="the speed that the port's name implies") if gbps else None

    def interface(self) -> Interface:
        description = next(filter(None, (node.value_at("description") for node in self.physical)), None)
        line = next((node.line for node in (*self.physical, *self.bindings) if node.line), None)
        return Interface(line, value_of(description), is_shut_down=any(node.at("disable") for node in self.physical))


def find_ports(top: JunosNode) -> dict[str, JunosPort]:
    """Every front-panel port. A class-of-service entry that matches no port of the file counts as a port."""
    interfaces = top.children_at("interfaces")
    ranges = top.children_at("interfaces", "interface-range")
    entries = {
        name: entry for name, entry in top.children_at("class-of-service", "interfaces").items() if entry.children
    }
    members = {name: members_of(node) for name, node in ranges.items()}
    named = dict.fromkeys([*interfaces, *(name for names in members.values() for name in names), *entries])
    broken_out = {name.split(":")[0] for name in named if ":" in name}
    ports = {}
    used: set[str] = set()
    for name in filter(PORT_PATTERN.fullmatch, named):
        if name in broken_out and name not in entries:
            continue
        groups = [group for group, names in members.items() if any(fnmatchcase(name, pattern) for pattern in names)]
        direct, shared = top.at("interfaces", name), [ranges[group] for group in groups]
        # A range wins over what a member only inherits from a group.
        physical = [direct, *shared] if direct.line else [*shared, direct]
        options = (
            node.value_at(kind, "802.3ad") for node in physical for kind in ("ether-options", "gigether-options")
        )
        bundles = [bundle.value for bundle in options if bundle][:1]
        matching = _matching_entries(entries, [*bundles, name, *groups])
        physical += [top.at("interfaces", other) for other in (*bundles, name.split(":")[0])]
        fpc, pic, number = re.findall(r"\d+", name)[:3]
        physical.append(top.at("chassis", "fpc", fpc, "pic", pic, "port", number))
        used.update(matching)
        ports[name] = JunosPort([entries[entry] for entry in matching], physical, name)
    for name in entries:
        if name not in used and name != "all" and not name.startswith(("irb", "lo0", "em", "me", "vme")):
            ports[name] = JunosPort(
                [entries[entry] for entry in _matching_entries(entries, [name])], [top.at("interfaces", name)]
            )
    if not ports and "all" in entries:
        ports[ALL_PORTS] = JunosPort([entries["all"]])
    return ports


def unnamed_port(top: JunosNode) -> JunosPort:
    """A port that the file does not name. It gets the widest wildcard entry for the fastest ports, and `all`."""
    entries = {
        name: entry for name, entry in top.children_at("class-of-service", "interfaces").items() if entry.children
    }
    has_et = any(name.startswith("et-") for name in (*top.children_at("interfaces"), *entries))
    wildcards = [name for name in entries if "*" in name and name.startswith(("*", "et" if has_et else "xe"))]
    return JunosPort([entries[entry] for entry in _matching_entries(entries, sorted(wildcards, key=len)[:1])])


def _matching_entries(entries: dict[str, JunosNode], names: list[str]) -> list[str]:
    """Exact names first, then wildcards from the longest, then `all`."""
    wildcards = [entry for entry in entries if "*" in entry and any(fnmatchcase(name, entry) for name in names)]
    return [entry for entry in (*names, *sorted(wildcards, key=len, reverse=True), "all") if entry in entries]
