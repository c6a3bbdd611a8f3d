"""Reads whole Junos scheduler maps and schedulers, and where each port binds its map, so that they can be copied."""

import re

from emu.vendors.base.model import ALL_PORTS, value_of
from emu.vendors.base.queuing import Keywords, PolicyBinding, PolicyClass, QueuingPolicies, StatementBlock
from emu.vendors.junos.class_of_service import ClassOfService
from emu.vendors.junos.node import JunosNode
from emu.vendors.junos.ports import JunosPort, find_ports, unnamed_port
from emu.vendors.junos.statements import split_statements
from emu.vendors.junos.tree import parse_junos

_SCHEDULER_STATEMENT = re.compile(
    r"drop-profile-map loss-priority [a-z-]+ protocol [a-z-]+ drop-profile .+|explicit-congestion-notification"
    r"|((transmit|shaping|excess)-rate|buffer-size|buffer-dynamic-threshold|(excess-)?priority)"
    r"( (percent|proportion|remainder|exact|rate-limit|temporal|shared|burst-size|low|high|strict-high|none"
    r"|medium-(low|high)|[\d.]+[kmg]?))*"
)
_PORT_STATEMENT = re.compile(
    r"(unit \S+ )?((classifiers|rewrite-rules) \S+|forwarding-class|congestion-notification-profile|shaping-rate) \S+"
)
_FlatStatements = list[tuple[Keywords, int]]  # each statement below class-of-service, with its line


def read_scheduler_maps(lines: list[str]) -> QueuingPolicies:
    top, _ = parse_junos(lines)
    flat = _flat_statements(lines)
    queues = {name: forwarding_class.queue.value for name, forwarding_class in ClassOfService(top).classes.items()}
    policies = {
        name: [
            PolicyClass(
                class_name,
                [queues[class_name]] if class_name in queues else [],
                _copyable_statements(flat, ["schedulers", scheduler.value], _SCHEDULER_STATEMENT),
                scheduler.value,
            )
            for class_name, class_node in node.children_at("forwarding-class").items()
            if (scheduler := class_node.value_at("scheduler"))
        ]
        for name, node in top.children_at("class-of-service", "scheduler-maps").items()
    }
    bindings = {name: _binding(name, port, top, flat) for name, port in find_ports(top).items()}
    if (unnamed := unnamed_port(top)).bindings:
        bindings.setdefault(ALL_PORTS, _binding(ALL_PORTS, unnamed, top, flat))
    schedulers = dict.fromkeys(top.children_at("class-of-service", "schedulers"), StatementBlock())
    return QueuingPolicies(
        bindings, policies, schedulers, class_of_queue={str(queue): class_name for class_name, queue in queues.items()}
    )


def _binding(name: str, port: JunosPort, top: JunosNode, flat: _FlatStatements) -> PolicyBinding:
    options = (
        node.value_at(kind, "802.3ad") for node in port.physical for kind in ("ether-options", "gigether-options")
    )
    interface = next((bundle.value for bundle in options if bundle), name)
    entries = top.children_at("class-of-service", "interfaces")
    policy = value_of(port.binding("scheduler-map"))
    # A map that is bound through a traffic control profile or a unit cannot be replaced on the port.
    on_port = any(node.value_at("scheduler-map") for node in port.bindings)
    has_sets = any(node.children_at("forwarding-class-set") for node in port.bindings)
    is_replaceable = on_port or not (policy or has_sets or port.binding("output-traffic-control-profile"))
    inherited: dict[tuple[str, ...], Keywords] = {}
    for node in [] if interface in entries else port.bindings:
        entry_name = next(entry_name for entry_name, entry in entries.items() if entry is node)
        for words in _copyable_statements(flat, ["interfaces", entry_name], _PORT_STATEMENT).statements:
            inherited.setdefault(tuple(words[:-1]), words)
    is_explicit = bool(entries.get(interface, JunosNode()).value_at("scheduler-map"))
    return PolicyBinding(interface, policy, is_explicit, list(inherited.values()), is_replaceable)


def _flat_statements(lines: list[str]) -> _FlatStatements:
    """The `set` statements in force. Those of applied groups come first, so that the others override them."""
    kept: _FlatStatements = []
    applied: set[str] = set()
    for statement in split_statements(lines):
        words = [word.value for word in statement.words]
        if statement.verb in ("delete", "deactivate"):
            kept = [item for item in kept if item[0][: len(words)] != words]
        elif "apply-groups" in words:
            applied.update(words[words.index("apply-groups") :])
        elif words and statement.verb == "set" and not statement.opens_block:
            kept.append((words, statement.words[0].line or 0))
    inherited = [(words[2:], line) for words, line in kept if words[0] == "groups" and applied & set(words[1:2])]
    return [(words[words[:1] == ["class-of-service"] :], line) for words, line in (*inherited, *kept)]


def _copyable_statements(flat: _FlatStatements, path: Keywords, pattern: re.Pattern[str]) -> StatementBlock:
    below = [(words[len(path) :], line) for words, line in flat if words[: len(path)] == path and words != path]
    unknown = [line for words, line in below if not pattern.fullmatch(" ".join(words))]
    return StatementBlock(
        [words for words, _ in below if pattern.fullmatch(" ".join(words))], min(unknown, default=None)
    )
