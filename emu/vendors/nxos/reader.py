"""Reads Cisco NX-OS.

A qos policy classifies, a queuing policy schedules and marks, and a network-qos policy pauses. Each is attached to a
port or under `system qos`.
"""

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
from emu.vendors.base.profiles import resolve_profiles, with_unnamed_ports
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios_like.policies import Definitions, queue_of_priority, with_pause_levels, with_scheduling
from emu.vendors.ios_like.ports import (
    has_qos_settings,
    is_routed_port,
    port_layers,
    read_hostname,
    read_interface,
    with_link,
)
from emu.vendors.ios_like.sections import Section, last_statement, parse_sections, statement_in_force
from emu.vendors.ios_like.statements import Statement, split_statements
from emu.vendors.ios_like.unread import unread_statements
from emu.vendors.ios_like.wred import has_same_ramp, read_ramp, read_size
from emu.vendors.nxos.grammar import BUILT_IN_CLASS, GRAMMAR, PORT_NAMES, UNITS
from emu.vendors.nxos.watchdog import read_watchdog

_LARGEST_ROCE_BYTES = 4156  # an IP packet under a RoCE MTU of 4096
_BUILT_IN_POLICY = re.compile(r"(fcoe-)?default-.*policy")


def read(lines: list[str]) -> SwitchConfig:
    statements = split_statements(lines)
    reader = _Reader(parse_sections(statements, GRAMMAR, PORT_NAMES))
    is_running_config = any(line.strip() == "!Command: show running-config" for line in lines)
    if is_running_config and not any(statement.words[0] in ("line", "boot") for statement in statements):
        reader.warnings.add(
            "the `line` and `boot` statements that follow the ports are missing: the file may be cut short"
        )
    return reader.config()


def _port_mode(layers: list[Section]) -> str:
    return "routed" if is_routed_port(layers) else "switched" if statement_in_force(layers, "switchport") else "default"


