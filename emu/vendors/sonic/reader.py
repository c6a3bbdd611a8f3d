"""SONiC's config_db.json, and the QoS and buffer files that are loaded into it.

Defaults are those of its YANG models. Only green thresholds count: packets have no other colour unless policed.
"""

import json
import re
from collections import defaultdict
from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, DSCPS, Buffers, ConfigValue, Marking, PortQos, UnreadStatement, Watchdog
from emu.vendors.base.ramp import check_order
from emu.vendors.base.units import WHOLE_BUFFER, Threshold
from emu.vendors.base.warnings import sentences, shown, undefined
from emu.vendors.base.watchdog import in_ms, other_action, watchdog_of
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.values import parse_int_list
from emu.vendors.sonic.links import Links
from emu.vendors.sonic.tables import HOST, MOST_QUEUE, by_port, read_namespaces, referred_name, slots
from emu.vendors.sonic.unread import unread_fields

_TELLING = re.compile(
    r'"(?:WRED_PROFILE|PORT_QOS_MAP|QUEUE|SCHEDULER|BUFFER_[A-Z_]+|[A-Z1]+_TO_[A-Z_]+_MAP|MAP_PFC_PRIORITY_TO_QUEUE'
    r"|CABLE_LENGTH|DEVICE_METADATA|DEVICE_NEIGHBOR|PORT|PORTCHANNEL|VLAN|(?:[A-Z]+_)?INTERFACE|ACL_TABLE|ACL_RULE|AAA"
    r'|AUTO_TECHSUPPORT|BGP_[A-Z_]+|BREAKOUT_CFG|CRM|FEATURE|FLEX_COUNTER_TABLE|[A-Z]+_SERVER)(?:\|[^"]*)?"\s*:'
    r'|"(?:wred_profile|pfc_enable|green_m(?:in|ax)_threshold|hwsku)"\s*:'
)
_DEFAULT = "SONiC's default"
MARKING_MODES = ("ecn_all", "ecn_green", "ecn_green_yellow", "ecn_green_red")
_ECN_MODES = (*MARKING_MODES, "ecn_none", "ecn_yellow", "ecn_red", "ecn_yellow_red")
_ECT_PREFIXES = ("green_ect", "ecn_green")  # both spellings of a ramp for ECN-capable packets alone
_STOCK_CLASSES = dict.fromkeys(DSCPS, 1) | {3: 3, 4: 4, 5: 2, 8: 0, 46: 5, 48: 6}
_STOCK_LOSSLESS_QUEUES = (3, 4)
_MAP_TABLES = {
    "dscp_to_tc_map": "DSCP_TO_TC_MAP",
    "dot1p_to_tc_map": "DOT1P_TO_TC_MAP",
    "tc_to_queue_map": "TC_TO_QUEUE_MAP",
    "tc_to_pg_map": "TC_TO_PRIORITY_GROUP_MAP",
    "pfc_to_queue_map": "MAP_PFC_PRIORITY_TO_QUEUE",
}


def detect(lines: list[str]) -> int:
    return sum(len(_TELLING.findall(line)) for line in lines)


def read(lines: list[str]) -> SwitchConfig:
    return read_merged([lines])


def read_merged(files: list[list[str]]) -> SwitchConfig:
    """A line's number is that in the file which gave the value."""
    asics = [_Asic(tables).read() for tables in read_namespaces(files)]
    markings: list[Marking] = []
    for marking in (marking for asic in asics for marking in asic.markings):
        _add(markings, marking)
    ports = {name: port for asic in asics for name, port in asic.ports.items()}
    if len(ports) > 1:
        ports.pop(ALL_PORTS, None)
    for port in ports.values():
        for queue, marking in port.markings.items():
            port.markings[queue] = next(each for each in markings if _alike(each, marking))
    buffers = next((asic.buffers for asic in asics if asic.buffers != Buffers()), Buffers())
    warnings = sentences(warning for asic in asics for warning in asic.warnings)
    interfaces = {name: each for asic in asics for name, each in asic.interfaces.items()}
    hostname = next((asic.hostname for asic in asics if asic.hostname), None)
    unread = [each for asic in asics for each in asic.unread]
    return SwitchConfig("sonic", markings, ports, buffers, warnings, interfaces, hostname, unread=unread)


