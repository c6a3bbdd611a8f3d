"""Arista EOS. A port takes each setting from itself or else from its `qos profile`; the maps are global."""

import re
from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import ALL_PORTS, DSCPS, Buffers, ConfigError, ConfigValue, Marking, PortQos
from emu.vendors.base.profiles import attach
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios import ports as ios_ports
from emu.vendors.ios import sections
from emu.vendors.ios import watchdog as watchdogs
from emu.vendors.ios.policies import (
    ACCESS_LIST,
    QOS_CLASS_MAP,
    Definitions,
    policy_grammar,
    read_ramp,
    same_curve,
    with_scheduling,
)
from emu.vendors.ios.sections import Grammar, PortNames, Section, latest, setting
from emu.vendors.ios.statements import Statement, score, statements
from emu.vendors.ios.unread import unread_statements

NAMES = PortNames("Ethernet", "Port-Channel", placeholder="Ethernet1")
UNITS = ("bytes", "kbytes", "mbytes", "segments", "milliseconds", "microseconds")
_CLASS_OF_PRIORITY = (1, 0, 2, 3, 4, 5, 6, 7)  # the default for a CoS, and for a DSCP's top three bits
_HEADER = re.compile(r"! (Command: show (running|startup)-config( all| sanitized)*$|device: .*EOS)")
_SIGNS = (
    r"! (Command: show |device: .*EOS|boot system )|!RANCID-CONTENT-TYPE: arista",
    r"qos (profile|map|trust|rewrite|random-detect) |service-profile ",
    r"(uc-|mc-)?tx-queue \d",
    r"random-detect (ecn|drop) (minimum-threshold|drop-precedence|count)",
    r"priority-flow-control (on$|priority \d|pause watchdog|all off)",
    r"policy-map type quality-of-service |set traffic-class ",
    r"interface (Ethernet\d+$|Port-Channel\d|Management\d|Vxlan\d)",
    r"transceiver qsfp |service routing protocols |vrf instance |management api |mlag configuration|daemon \S+$",
    r"no aaa root|vlan internal order |username \S+ .*(secret sha512|nopassword)|banner (login|motd)$",
)
_QUEUE = {
    "ecn": r"random-detect ecn(?! count| delay)",
    "drop": r"random-detect drop",
    "priority": r"priority( strict)?$",
    "bandwidth": r"bandwidth percent",
}
_QUEUES = (Grammar("queue", r"(?:uc-)?tx-queue (\S+)$", _QUEUE), Grammar("multicast", r"mc-tx-queue (\S+)$", _QUEUE))
_PORT = {
    "trust": r"qos trust\b",
    "cos": r"qos cos\b",
    "policy": r"service-policy (type qos )?input\b",
    "pfc": r"priority-flow-control( mode)?( on| off|$)",
    "no-drop": r"priority-flow-control priority\b",
    **watchdogs.EOS_PORT,
}
_INTERFACE = {**_PORT, "profile": r"service-profile\b"}
_GRAMMAR = Grammar(
    "",
    "",
    {
        **sections.SWITCH_SETTINGS,
        "dscp": r"qos map dscp\b",
        "cos": r"qos map cos\b",
        "traffic-class": r"qos map traffic-class (?!.* to (cos|dscp|exp|mc-tx-queue|priority-group)\b)",
        "pfc off": r"priority-flow-control all off",
        "routed": r"switchport default mode routed",
        **watchdogs.EOS_SWITCH,
    },
    (
        Grammar("defaults", r"interface defaults$", {"mtu": sections.PORT_SETTINGS["mtu"], "shutdown": r"shutdown$"}),
        Grammar("interface profile", r"interface profile (\S+)$", {**sections.PORT_SETTINGS, **_INTERFACE}, _QUEUES),
        sections.interface_grammar({**_INTERFACE, "template": r"profile \S+$"}, _QUEUES),
        Grammar("qos profile", r"qos profile (\S+)$", _PORT, _QUEUES),
        policy_grammar("qos", "(?:type (?:quality-of-service|qos) )?", {"set": r"set traffic-class"}),
        QOS_CLASS_MAP,
        ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return score(lines, _SIGNS)


def read(lines: list[str]) -> SwitchConfig:
    found = statements(lines)
    header = next((number for number, line in enumerate(lines, 1) if _HEADER.match(line.strip())), None)
    if header and not any(statement.words == ("end",) and statement.line > header for statement in found):
        last = found[-1].line if found else header
        raise ConfigError("the file is cut short: a whole EOS configuration closes with `end`", last)
    return _Reader(sections.parse(found, _GRAMMAR, NAMES)).config()


class _Reader:
    def __init__(self, top: Section) -> None:
        self.top = top
        self.warnings = Warnings()
        self.defined = Definitions(top, self.warnings)
        self.class_of_dscp = self._map("dscp", [_CLASS_OF_PRIORITY[dscp >> 3] for dscp in DSCPS])
        self.class_of_cos = self._map("cos", list(_CLASS_OF_PRIORITY))
        self.queue_of_class = self._map("traffic-class", list(range(8)))
        self.defaults = list(top.sections("defaults").values())
        self.declared: list[Marking] = []
        self.in_force: dict[int, dict[int, Marking]] = {}  # by the id of a profile or interface, then by queue

    def config(self) -> SwitchConfig:
        self._declare()
        layers = {name: self._with_profiles(own) for name, own in ios_ports.port_layers(self.top, NAMES).items()}
        ports = {name: self._with_link(self._port(stack), name, stack) for name, stack in layers.items()}
        is_attached = any(map(ios_ports.has_qos, layers.values()))
        profiles = list(self.top.sections("qos profile").values())
        has_pfc = any(port.lossless for port in ports.values())
        with_pfc = [] if has_pfc else [profile for profile in profiles if self._lossless([profile])]
        spare = replace(self._port(with_pfc[:1] or ([] if is_attached else profiles[:1]), routed=True), markings={})
        if not ports and (profiles or any(self.top.every(key) for key in ("dscp", "cos", "traffic-class"))):
            ports = {ALL_PORTS: replace(spare, lossless={})}
        if off := self.top.get("pfc off"):
            self.warnings.add(f"`priority-flow-control all off` (line {off.line}) turns PFC off on every port")
        hostname = ios_ports.hostname(self.top)
        markings, ports = attach(self.declared, ports, spare, self.warnings, is_whole=bool(hostname))
        is_shut = setting(self.defaults, "shutdown") is not None
        interfaces = {name: ios_ports.interface(name, stack, is_shut) for name, stack in layers.items()}
        unread, doubts = unread_statements(self.top), self.warnings.doubts
        return SwitchConfig(
            "eos", markings, ports, Buffers(), list(self.warnings), interfaces, hostname, unread=unread, doubts=doubts
        )

    def _with_link(self, port: PortQos, name: str, layers: list[Section]) -> PortQos:
        """`mtu` limits routed packets only. `l2 mtu` and `l2 mru` limit whole frames."""
        is_routed = ios_ports.is_routed(layers) or self.top.get("routed") is not None
        port = ios_ports.with_link(port, name, [*layers, *self.defaults * is_routed], self.top)
        if setting(layers, "vlans") and not ios_ports.is_routed(layers):
            port = replace(port, mtu_bytes=None, max_frame_bytes=None)
        limits = [each.gives(each.number(each.words[1])) for layer in layers for each in layer.every("frame")]
        limits += filter(None, [port.max_frame_bytes])
        return replace(port, max_frame_bytes=min(limits, key=lambda limit: limit.value, default=None))

    def _map(self, field: str, defaults: list[int]) -> list[ConfigValue[int]]:
        stock = [ConfigValue(value, default=f"EOS's default {field} map") for value in defaults]
        values = list(stock)
        for entry in self.top.history(field):
            for key in entry.numbers(field, len(stock) - 1, "to", DSCP_NAMES if field == "dscp" else None):
                if entry.prefix:
                    values[key] = stock[key]
                    continue
                targets = ("tx-queue", "uc-tx-queue") if field == "traffic-class" else ("traffic-class", "dscp")
                target = entry.choice(entry.after("to")[0], targets, "what it maps to")
                if target != "dscp":
                    values[key] = entry.gives(entry.number(target, 11))
        return values

    def _declare(self) -> None:
        for kind in ("qos profile", "interface profile", "interface"):
            for holder in self.top.sections(kind).values():
                for marking in self._markings(holder, kind):
                    known = self._merged(marking, holder.name) if kind == "interface" else marking
                    if known is marking:
                        self.declared.append(marking)
                    held = self.in_force.setdefault(id(holder), {})
                    held.update({queue: known for queue in known.queues if known.marks.value or queue not in held})
        self.declared.sort(key=lambda marking: marking.kmin.line or 0)

    def _merged(self, marking: Marking, interface: str) -> Marking:
        """Interfaces that spell out the same values share one entry."""
        alike = (
            other
            for other in self.declared
            if same_curve(other, marking)
            and other.queues == marking.queues
            and other.vendor_data.items() >= marking.vendor_data.items()
        )
        known = next(alike, marking)
        known.vendor_data["interfaces"] = f"{known.vendor_data.get('interfaces', '')} {interface}".strip()
        return known

    def _markings(self, holder: Section, kind: str) -> list[Marking]:
        found: list[Marking] = []
        for queue, section in _queues(holder).items():
            ecn = section.get("ecn")
            # Of the curves for several colours, the first colour's is the one for unpoliced traffic.
            drop = min(reversed(section.every("drop")), key=_precedence, default=None)
            if ecn and drop:
                self.warnings.add(
                    f"queue {queue} has both an ECN curve and a drop curve (line {drop.line}); ECN's is used"
                )
            for statement in filter(None, (ecn, drop)):
                marking = _marking(statement, None if kind == "interface" else holder.name, queue)
                marking.vendor_data.update(holder=kind, queue=section.opener.words[0])
                twins = [i for i, other in enumerate(found) if replace(other, queues=(queue,)) == marking]
                if twins:
                    found[twins[0]] = replace(found[twins[0]], queues=(*found[twins[0]].queues, queue))
                else:
                    found.append(marking)
        return found

    def _with_profiles(self, own: list[Section]) -> list[Section]:
        layers = list(own)
        for key, kind, keyword in (
            ("template", "interface profile", "profile"),
            ("profile", "qos profile", "service-profile"),
        ):
            for use in filter(None, [layer.get(key) for layer in layers]):
                layers += filter(None, [self.defined.find(kind, use.after(keyword)[0], use.line)])
        return layers

    def _port(self, layers: list[Section], routed: bool = False) -> PortQos:
        classes, by_priority = self._trusted(layers, routed)
        if use := setting(layers, "policy"):
            policy = self.defined.find("qos policy-map", use.after("input")[0], use.line)
            overrides, policy_by_priority = self.defined.classify(policy, "traffic-class")
            by_priority = policy_by_priority or (by_priority and not overrides)
            classes |= overrides
        port = PortQos(
            {dscp: self._queue(classes[dscp]) for dscp in DSCPS},
            self._lossless(layers),
            {queue: held for layer in reversed(layers) for queue, held in self.in_force.get(id(layer), {}).items()},
            by_priority,
        )
        watchdog = watchdogs.of_eos(self.top, layers, self.warnings) if port.lossless else None
        return replace(_scheduled(port, layers), watchdog=watchdog)

    def _trusted(self, layers: list[Section], routed: bool) -> tuple[dict[int, ConfigValue[int]], bool]:
        trust = latest(layers, "trust")
        if trust and trust.prefix:
            cos = setting(layers, "cos")
            return dict.fromkeys(DSCPS, trust.gives(self.class_of_cos[cos.number("cos", 7) if cos else 0].value)), False
        if trust:
            by_dscp = trust.choice(trust.after("trust")[0], ("dscp", "cos"), "the field to trust") == "dscp"
        elif mode := latest(layers, "switchport"):
            by_dscp = bool(mode.prefix)  # by default a routed port trusts DSCP, and a switched one CoS
        else:
            by_dscp = routed or self.top.get("routed") is not None
        classes = {dscp: self.class_of_dscp[dscp] if by_dscp else self.class_of_cos[dscp >> 3] for dscp in DSCPS}
        return classes, not by_dscp

    def _queue(self, traffic_class: ConfigValue[int]) -> ConfigValue[int]:
        if traffic_class.value >= len(self.queue_of_class):
            return traffic_class
        queue = self.queue_of_class[traffic_class.value]
        return queue if queue.line and not traffic_class.line else replace(traffic_class, value=queue.value)

    def _lossless(self, layers: list[Section]) -> dict[int, ConfigValue[int]]:
        lossless = {}
        for entry in (entry for layer in reversed(layers) for entry in layer.history("no-drop")):
            action = "drop" if entry.prefix else entry.after("priority")[-1]
            if len(entry.words) < 4 and not entry.prefix:
                raise entry.lacks("drop or no-drop")
            entry.choice(action, ("drop", "no-drop"), "the action")
            for priority in entry.numbers("priority", 7, entry.words[-1] if "drop" in entry.words[-1] else ""):
                lossless[priority] = entry.gives(self._queue(self.class_of_cos[priority]).value)
                if action == "drop":
                    del lossless[priority]
        mode = latest(layers, "pfc")
        is_on = mode is not None and not mode.prefix and mode.words[-1] == "on"
        if lossless and not is_on:
            self.warnings.add("a no-drop priority has no effect where `priority-flow-control on` is missing")
        return lossless if is_on and not self.top.get("pfc off") else {}


def _queues(holder: Section) -> dict[int, Section]:
    return {queue.opener.number(queue.opener.words[0], 11): queue for queue in holder.sections("queue").values()}


def _precedence(statement: Statement) -> int:
    return statement.number("drop-precedence", 2) if "drop-precedence" in statement.words else 0


def _marking(statement: Statement, profile: str | None, queue: int) -> Marking:
    marks = statement.words[1] == "ecn"
    ramp = read_ramp(statement, UNITS, "max-mark-probability" if marks else "drop-probability", ())
    vendor_data = {"action": statement.words[1]}
    if "drop-precedence" in statement.words:
        vendor_data["precedence"] = f" drop-precedence {_precedence(statement)}"
    flags = statement.gives(marks), statement.gives(not marks)
    return Marking(profile, (queue,), *ramp, *flags, statement.optional("weight", 15), vendor_data=vendor_data)


def _scheduled(port: PortQos, layers: list[Section]) -> PortQos:
    """Every queue is strict by default. `no priority` makes that queue, and all below it, share by weight."""
    stacks = {queue: [held[queue] for held in map(_queues, layers) if queue in held] for queue in range(8)}
    modes = {queue: latest(stack, "priority") for queue, stack in stacks.items()}
    shared = max((queue for queue, mode in modes.items() if mode and mode.prefix), default=-1)
    shares = [(queue, section) for queue in range(shared + 1) for section in reversed(stacks[queue])]
    strict = {
        queue: mode.gives(True) if mode else ConfigValue(True, default="EOS's default of strict priority")
        for queue, mode in modes.items()
        if queue > shared
    }
    return replace(with_scheduling(port, shares), strict_queues=strict)