class _Reader:
    def __init__(self, top: Section) -> None:
        self.top = top
        self.warnings = Warnings()
        self._first_auto_line: int | None = None
        self.definitions = Definitions(top, self.warnings)
        self.system = list(top.sections("system").values())
        self.declared = {name: self._markings(policy) for name, policy in top.sections("queuing policy-map").items()}

    def config(self) -> SwitchConfig:
        layers = {name: self._with_profiles(sections) for name, sections in port_layers(self.top, PORT_NAMES).items()}
        ports = {
            name: with_link(self._read_port([*stack, *self.system]), name, stack, self.top)
            for name, stack in layers.items()
        }
        fallback = self._read_port(self.system, self._first_declared("qos") if not layers else None)
        if not ports and (has_qos_settings(self.system) or any("policy-map" in kind for kind in self.top.children)):
            ports = {ALL_PORTS: fallback}
        if not any(port.lossless for port in ports.values()):
            network = self._attached_policy(self.system, "network-qos") or self._first_declared("network-qos")
            fallback = self._with_pfc(fallback, network, self.system)
        declared = [marking for markings in self.declared.values() for marking in markings]
        interfaces, hostname = self._interfaces(layers), read_hostname(self.top)
        # Where PFC's mode is auto by default, a file may state none, so such a file is treated as an excerpt.
        is_complete = bool(hostname) and any(statement_in_force(stack, "pfc") for stack in layers.values())
        unnamed = self._read_port(self.system)
        markings, ports = resolve_profiles(
            declared, ports, replace(fallback, markings={}), self.warnings, is_complete, unnamed
        )
        unread, pfc_warnings = unread_statements(self.top), self.warnings.pfc_warnings
        config = SwitchConfig(
            "nxos",
            markings,
            ports,
            Buffers(),
            list(self.warnings),
            interfaces,
            hostname,
            unread=unread,
            pfc_warnings=pfc_warnings,
        )
        return with_unnamed_ports(config, declared, unnamed)

    def _interfaces(self, layers: dict[str, list[Section]]) -> dict[str, Interface]:
        """NX-OS prints `no shutdown` only where ports are down by default.

        That differs for routed and switched ports.
        """
        states = ((stack, last_statement(stack, "shutdown")) for stack in layers.values())
        down_modes = {_port_mode(stack) for stack, state in states if state and state.prefix}
        return {
            name: read_interface(
                name,
                stack,
                _port_mode(stack) in down_modes or bool(self.top.get("shut") and _port_mode(stack) != "routed"),
            )
            for name, stack in layers.items()
        }

    def _with_profiles(self, port_sections: list[Section]) -> list[Section]:
        layers = list(port_sections)
        for layer in layers:  # grows, as a profile may inherit another
            use = layer.get("template")
            profile = use and self.definitions.find("port-profile", use.after("port-profile")[0], use.line)
            if profile and not any(profile is known for known in layers):
                layers.append(profile)
        return layers

    def _attached_policy(self, layers: list[Section], key: str) -> Section | None:
        use = statement_in_force(layers, key)
        if use is None:
            return None
        name = use.after({"queuing": "output", "network-qos": "network-qos"}.get(key, "input"))[0]
        kind = f"{'queuing' if key == 'ingress' else key} policy-map"
        if _BUILT_IN_POLICY.fullmatch(name):
            return self.top.sections(kind).get(name)
        return self.definitions.find(kind, name, use.line)

    def _first_declared(self, kind: str) -> Section | None:
        """The first declared policy of this kind that classifies (qos) or pauses (network-qos)."""
        key = "set" if kind == "qos" else "pause"
        declared = self.top.sections(f"{kind} policy-map").values()
        policy = next(
            (
                candidate
                for candidate in declared
                if any(policy_class.get(key) for policy_class in candidate.sections("class").values())
            ),
            None,
        )
        if policy and kind == "qos" and not statement_in_force(self.system, "qos"):
            self.warnings.add(
                f"the file names no port, so emu assumes that policy-map {policy.name} classifies on every port"
            )
        return policy

    def _qos_groups(self, kind: str, policy_class: Section) -> list[int]:
        if built_in := BUILT_IN_CLASS.fullmatch(policy_class.name):
            return [int(built_in[1] or 0)]
        return self.definitions.matched_numbers(kind, policy_class, "qos-group")

    def _queue_classes(self, policy: Section | None) -> list[tuple[int, Section]]:
        policy_classes = policy.sections("class").values() if policy else ()
        return [
            (queue, policy_class)
            for policy_class in policy_classes
            for queue in self._qos_groups("queuing", policy_class)
        ]

    def _markings(self, policy: Section) -> list[Marking]:
        markings: list[Marking] = []
        for policy_class in policy.sections("class").values():
            marking = self._marking(policy.name, policy_class)
            if marking is None:
                continue
            queues = self._qos_groups("queuing", policy_class)
            position = next(
                (index for index, other in enumerate(markings) if has_same_ramp(other, marking)), len(markings)
            )
            shared = markings[position] if position < len(markings) else marking
            vendor_data = {
                **shared.vendor_data,
                "classes": encode_rows([*decode_rows(shared, "classes"), [policy_class.name, *queues]]),
            }
            markings[position : position + 1] = [
                replace(shared, queues=tuple(sorted({*shared.queues, *queues})), vendor_data=vendor_data)
            ]
        return markings

    def _marking(self, policy: str, policy_class: Section) -> Marking | None:
        statement = policy_class.get("wred") or policy_class.get("afd")
        if statement is None:
            return None
        marks = statement.has("ecn")
        flags = statement.at_line(marks), statement.at_line(not marks)
        if statement.words[0] == "afd":
            self.warnings.add(
                f"policy-map {policy} uses Approximate Fair Drop (AFD, line {statement.line}), which singles out "
                "large flows and is not modelled. emu reads it as a step at the desired queue depth"
            )
            depth = statement.at_line(read_size(statement, "queue-desired", UNITS))
            vendor_data = {"afd": f"{depth.value.amount} {depth.value.unit}{' ecn' * marks}"}
            return Marking(policy, (), depth, depth, ConfigValue(None, statement.line), *flags, vendor_data=vendor_data)
        if statement.is_last and len(statement.words) == 1:
            raise statement.missing_error("thresholds")
        if not any(word.startswith(("min", "max")) for word in statement.words):
            self._warn_of_hidden_thresholds(statement)
            return None
        ramp = read_ramp(statement, UNITS, "drop-probability", ("ecn", "cap-average"))
        weight = statement.optional_number("weight", 15)
        if statement.is_last and not (marks or weight):
            raise statement.missing_error("weight and ecn")
        return Marking(policy, (), *ramp, *flags, weight)

    def _warn_of_hidden_thresholds(self, statement: Statement) -> None:
        statement.read.update(statement.words)
        self.warnings.add(
            f"line {statement.line} turns on WRED with thresholds that the file does not give, so emu ignores it. "
            "`show queuing interface` prints the thresholds"
        )

    def _read_port(self, layers: list[Section], assumed_qos: Section | None = None) -> PortQos:
        groups, by_priority = self.definitions.classify(
            self._attached_policy(layers, "qos") or assumed_qos, "qos-group"
        )
        unmatched = ConfigValue(0, default="NX-OS's default qos-group")
        queuing = self._attached_policy(layers, "queuing")
        markings = self.declared[queuing.name] if queuing else []
        port = PortQos(
            {dscp: groups.get(dscp, unmatched) for dscp in DSCPS},
            markings={queue: marking for marking in markings for queue in marking.queues},
            trusts_vlan_priority=by_priority,
        )
        port = with_scheduling(port, self._queue_classes(queuing))
        network = self._attached_policy(layers, "network-qos")
        pfc = statement_in_force(layers, "pfc")
        mode = pfc.choice(pfc.after("mode")[0], ("on", "off", "auto"), "the mode") if pfc else "off"
        if pfc and mode == "auto":
            self._first_auto_line = self._first_auto_line or pfc.line
            message = f"emu assumes that PFC in mode auto (line {self._first_auto_line}) is on"
            self.warnings.add(
                f"{message}. On the switch it is on only if the peer agrees through DCBX", affects_pfc=True
            )
        return port if mode == "off" else self._with_pfc(port, network, layers)

    def _check_class_mtu(self, class_mtu: Statement | None, port_mtu: Statement | None) -> None:
        if class_mtu and port_mtu and class_mtu.number("mtu") < min(port_mtu.number("mtu"), _LARGEST_ROCE_BYTES):
            self.warnings.add(
                f"the no-drop class has an MTU of {class_mtu.number('mtu'):,} (line {class_mtu.line}), which is less "
                "than that of its ports. The switch may drop larger packets, but emu does not",
                affects_pfc=True,
            )

    def _with_pfc(self, port: PortQos, network: Section | None, layers: list[Section]) -> PortQos:
        lossless = {}
        for policy_class in network.sections("class").values() if network else ():
            if wred := policy_class.get("wred"):
                self._warn_of_hidden_thresholds(wred)
            if pause := policy_class.get("pause"):
                groups = self._qos_groups("network-qos", policy_class)
                lacks_priorities = "pfc-cos" not in pause.words
                priorities = groups if lacks_priorities else pause.numbers("pfc-cos", 7, "receive")
                if pause.has("receive"):  # the switch obeys pauses, but sends none
                    self.warnings.add(
                        f"line {pause.line}: with `receive` the switch sends no pauses, and is not lossless"
                    )
                    continue
                for priority in priorities:
                    lossless[priority] = pause.at_line(queue_of_priority(priority, priorities, groups))
                port = with_pause_levels(port, pause, 1)
                self._check_class_mtu(policy_class.get("mtu"), statement_in_force(layers, "mtu"))
        for queue, policy_class in self._queue_classes(self._attached_policy(layers, "ingress")):
            if any(queue == lossless_queue.value for lossless_queue in lossless.values()):
                port = with_pause_levels(port, policy_class.get("pause"), 1)
        return replace(port, lossless=lossless, watchdog=read_watchdog(self.top, layers) if lossless else None)