def _alike(one: Marking, other: Marking) -> bool:
    return replace(one, queues=other.queues, ports=other.ports, vendor_data=other.vendor_data) == other


def _add(markings: list[Marking], new: Marking) -> None:
    """Each ASIC has its own copy of a profile."""
    for index, old in enumerate(markings):
        if _alike(old, new):
            keys = f"{old.vendor_data['queue_keys']} {new.vendor_data['queue_keys']}".strip()
            vendor_data = new.vendor_data | old.vendor_data | {"queue_keys": keys}
            if asics := json.loads(old.vendor_data.get("asics", "{}")) | json.loads(new.vendor_data.get("asics", "{}")):
                vendor_data["asics"] = json.dumps(asics)
            markings[index] = replace(
                old,
                queues=tuple(sorted({*old.queues, *new.queues})),
                ports=tuple(dict.fromkeys(old.ports + new.ports)),
                vendor_data=vendor_data,
            )
            return
    markings.append(new)


class _Asic:
    def __init__(self, tables: ConfigNode) -> None:
        self._tables = tables
        self._warnings: dict[tuple[str, str], str] = {}  # by subject, because every port would repeat them
        self._qos_maps = by_port(tables["PORT_QOS_MAP"])
        self._queues = self._by_port_and_index("QUEUE")
        self._groups = self._by_port_and_index("BUFFER_PG")
        self._watchdogs = by_port(tables["PFC_WD"])
        self._links = Links(tables)
        self._doubts: list[UnreadStatement] = []  # what is understood, but acts otherwise than the model
        self._lossless_pool = tables["BUFFER_POOL"]["ingress_lossless_pool"]

    def read(self) -> SwitchConfig:
        markings = {each.name: marking for each in self._tables["WRED_PROFILE"] if (marking := self._marking(each))}
        names = list(dict.fromkeys([*self._qos_maps, *self._queues, *self._groups, *self._links.names]))
        if not names and (markings or self._tables["DSCP_TO_TC_MAP"] or self._tables["BUFFER_POOL"]):
            names = [ALL_PORTS]
        ports = {name: self._port(name, markings) for name in names}
        if markings and not any(marking.ports for marking in markings.values()):
            self._use_unattached(markings, ports)
        interfaces = {name: self._links.interface(name) for name in names if name != ALL_PORTS}
        hostname = self._tables["DEVICE_METADATA"]["localhost"]["hostname"].text
        buffers, warnings = self._buffers(list(markings.values())), list(self._warnings.values())
        config = SwitchConfig("sonic", list(markings.values()), ports, buffers, warnings, interfaces, hostname)
        return replace(config, unread=[*unread_fields(self._tables), *self._doubts])

    def _by_port_and_index(self, table: str) -> dict[str, dict[int, ConfigNode]]:
        found: dict[str, dict[int, ConfigNode]] = defaultdict(dict)
        for slot in slots(self._tables[table]):
            merged = found[slot.port].setdefault(slot.index, ConfigNode(slot.entry.name, slot.entry.line))
            merged.children.update(slot.entry.children)
        return dict(found)

    def _follow(self, reference: ConfigNode, table: str) -> ConfigNode:
        name = referred_name(reference)
        target = self._tables[table][name]
        if name and not target:
            self._warnings.setdefault((table, name), undefined(table, name, reference.line))
        return target

    def _marking(self, profile: ConfigNode) -> Marking | None:
        mode = profile["ecn"].as_choice(_ECN_MODES) if profile["ecn"] else "ecn_none"
        own = (each for each in _ECT_PREFIXES if any(name.startswith(f"{each}_") for name in profile.children))
        prefix = next(own, "green") if mode in MARKING_MODES else "green"
        low, high = (
            profile[f"{prefix}_{end}_threshold"] or profile[f"green_{end}_threshold"] for end in ("min", "max")
        )
        if not low or not high:
            self._warnings["thresholds", profile.name] = (
                f"line {profile.line}: WRED_PROFILE {shown(profile.name)} has no {(high if low else low).name}, "
                "so it is ignored"
            )
            return None
        ecn = ConfigValue(mode in MARKING_MODES, profile["ecn"].line, None if profile["ecn"] else _DEFAULT)
        enabled = profile["wred_green_enable"].as_flag(False, _DEFAULT)
        users = [
            slot for slot in slots(self._tables["QUEUE"]) if referred_name(slot.entry["wred_profile"]) == profile.name
        ]
        vendor_data = {
            "ecn": mode,
            "wred_green_enable": json.dumps(enabled.value),
            # Ports differ in their queues, so ports times queues would attach it to more than had it.
            "queue_keys": " ".join(dict.fromkeys(slot.entry.name.replace(" ", "") for slot in users)),
        }
        if prefix != "green":
            vendor_data["field_prefix"] = prefix  # of the thresholds and of `_mark_probability`
        if self._tables.name != HOST:
            vendor_data["asics"] = json.dumps(
                {self._tables.name: vendor_data["queue_keys"]}
            )  # each with its QUEUE keys
        if users:
            vendor_data["reference"] = users[0].entry["wred_profile"].text or ""
        return Marking(
            profile.name,
            tuple(sorted({slot.index for slot in users})),
            *self._thresholds(low, high),
            (profile[f"{prefix}_mark_probability"] or profile["green_drop_probability"]).as_probability(1.0, _DEFAULT),
            marks=ecn,
            drops=replace(ecn, value=not ecn.value) if enabled.value else enabled,
            ports=tuple(dict.fromkeys(slot.port for slot in users)),
            vendor_data=vendor_data,
        )

    def _thresholds(self, low: ConfigNode, high: ConfigNode) -> tuple[ConfigValue[Threshold], ConfigValue[Threshold]]:
        """SAI takes 0 for the whole buffer. If Kmin is that, so is Kmax."""
        kmin, kmax = low.as_threshold(), high.as_threshold()
        if kmin.value.amount and kmax.value.amount:
            check_order(kmin, kmax)
            return kmin, kmax
        zero = high if kmin.value.amount else low
        effect = "the ramp ends" if zero is high else "the profile starts to act"
        self._warnings["zero", str(zero.line)] = (
            f"line {zero.line}: {zero.name} is 0, which stands for the whole buffer: {effect} only when that is full"
        )
        whole_kmin, whole_kmax = (replace(k, value=Threshold(k.value.amount, WHOLE_BUFFER)) for k in (kmin, kmax))
        return kmin if zero is high else whole_kmin, whole_kmax

    def _use_unattached(self, markings: dict[str, Marking], ports: dict[str, PortQos]) -> None:
        name = next((name for name, marking in markings.items() if marking.marks.value), next(iter(markings)))
        warning = f"nothing attaches WRED_PROFILE {shown(name)} to a queue"
        # A QUEUE table without it is what `ecnconfig -q 3 off` leaves: those queues really do not mark.
        if not self._queues:
            lossless = {queue.value for port in ports.values() for queue in port.lossless.values()}
            queues = tuple(sorted(lossless)) or _STOCK_LOSSLESS_QUEUES
            markings[name] = replace(markings[name], queues=queues)
            for port in ports.values():
                port.markings.update(dict.fromkeys(queues, markings[name]))
            warning += f": with no QUEUE entry, it is taken to apply to queues {', '.join(map(str, queues))}"
        self._warnings["unattached", name] = warning

    def _port(self, name: str, markings: dict[str, Marking]) -> PortQos:
        qos_map = self._qos_maps.get(name, ConfigNode(name))
        classes, trusts_vlan_priority = self._classes(qos_map)
        queue_map = self._map(qos_map, "tc_to_queue_map")
        priority_map = self._map(qos_map, "pfc_to_queue_map")
        enabled = qos_map["pfc_enable"]
        listed = enabled.text or ",".join(each.text or "" for each in enabled)
        priorities = parse_int_list(listed, "pfc_enable", 7, enabled.line) if listed else []
        if self._is_left_out(qos_map, "tc_to_queue_map"):
            classes = dict.fromkeys(DSCPS, ConfigValue(0, default="SAI's queue for a port without tc_to_queue_map"))
        port = PortQos(
            {dscp: _mapped(queue_map, each) for dscp, each in classes.items()},
            {priority: _mapped(priority_map, ConfigValue(priority, enabled.line)) for priority in priorities},
            trusts_vlan_priority=trusts_vlan_priority,
        )
        for queue, entry in sorted(self._queues.get(name, {}).items()):
            if marking := markings.get(self._follow(entry["wred_profile"], "WRED_PROFILE").name):
                port.markings[queue] = marking
            scheduler = self._follow(entry["scheduler"], "SCHEDULER")
            if (scheduler["type"].text or "").upper() == "STRICT":
                port.strict_queues[queue] = ConfigValue(True, scheduler["type"].line)
            elif scheduler:
                port.weights[queue] = scheduler["weight"].as_optional_int() or ConfigValue(1, default=_DEFAULT)
        if port.lossless:
            port = self._without_unpaused(port, classes, qos_map)
            port = replace(port, watchdog=self._watchdog(self._watchdogs.get(name, ConfigNode(name))))
        return self._with_pause_levels(self._links.with_link(port, name), self._groups.get(name, {}))

    def _is_left_out(self, qos_map: ConfigNode, key: str) -> bool:
        """Whether this port lacks a map that others have. A file in which all lack it is taken to be a part."""
        has_map = qos_map[key] or self._tables["PORT_QOS_MAP"]["global"][key]
        return bool(qos_map.children) and not has_map and any(key in each.children for each in self._qos_maps.values())

    def _without_unpaused(self, port: PortQos, classes: dict[int, ConfigValue[int]], qos_map: ConfigNode) -> PortQos:
        """A port pauses for a priority group, so a lossless queue's packets must be counted in one that has PFC."""
        groups, is_left_out = self._map(qos_map, "tc_to_pg_map"), self._is_left_out(qos_map, "tc_to_pg_map")
        is_paused: dict[int, list[bool]] = {queue.value: [] for queue in port.lossless.values()}
        for dscp, traffic_class in classes.items():
            group, queue = groups[str(traffic_class.value)], port.queue_of_dscp[dscp].value
            if queue not in is_paused:
                continue
            number = _map_value(group).value if group else 0 if is_left_out else None
            is_paused[queue].append(number is None or number in port.lossless)
            if group and number not in port.lossless:
                self._doubts.append(UnreadStatement(group.line or 0, "TC_TO_PRIORITY_GROUP_MAP"))
                self._warnings["group", str(group.line)] = (
                    f"line {group.line}: traffic class {traffic_class.value} has a lossless queue, but a priority "
                    "group without PFC, so the switch sends no pause for it"
                )
        kept = {priority: queue for priority, queue in port.lossless.items() if any(is_paused[queue.value] or [True])}
        return replace(port, lossless=kept)

    def _watchdog(self, entry: ConfigNode) -> Watchdog | None:
        detect_ms = entry["detection_time"].as_optional_int(1, 60_000)
        action = entry["action"].as_choice(("drop", "forward", "alert")) if entry["action"] else "drop"
        restore_ms = entry["restoration_time"].as_optional_int(1, 60_000)
        if detect_ms is None or action == "alert":
            return None
        if action != "drop":
            self._warnings.setdefault(("watchdog", action), other_action(entry["action"].line))
        restore_ms = restore_ms or ConfigValue(
            2 * detect_ms.value, default="twice the detection time, as pfcwd sets it"
        )
        return watchdog_of(in_ms(detect_ms), in_ms(restore_ms))

    def _map(self, qos_map: ConfigNode, key: str) -> ConfigNode:
        table = self._tables[_MAP_TABLES[key]]
        if reference := qos_map[key] or self._tables["PORT_QOS_MAP"]["global"][key]:
            return self._follow(reference, table.name)
        if self._tables["PORT_QOS_MAP"].children or not table.children:
            return ConfigNode(key)
        first = table[next(iter(table.children))]
        self._warnings["unattached", key] = (
            f"nothing attaches {table.name} {shown(first.name)}: it is taken to apply to every port"
        )
        return first

    def _classes(self, qos_map: ConfigNode) -> tuple[dict[int, ConfigValue[int]], bool]:
        """Each DSCP's traffic class, and whether that comes from the VLAN priority."""
        by_dscp, by_vlan = self._map(qos_map, "dscp_to_tc_map"), self._map(qos_map, "dot1p_to_tc_map")
        if not by_dscp and not by_vlan and not self._tables["DSCP_TO_TC_MAP"]:
            whose = "SONiC's stock map, as the file has none"
            return {dscp: ConfigValue(each, default=whose) for dscp, each in _STOCK_CLASSES.items()}, False
        trusts_vlan_priority = bool(by_vlan and not by_dscp)
        entries = {dscp: by_vlan[str(dscp >> 3)] if trusts_vlan_priority else by_dscp[str(dscp)] for dscp in DSCPS}
        unmapped = ConfigValue(0, default="SONiC's default for a value that no map lists")
        return {dscp: _map_value(entry) if entry else unmapped for dscp, entry in entries.items()}, trusts_vlan_priority

    def _with_pause_levels(self, port: PortQos, groups: dict[int, ConfigNode]) -> PortQos:
        profiles = {index: self._follow(entry["profile"], "BUFFER_PROFILE") for index, entry in sorted(groups.items())}
        candidates = [each for index, each in profiles.items() if each and (index in port.lossless or each["xoff"])]
        if not candidates:
            is_computed = any(not referred_name(entry["profile"]) for entry in groups.values())
            return replace(port, alpha=self._default_alpha()) if is_computed else port
        profile = next((each for each in candidates if each["xoff"]), candidates[0])
        self._lossless_pool = self._follow(profile["pool"], "BUFFER_POOL") or self._lossless_pool
        port = replace(port, headroom_bytes=profile["xoff"].as_optional_int())
        gap = profile["xon_offset"].as_optional_int()
        if exponent := profile["dynamic_th"].as_optional_int(-8, 8):
            return replace(port, alpha=ConfigValue(2.0**exponent.value, exponent.line), resume_gap_bytes=gap)
        level = profile["static_th"].as_optional_int()
        if level is None:
            return replace(port, alpha=self._default_alpha())
        xon = profile["xon"].as_optional_int()
        if gap and (xon is None or level.value - gap.value > xon.value):
            xon = replace(gap, value=max(level.value - gap.value, 0))
        return replace(port, xoff_bytes=level, xon_bytes=xon and replace(xon, value=min(xon.value, level.value)))

    def _default_alpha(self) -> ConfigValue[float] | None:
        """That of a priority group whose profile the switch computes, which the file writes as NULL."""
        given = (entry["default_dynamic_th"] for entry in self._tables["DEFAULT_LOSSLESS_BUFFER_PARAMETER"])
        exponent = next(filter(None, given), ConfigNode("")).as_optional_int(-8, 8)
        return ConfigValue(2.0**exponent.value, exponent.line) if exponent else None

    def _buffers(self, markings: list[Marking]) -> Buffers:
        needs_whole = any(each.kmax.value.unit == WHOLE_BUFFER for each in markings)
        pool = self._lossless_pool
        size, headroom = pool["size"].as_optional_int(0, 2**40), pool["xoff"].as_optional_int()
        return Buffers(
            pool_bytes=size if size and size.value else None,
            pool_share=pool["percentage"].as_share() if pool["percentage"] else None,
            headroom_pool_bytes=headroom if headroom and headroom.value else None,  # 0 turns sharing off
            queue_bytes=self._whole_buffer() if needs_whole else None,
        )

    def _whole_buffer(self) -> ConfigValue[int] | None:
        sizes = (pool["size"].as_optional_int(0, 2**40) for pool in self._tables["BUFFER_POOL"])
        return max((size for size in sizes if size and size.value), key=lambda size: size.value, default=None)


def _map_value(entry: ConfigNode) -> ConfigValue[int]:
    return replace(entry, name="a class or queue in a map").as_int(0, MOST_QUEUE)


def _mapped(table: ConfigNode, key: ConfigValue[int]) -> ConfigValue[int]:
    """Keeps the key's line where the map changes nothing, since that line is the one to edit."""
    entry = table[str(key.value)]
    return key if not entry or _map_value(entry) == key else _map_value(entry)
