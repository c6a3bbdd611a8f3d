"""Reads and reattaches whole queuing policies of NX-OS and OS10, including statements that emu does not model."""

import re
from collections.abc import Callable, Iterable

from emu.vendors.base.model import ALL_PORTS
from emu.vendors.base.queuing import PolicyBinding, PolicyClass, PolicyCopy, QueuingPolicies, StatementBlock
from emu.vendors.ios_like.policies import QUEUE_CLASS_MAPS, policy_grammar
from emu.vendors.ios_like.port_names import PortNames
from emu.vendors.ios_like.ports import port_layers
from emu.vendors.ios_like.sections import Grammar, Section, interface_grammar, parse_sections, statement_in_force
from emu.vendors.ios_like.statements import Statement, split_statements

_ACTIONS = {"action": r"(bandwidth|priority|random-detect|afd|queue-limit|shape|set|pause|burst-detect|ecn|dctcp)( |$)"}
_KEYWORD_OR_NUMBER = re.compile(
    r"bandwidth|remaining|percent|priority|level|random-detect|(min|max)imum-threshold|drop-probability|weight|ecn"
    r"|non-ecn|cap-average|threshold|burst-optimized|mesh-optimized|afd|queue-desired|queue-limit|queue-len|dynamic"
    r"|static|thresh-mode|shape|min|max|(min|max)-burst|set|cos|dscp|pause|buffer-size|(pause|resume)-threshold"
    r"|burst-detect|(rise|fall)-threshold|dctcp|ecn-threshold|color|green|yellow|red|[kmg]?(bps|bytes)|pps|packets|[mu]s"
    r"|\d{1,15}"
)
_PORT = {
    "queuing": r"service-policy (output type queuing|type queuing (?!input\b))",
    "template": r"inherit port-profile \S",
}
_GRAMMAR = Grammar(
    "",
    "",
    inner=(
        interface_grammar(_PORT),
        Grammar("port-profile", r"port-profile (?:type \S+ )?(\S+)$", _PORT),
        Grammar("system", r"system qos$", _PORT),
        Grammar("wred", r"wred (\S+)$", {"action": r"random-detect\b"}),
        policy_grammar("queuing", "type queuing ", _ACTIONS),
        *QUEUE_CLASS_MAPS,
    ),
)


def read_queuing(
    lines: list[str], names: PortNames, built_in_queues: Callable[[str], list[int]], on_channels: bool
) -> QueuingPolicies:
    """`on_channels` says whether a member of a port-channel must take its policy from the port-channel."""
    top = parse_sections(split_statements(lines), _GRAMMAR, names)
    system = list(top.sections("system").values())
    bindings = {port: _binding(port, layers, top, on_channels) for port, layers in port_layers(top, names).items()}
    use = statement_in_force(system, "queuing")
    if use or not bindings:
        bindings[ALL_PORTS] = PolicyBinding(ALL_PORTS, _policy_name(use), use is not None)
    profiles = top.sections("wred")
    policies = {
        name: [
            PolicyClass(
                class_name,
                built_in_queues(class_name) or _matched_queues(top, class_name),
                _copyable_statements(policy_class, profiles),
            )
            for class_name, policy_class in policy.sections("class").items()
        ]
        for name, policy in top.sections("queuing policy-map").items()
    }
    return QueuingPolicies(
        bindings,
        policies,
        {name: _copyable_statements(profile, ()) for name, profile in profiles.items()},
    )


def _binding(port: str, layers: list[Section], top: Section, on_channels: bool) -> PolicyBinding:
    interface = layers[0] if on_channels or layers[0].get("queuing") else layers[-1]
    stack = list(layers)
    for layer in stack:  # grows, as a profile may inherit another
        use = layer.get("template")
        profile = use and top.sections("port-profile").get(use.words[-1])
        if profile and not any(profile is known for known in stack):
            stack.append(profile)
    policy = _policy_name(statement_in_force([*stack, *top.sections("system").values()], "queuing"))
    return PolicyBinding(interface.name, policy, interface.get("queuing") is not None)


def _policy_name(use: Statement | None) -> str | None:
    return next(word for word in reversed(use.words) if word != "no-stats") if use else None


def _matched_queues(top: Section, name: str) -> list[int]:
    matches = top.sections("queuing class-map").get(name, Section()).standing("match")
    fields = [(match, field) for match in matches for field in ("queue", "qos-group") if field in match.words]
    return [queue for match, field in fields for queue in match.numbers(field, 11)]


def _copyable_statements(section: Section, names: Iterable[str]) -> StatementBlock:
    actions = section.standing("action")
    known = [
        action
        for action in actions
        if all(_KEYWORD_OR_NUMBER.fullmatch(word) or word in names for word in action.words)
    ]
    return StatementBlock(
        [list(action.words) for action in known], next((action.line for action in actions if action not in known), None)
    )


def write_attach(copy: PolicyCopy, names: PortNames, command: str) -> list[str]:
    """Attaches the copy to each port. A port takes one queuing policy, so its present one is detached first."""
    lines = []
    for binding in copy.bindings:
        is_built_in = binding.interface == ALL_PORTS and binding.policy not in copy.queuing.policies
        body = [f"  no {command} {copy.policy}"] * (binding.is_explicit and not is_built_in) + [
            f"  {command} {copy.name}"
        ]
        lines += names.configure([binding.interface], body, "system qos")
    return lines


def write_detach(copy: PolicyCopy, names: PortNames, command: str) -> list[str]:
    """Gives each port its old policy back, and deletes the copy. `command` attaches a policy."""
    lines = []
    for binding in copy.bindings:
        body = [f"  no {command} {copy.name}"] + [f"  {command} {copy.policy}"] * binding.is_explicit
        lines += names.configure([binding.interface], body, "system qos")
    return [*lines, f"no policy-map type queuing {copy.name}"]
