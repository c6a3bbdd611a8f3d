"""Dell OS10. A trust map gives the qos-group, a qos-map its queue, and a queuing policy the WRED profile."""

from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, DSCPS, FRAMING_BYTES, Buffers, ConfigValue, Marking, PortQos, encode_rows
from emu.vendors.base.profiles import attach, broadcom_alpha, with_unnamed
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios import policies, sections
from emu.vendors.ios import ports as ios_ports
from emu.vendors.ios.policies import Definitions, policy_grammar
from emu.vendors.ios.sections import Grammar, PortNames, Section, setting
from emu.vendors.ios.statements import Statement, score, statements
from emu.vendors.ios.unread import unread_statements

NAMES = PortNames("ethernet", "port-channel", placeholder="ethernet1/1/1")
_KBYTE_BYTES = UnitSizes().kbyte_bytes
_IP_OVERHEAD_BYTES = 32
_GROUP_OF_PRIORITY = (1, 0, 2, 3, 4, 5, 6, 7)
_SIGNS = (
    r"! (Version 10\.\d|Last configuration change at [A-Z][a-z]{2} +\d|Make: [Dd]ell)",
    r"wred \S+$|random-detect (color |weight \d|ecn$)",
    r"trust (dot1p|dscp)-map |trust-map (dot1p|dscp) |qos-map traffic-class ",
    r"qos-group \d (dot1p|dscp) |queue \d qos-group |match queue \d",
    r"service-policy (input|output) type ",
    r"pfc-cos \d|pause$|ets mode on|dcbx enable",
    r"interface (ethernet ?\d+/\d+/\d|range [Ee]thernet|mgmt ?1/1/1|breakout \d)",
    r"vlt-(domain|port-channel) |system-user linuxadmin|username .* role sysadmin|ip vrf default|ztd cancel",
)
_ATTACHMENTS = {
    "qos": r"service-policy (input type qos|type qos input)\b",
    "queuing": r"service-policy (output type queuing|type queuing output)\b",
    "network-qos": r"service-policy (input type network-qos|type network-qos input)\b",
    "dscp": r"trust-map dscp\b",
    "dot1p": r"trust-map dot1p\b",
    "qos-map": r"qos-map traffic-class\b",
}
_POOLS = {"pool": r"pfc-shared-buffer-size\b", "headroom": r"pfc-shared-headroom-buffer-size\b"}
_WRED = {"curve": r"random-detect (color green|min)", "ecn": r"random-detect ecn$", "weight": r"random-detect weight"}
_QUEUING = {"wred": r"random-detect\b", "priority": r"priority$", "bandwidth": r"bandwidth percent"}
_NETWORK = {"pause": r"pause\b", "pfc-cos": r"pfc-cos\b", "limit": r"queue-limit( thresh-mode)?\b"}
_GRAMMAR = Grammar(
    "",
    "",
    sections.SWITCH_SETTINGS,
    inner=(
        sections.interface_grammar({**_ATTACHMENTS, "pfc": r"priority-flow-control mode\b"}),
        Grammar("system", r"system qos$", {**_ATTACHMENTS, **_POOLS}),
        Grammar("wred", r"wred (\S+)$", _WRED),
        Grammar("trust dscp-map", r"trust dscp-map (\S+)$", {"entry": r"qos-group\b"}),
        Grammar("trust dot1p-map", r"trust dot1p-map (\S+)$", {"entry": r"qos-group\b"}),
        Grammar("qos-map", r"qos-map traffic-class (\S+)$", {"entry": r"queue \d"}, followed_by="queue"),
        policy_grammar("queuing", "type queuing ", _QUEUING),
        policy_grammar("network-qos", "type network-qos ", _NETWORK),
        policy_grammar(
            "qos", "(?:type qos )?", {"set": r"set qos-group", "trust": r"trust (dot1p|dscp|diffserv)( |$)"}
        ),
        *policies.QUEUE_CLASS_MAPS,
        policies.QOS_CLASS_MAP,
        policies.ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return score(lines, _SIGNS)


def read(lines: list[str]) -> SwitchConfig:
    return _Reader(sections.parse(statements(lines), _GRAMMAR, NAMES)).config()


class _Reader:
    def __init__(self, top: Section) -> None:
        self.top = top
        self.warnings = Warnings()
        self.defined = Definitions(top, self.warnings)
        self.system = list(top.sections("system").values())
        self.declared = self._markings()

    def config(self) -> SwitchConfig:
        layers = ios_ports.port_layers(self.top, NAMES)
        ports = {name: self._with_link(name, stack) for name, stack in layers.items()}
        everywhere = self.system if layers else [*self.system, self._assumed_maps()]
        spare = self._port(everywhere)
        if not ports and (ios_ports.has_qos(everywhere) or self.declared or self._pausing_policy()):
            ports = {ALL_PORTS: spare}
        if not any(port.lossless for port in ports.values()):
            mapped = next((stack for stack in layers.values() if setting(stack, "qos-map")), [])
            spare = self._with_pfc(spare, self._pausing_policy(), [*mapped, *everywhere])
        hostname, declared = ios_ports.hostname(self.top), list(self.declared.values())
        unnamed = self._port(self.system)
        markings, ports = attach(declared, ports, replace(spare, markings={}), self.warnings, bool(hostname), unnamed)
        buffers = Buffers(pool_bytes=self._pool_bytes("pool"), headroom_pool_bytes=self._pool_bytes("headroom"))
        interfaces = {name: ios_ports.interface(name, stack) for name, stack in layers.items()}
        unread, doubts = unread_statements(self.top), self.warnings.doubts
        config = SwitchConfig(
            "os10", markings, ports, buffers, list(self.warnings), interfaces, hostname, unread=unread, doubts=doubts
        )
        return with_unnamed(config, declared, unnamed)

    def _with_link(self, name: str, layers: list[Section]) -> PortQos:
        """The MTU is that of the whole frame. A routed port allows IP packets of 32 bytes less."""
        uncounted_bytes = FRAMING_BYTES - _IP_OVERHEAD_BYTES if ios_ports.is_routed(layers) else 0
        return ios_ports.with_link(self._port([*layers, *self.system]), name, layers, self.top, uncounted_bytes)

    def _pool_bytes(self, key: str) -> ConfigValue[int] | None:
        size = setting(self.system, key)
        return size.gives(size.number(size.words[0]) * _KBYTE_BYTES) if size else None

    def _assumed_maps(self) -> Section:
        """For a file that names no port: a layer that attaches the first map of each kind."""
        layer = Section()
        for key, kind in (("dscp", "trust dscp-map"), ("dot1p", "trust dot1p-map"), ("qos-map", "qos-map")):
            first = next(iter(self.top.sections(kind).values()), None)
            if first and not setting(self.system, key):
                self.warnings.add(f"the file names no port, so {kind} {first.name} is taken to apply to all")
                layer.ensure_child(key, first.line).values = [first.opener]
        return layer

    def _pausing_policy(self) -> Section | None:
        declared = self.top.sections("network-qos policy-map").values()
        return next((p for p in declared if any(m.get("pfc-cos") for m in p.sections("class").values())), None)

    def _markings(self) -> dict[str, Marking]:
        uses: dict[str, list[tuple[str, str, int]]] = {}
        for policy in self.top.sections("queuing policy-map").values():
            for queue, member in self._members(policy):
                use = member.get("wred")
                if use and (profile := self.defined.find("wred", use.after("random-detect")[0], use.line)):
                    uses.setdefault(profile.name, []).append((policy.name, member.name, queue))
        markings = {}
        for name, profile in self.top.sections("wred").items():
            curve, ecn, weight = (profile.get(key) for key in ("curve", "ecn", "weight"))
            if curve is None:
                self.warnings.add(
                    f"the wred profile {name} has no thresholds for green packets: the file may be cut short"
                )
                continue
            marks = ecn.gives(True) if ecn else ConfigValue(False, default="OS10's default without `random-detect ecn`")
            markings[name] = Marking(
                name,
                tuple(sorted({queue for _, _, queue in uses.get(name, [])})),
                *policies.read_ramp(curve, (), "drop-probability", ()),
                marks,
                replace(marks, value=not marks.value),
                (weight or curve).optional("weight", 15),
                vendor_data={
                    "uses": encode_rows(uses.get(name, [])),
                    "color": "color green " * ("color" in curve.words),
                },
            )
        return markings

    def _members(self, policy: Section | None) -> list[tuple[int, Section]]:
        members = policy.sections("class").values() if policy else ()
        return [(queue, member) for member in members for queue in self.defined.members("queuing", member, "queue")]

    def _attached(self, layers: list[Section], key: str, kind: str) -> Section | None:
        use = setting(layers, key)
        if use is None:
            return None
        if len(use.words) < (5 if use.words[0] == "service-policy" else 3):
            raise use.lacks("a name")
        return None if use.last_word() == "default" else self.defined.find(kind, use.words[-1], use.line)

    def _port(self, layers: list[Section]) -> PortQos:
        policy = self._attached(layers, "qos", "qos policy-map")
        groups, by_priority = self._trusted(layers, policy)
        overrides, policy_by_priority = self.defined.classify(policy, "qos-group")
        groups |= overrides
        queues = self._queue_of_group(layers)
        members = self._members(self._attached(layers, "queuing", "queuing policy-map"))
        uses = {queue: use.words[-1] for queue, member in members if (use := member.get("wred"))}
        port = PortQos(
            {dscp: replace(groups[dscp], value=queues[groups[dscp].value]) for dscp in DSCPS},
            markings={queue: self.declared[name] for queue, name in uses.items() if name in self.declared},
            trusts_vlan_priority=policy_by_priority or (by_priority and not overrides),
        )
        port = policies.with_scheduling(port, members)
        network = self._attached(layers, "network-qos", "network-qos policy-map")
        mode = setting(layers, "pfc")
        is_on = mode and mode.choice(mode.after("mode")[0], ("on", "off"), "the mode") == "on"
        return self._with_pfc(port, network, layers) if is_on else port

    def _trusted(self, layers: list[Section], policy: Section | None) -> tuple[dict[int, ConfigValue[int]], bool]:
        """Each DSCP's qos-group, and whether VLAN priority decides it. For IP packets a DSCP map wins."""
        field = next((key for layer in layers for key in ("dscp", "dot1p") if layer.get(key)), None)
        trust_map = self._attached(layers, field, f"trust {field}-map") if field else None
        older = policy.sections("class").get("class-trust") if policy else None
        if field is None and older and (trust := older.get("trust")):
            field = "dot1p" if "dot1p" in trust.words else "dscp"
        groups = dict.fromkeys(DSCPS, ConfigValue(0, default="OS10's default traffic class"))
        if field and trust_map:
            for entry in trust_map.every("entry"):
                values = entry.numbers(field, 63 if field == "dscp" else 7, "color")
                matched = [dscp for dscp in DSCPS if (dscp if field == "dscp" else dscp >> 3) in values]
                groups |= dict.fromkeys(matched, entry.gives(entry.number("qos-group", 7)))
        elif field:
            stock = range(8) if field == "dscp" else _GROUP_OF_PRIORITY
            groups = {
                dscp: ConfigValue(stock[dscp >> 3], default=f"OS10's default {field} trust map") for dscp in DSCPS
            }
        return groups, field == "dot1p"

    def _queue_of_group(self, layers: list[Section]) -> dict[int, int]:
        queues = {group: group for group in range(8)}
        qos_map = self._attached(layers, "qos-map", "qos-map")
        for entry in qos_map.every("entry") if qos_map else ():
            entry.read.update(("type", "ucast"))
            mapped = dict.fromkeys(entry.numbers("qos-group", 7, "type"), entry.number("queue", 127))
            if "mcast" not in entry.words:
                queues |= dict.fromkeys(mapped, entry.number("queue", 11))
        return queues

    def _with_pfc(self, port: PortQos, network: Section | None, layers: list[Section]) -> PortQos:
        lossless = {}
        queues = self._queue_of_group(layers)
        for member in network.sections("class").values() if network else ():
            pause = member.get("pause")
            if pause is None:
                continue
            groups = self.defined.members("network-qos", member, "qos-group")
            for entry in member.every("pfc-cos"):
                priorities = entry.numbers("pfc-cos", 7)
                for priority in priorities:
                    group = policies.queue_of_priority(priority, priorities, groups)
                    lossless[priority] = entry.gives(queues.get(group, group))
            port = self._with_levels(port, pause, member.get("limit"))
        return replace(port, lossless=lossless)

    def _with_levels(self, port: PortQos, pause: Statement, limit: Statement | None) -> PortQos:
        if limit and limit.has("dynamic"):
            port = replace(port, alpha=broadcom_alpha(limit.gives(limit.number("dynamic", 10))))
        if "buffer-size" in pause.words:
            self.warnings.add(
                f"the pause levels on line {pause.line} are read as static ones, in units of {_KBYTE_BYTES} bytes. "
                "The switch may let a port borrow from the shared pool before it pauses"
            )
        return policies.with_pause_levels(port, pause, _KBYTE_BYTES)
