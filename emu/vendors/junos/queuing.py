"""Junos's scheduler maps and schedulers, whole, and where each port binds its map."""

import re

from emu.vendors.base.model import ALL_PORTS, value_of
from emu.vendors.base.queuing import PolicyBinding, PolicyClass, QueuingPolicies, StatementBlock, Words
from emu.vendors.junos.ports import Port, find_ports, unnamed_port
from emu.vendors.junos.reader import queues_of_classes
from emu.vendors.junos.statements import statements
from emu.vendors.junos.tree import JunosNode, parse

_OF_A_SCHEDULER = re.compile(
    r"drop-profile-map loss-priority [a-z-]+ protocol [a-z-]+ drop-profile .+|explicit-congestion-notification"
    r"|((transmit|shaping|excess)-rate|buffer-size|buffer-dynamic-threshold|(excess-)?priority)"
    r"( (percent|proportion|remainder|exact|rate-limit|temporal|shared|burst-size|low|high|strict-high|none"
    r"|medium-(low|high)|[\d.]+[kmg]?))*"
)
_OF_A_PORT = re.compile(
    r"(unit \S+ )?((classifiers|rewrite-rules) \S+|forwarding-class|congestion-notification-profile|shaping-rate) \S+"
)
_Written = list[tuple[Words, int]]  # each statement below class-of-service, with its line


def read_scheduler_maps(lines: list[str]) -> QueuingPolicies:
    top, _ = parse(lines)
    written, queues = _written(lines), queues_of_classes(top)
    policies = {
        name: [
            PolicyClass(
                title,
                [queues[title]] if title in queues else [],
                _body(written, ["schedulers", scheduler.value], _OF_A_SCHEDULER),
                scheduler.value,
            )
            for title, member in node.children_at("forwarding-class").items()
            if (scheduler := member.value_at("scheduler"))
        ]
        for name, node in top.children_at("class-of-service", "scheduler-maps").items()
    }
    bindings = {name: _binding(name, port, top, written) for name, port in find_ports(top).items()}
    if (unnamed := unnamed_port(top)).bindings:
        bindings.setdefault(ALL_PORTS, _binding(ALL_PORTS, unnamed, top, written))
    taken = dict.fromkeys(top.children_at("class-of-service", "schedulers"), StatementBlock())
    return QueuingPolicies(
        bindings, policies, taken, class_of_queue={str(queue): title for title, queue in queues.items()}
    )


def _binding(name: str, port: Port, top: JunosNode, written: _Written) -> PolicyBinding:
    options = (
        node.value_at(kind, "802.3ad") for node in port.physical for kind in ("ether-options", "gigether-options")
    )
    interface = next((bundle.value for bundle in options if bundle), name)
    entries = top.children_at("class-of-service", "interfaces")
    policy = value_of(port.bound("scheduler-map"))
    # With enhanced transmission selection, or on a unit, the map is not the port's to replace.
    on_port = any(node.value_at("scheduler-map") for node in port.bindings)
    has_sets = any(node.children_at("forwarding-class-set") for node in port.bindings)
    is_replaceable = on_port or not (policy or has_sets or port.bound("output-traffic-control-profile"))
    inherited: dict[tuple[str, ...], Words] = {}
    for node in [] if interface in entries else port.bindings:
        title = next(title for title, entry in entries.items() if entry is node)
        for words in _body(written, ["interfaces", title], _OF_A_PORT).statements:
            inherited.setdefault(tuple(words[:-1]), words)
    is_explicit = bool(entries.get(interface, JunosNode()).value_at("scheduler-map"))
    return PolicyBinding(interface, policy, is_explicit, list(inherited.values()), is_replaceable)


def _written(lines: list[str]) -> _Written:
    """A group's come first, so that those outside it replace them. A group that nothing applies is left out."""
    kept: _Written = []
    applied: set[str] = set()
    for statement in statements(lines):
        words = [word.value for word in statement.words]
        if statement.verb in ("delete", "deactivate"):
            kept = [each for each in kept if each[0][: len(words)] != words]
        elif "apply-groups" in words:
            applied.update(words[words.index("apply-groups") :])
        elif words and statement.verb == "set" and not statement.opens:
            kept.append((words, statement.words[0].line or 0))
    inherited = [(words[2:], line) for words, line in kept if words[0] == "groups" and applied & set(words[1:2])]
    return [(words[words[:1] == ["class-of-service"] :], line) for words, line in (*inherited, *kept)]


def _body(written: _Written, path: Words, pattern: re.Pattern[str]) -> StatementBlock:
    own = [(words[len(path) :], line) for words, line in written if words[: len(path)] == path and words != path]
    unknown = [line for words, line in own if not pattern.fullmatch(" ".join(words))]
    return StatementBlock([words for words, _ in own if pattern.fullmatch(" ".join(words))], min(unknown, default=None))
