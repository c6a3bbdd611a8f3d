"""Cisco NX-OS. Three kinds of policy classify, queue and pause; each is attached to a port or under `system qos`."""

import re
from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import (
    ALL_PORTS,
    DSCPS,
    Buffers,
    ConfigValue,
    Interface,
    Marking,
    PortQos,
    decode_rows,
    encode_rows,
)
from emu.vendors.base.profiles import attach, with_unnamed
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios import policies, sections, watchdog
from emu.vendors.ios import ports as ios_ports
from emu.vendors.ios.policies import Definitions, policy_grammar
from emu.vendors.ios.sections import Grammar, PortNames, Section, setting
from emu.vendors.ios.statements import Statement, score, statements
from emu.vendors.ios.unread import unread_statements

NAMES = PortNames("Ethernet", "port-channel", placeholder="Ethernet1/1")
UNITS = ("bytes", "kbytes", "mbytes", "packets")
BUILT_IN_CLASS = re.compile(r"c-(?:out-|in-)?(?:[48]q-)?n?q(?:([1-7])|-default)|class-default")
_LARGEST_ROCE_BYTES = 4156  # an IP packet under a RoCE MTU of 4096
_BUILT_IN_POLICY = re.compile(r"(fcoe-)?default-.*policy")
_SIGNS = (
    r"!(Command: show |Time: |Running configuration last done|RANCID-CONTENT-TYPE: cisco-nx)|! Make: Cisco",
    r"version \d+\.\d+\(\d|boot nxos |vdc \S+ id |copp profile ",
    r"(no )?feature [a-z][\w+ -]*$",
    r"vrf context |vpc (domain|peer-link)|interface (mgmt0|nve\d)|switchname ",
    r"class type (queuing|network-qos|qos) ",
    r"service-policy type (queuing|network-qos) ",
    r"pause (pfc-cos|no-drop)|priority level \d|bandwidth remaining percent |afd queue-desired ",
    r"random-detect minimum-threshold \d+ ([km]?bytes|packets)",
    r"match dscp |class-map type qos match-all |priority-flow-control (watch-dog|mode on send-tlv|mode auto)",
    r"interface Ethernet\d+/\d+$(?=(\n.*){0,3}\npriority-flow-control mode)",
)
_ATTACHMENTS = {
    "qos": r"service-policy (type qos )?input\b",
    "queuing": r"service-policy type queuing (?!input\b)",
    "ingress": r"service-policy type queuing input\b",
    "network-qos": r"service-policy type network-qos\b",
}
_PORT = {
    **_ATTACHMENTS,
    "pfc": r"priority-flow-control mode\b",
    "template": r"inherit port-profile\b",
    **watchdog.NXOS_PORT,
}
_QUEUING = {
    "wred": r"random-detect(?! non-ecn)",
    "afd": r"afd\b",
    "priority": r"priority( level \d+)?$",
    "bandwidth": r"bandwidth (remaining )?percent",
    "pause": r"pause buffer-size",
}
_NETWORK = {"pause": r"pause( no-drop)?\b", "mtu": r"mtu\b", "wred": r"congestion-control (random-detect|dctcp)"}
_GRAMMAR = Grammar(
    "",
    "",
    {**sections.SWITCH_SETTINGS, **watchdog.NXOS_SWITCH, "shut": r"system default switchport shutdown$"},
    inner=(
        sections.interface_grammar(_PORT),
        Grammar("port-profile", r"port-profile (?:type \S+ )?(\S+)$", {**sections.PORT_SETTINGS, **_PORT}),
        Grammar("system", r"system qos$", _ATTACHMENTS),
        policy_grammar("queuing", "type queuing ", _QUEUING),
        policy_grammar("network-qos", "type network-qos ", _NETWORK),
        policy_grammar("qos", "(?:type qos )?(?:match-first )?", {"set": r"set qos-group"}),
        *policies.QUEUE_CLASS_MAPS,
        policies.QOS_CLASS_MAP,
        policies.ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return score(lines, _SIGNS)


def read(lines: list[str]) -> SwitchConfig:
    found = statements(lines)
    reader = _Reader(sections.parse(found, _GRAMMAR, NAMES))
    is_whole = any(line.strip() == "!Command: show running-config" for line in lines)
    if is_whole and not any(statement.words[0] in ("line", "boot") for statement in found):
        reader.warnings.add(
            "the `line` and `boot` statements that follow the ports are missing: the file may be cut short"
        )
    return reader.config()


def _mode(layers: list[Section]) -> str:
    return "routed" if ios_ports.is_routed(layers) else "switched" if setting(layers, "switchport") else "default"


class _Reader:
    def __init__(self, top: Section) -> None:
        self.top = top
        self.warnings = Warnings()
        self._first_auto_line: int | None = None
        self.defined = Definitions(top, self.warnings)
        self.system = list(top.sections("system").values())
        self.declared = {name: self._markings(policy) for name, policy in top.sections("queuing policy-map").items()}

    def config(self) -> SwitchConfig:
        layers = {name: self._with_profiles(own) for name, own in ios_ports.port_layers(self.top, NAMES).items()}
        ports = {
            name: ios_ports.with_link(self._port([*stack, *self.system]), name, stack, self.top)
            for name, stack in layers.items()
        }
        spare = self._port(self.system, self._unattached("qos") if not layers else None)
        if not ports and (ios_ports.has_qos(self.system) or any("policy-map" in kind for kind in self.top.children)):
            ports = {ALL_PORTS: spare}
        if not any(port.lossless for port in ports.values()):
            network = self._policy(self.system, "network-qos") or self._unattached("network-qos")
            spare = self._with_pfc(spare, network, self.system)
        declared = [marking for markings in self.declared.values() for marking in markings]
        interfaces, hostname = self._interfaces(layers), ios_ports.hostname(self.top)
        # Where PFC's mode is auto by default, a file may state none.
        is_whole = bool(hostname) and any(setting(stack, "pfc") for stack in layers.values())
        unnamed = self._port(self.system)
        markings, ports = attach(declared, ports, replace(spare, markings={}), self.warnings, is_whole, unnamed)
        unread, doubts = unread_statements(self.top), self.warnings.doubts
        config = SwitchConfig(
            "nxos", markings, ports, Buffers(), list(self.warnings), interfaces, hostname, unread=unread, doubts=doubts
        )
        return with_unnamed(config, declared, unnamed)

    def _interfaces(self, layers: dict[str, list[Section]]) -> dict[str, Interface]:
        """NX-OS prints `no shutdown` only where ports are down by default, which routed and switched ones differ in."""
        states = ((stack, sections.latest(stack, "shutdown")) for stack in layers.values())
        down_modes = {_mode(stack) for stack, state in states if state and state.prefix}
        return {
            name: ios_ports.interface(
                name, stack, _mode(stack) in down_modes or bool(self.top.get("shut") and _mode(stack) != "routed")
            )
            for name, stack in layers.items()
        }

    def _with_profiles(self, own: list[Section]) -> list[Section]:
        layers = list(own)
        for layer in layers:  # grows, as a profile may inherit another
            use = layer.get("template")
            profile = use and self.defined.find("port-profile", use.after("port-profile")[0], use.line)
            if profile and not any(profile is known for known in layers):
                layers.append(profile)
        return layers

    def _policy(self, layers: list[Section], key: str) -> Section | None:
        use = setting(layers, key)
        if use is None:
            return None
        name = use.after({"queuing": "output", "network-qos": "network-qos"}.get(key, "input"))[0]
        kind = f"{'queuing' if key == 'ingress' else key} policy-map"
        if _BUILT_IN_POLICY.fullmatch(name):
            return self.top.sections(kind).get(name)
        return self.defined.find(kind, name, use.line)

    def _unattached(self, kind: str) -> Section | None:
        """The first policy that classifies, or that pauses."""
        key = "set" if kind == "qos" else "pause"
        declared = self.top.sections(f"{kind} policy-map").values()
        policy = next((p for p in declared if any(member.get(key) for member in p.sections("class").values())), None)
        if policy and kind == "qos" and not setting(self.system, "qos"):
            self.warnings.add(f"the file names no port, so policy-map {policy.name} is taken to classify on all")
        return policy

    def _groups(self, kind: str, member: Section) -> list[int]:
        if built_in := BUILT_IN_CLASS.fullmatch(member.name):
            return [int(built_in[1] or 0)]
        return self.defined.members(kind, member, "qos-group")

    def _members(self, policy: Section | None) -> list[tuple[int, Section]]:
        members = policy.sections("class").values() if policy else ()
        return [(queue, member) for member in members for queue in self._groups("queuing", member)]

    def _markings(self, policy: Section) -> list[Marking]:
        found: list[Marking] = []
        for member in policy.sections("class").values():
            marking = self._marking(policy.name, member)
            if marking is None:
                continue
            queues = self._groups("queuing", member)
            twin = next((i for i, other in enumerate(found) if policies.same_curve(other, marking)), len(found))
            known = found[twin] if twin < len(found) else marking
            vendor_data = {
                **known.vendor_data,
                "classes": encode_rows([*decode_rows(known, "classes"), [member.name, *queues]]),
            }
            found[twin : twin + 1] = [
                replace(known, queues=tuple(sorted({*known.queues, *queues})), vendor_data=vendor_data)
            ]
        return found

    def _marking(self, policy: str, member: Section) -> Marking | None:
        statement = member.get("wred") or member.get("afd")
        if statement is None:
            return None
        marks = statement.has("ecn")
        flags = statement.gives(marks), statement.gives(not marks)
        if statement.words[0] == "afd":
            self.warnings.add(
                f"policy-map {policy} uses AFD (line {statement.line}), which singles out large flows and is not "
                "modelled. It is read as a step at its desired queue depth"
            )
            depth = statement.gives(policies.read_size(statement, "queue-desired", UNITS))
            vendor_data = {"afd": f"{depth.value.amount} {depth.value.unit}{' ecn' * marks}"}
            return Marking(policy, (), depth, depth, ConfigValue(None, statement.line), *flags, vendor_data=vendor_data)
        if statement.last and len(statement.words) == 1:
            raise statement.lacks("thresholds")
        if not any(word.startswith(("min", "max")) for word in statement.words):
            self._warn_of_hidden_thresholds(statement)
            return None
        ramp = policies.read_ramp(statement, UNITS, "drop-probability", ("ecn", "cap-average"))
        weight = statement.optional("weight", 15)
        if statement.last and not (marks or weight):
            raise statement.lacks("weight and ecn")
        return Marking(policy, (), *ramp, *flags, weight)

    def _warn_of_hidden_thresholds(self, statement: Statement) -> None:
        statement.read.update(statement.words)
        self.warnings.add(
            f"line {statement.line} turns on WRED with thresholds that the file does not give, so it is left out. "
            "`show queuing interface` prints them"
        )

    def _port(self, layers: list[Section], assumed_qos: Section | None = None) -> PortQos:
        groups, by_priority = self.defined.classify(self._policy(layers, "qos") or assumed_qos, "qos-group")
        unmatched = ConfigValue(0, default="NX-OS's default qos-group")
        queuing = self._policy(layers, "queuing")
        markings = self.declared[queuing.name] if queuing else []
        port = PortQos(
            {dscp: groups.get(dscp, unmatched) for dscp in DSCPS},
            markings={queue: marking for marking in markings for queue in marking.queues},
            trusts_vlan_priority=by_priority,
        )
        port = policies.with_scheduling(port, self._members(queuing))
        network = self._policy(layers, "network-qos")
        switch = setting(layers, "pfc")
        mode = switch.choice(switch.after("mode")[0], ("on", "off", "auto"), "the mode") if switch else "off"
        if switch and mode == "auto":
            self._first_auto_line = self._first_auto_line or switch.line
            message = f"PFC in mode auto (line {self._first_auto_line}) is taken to be on"
            self.warnings.add(f"{message}, which needs the peer to agree by DCBX", is_doubt=True)
        return port if mode == "off" else self._with_pfc(port, network, layers)

    def _check_class_mtu(self, of_class: Statement | None, of_port: Statement | None) -> None:
        if of_class and of_port and of_class.number("mtu") < min(of_port.number("mtu"), _LARGEST_ROCE_BYTES):
            self.warnings.add(
                f"the no-drop class has an MTU of {of_class.number('mtu'):,} (line {of_class.line}), less than its "
                "ports. The switch may drop larger packets, and emu does not",
                is_doubt=True,
            )

    def _with_pfc(self, port: PortQos, network: Section | None, layers: list[Section]) -> PortQos:
        lossless = {}
        for member in network.sections("class").values() if network else ():
            if wred := member.get("wred"):
                self._warn_of_hidden_thresholds(wred)
            if pause := member.get("pause"):
                groups = self._groups("network-qos", member)
                bare = "pfc-cos" not in pause.words
                priorities = groups if bare else pause.numbers("pfc-cos", 7, "receive")
                if pause.has("receive"):  # it obeys pauses, and sends none
                    self.warnings.add(
                        f"line {pause.line}: with `receive` the switch sends no pauses, and is not lossless"
                    )
                    continue
                for priority in priorities:
                    lossless[priority] = pause.gives(policies.queue_of_priority(priority, priorities, groups))
                port = policies.with_pause_levels(port, pause, 1)
                self._check_class_mtu(member.get("mtu"), setting(layers, "mtu"))
        for queue, member in self._members(self._policy(layers, "ingress")):
            if any(queue == held.value for held in lossless.values()):
                port = policies.with_pause_levels(port, member.get("pause"), 1)
        return replace(port, lossless=lossless, watchdog=watchdog.of_nxos(self.top, layers) if lossless else None)
