"""The queuing policies of NX-OS and OS10, whole: with the statements that the model has no use for, too."""

import re
from collections.abc import Callable, Iterable

from emu.vendors.base.model import ALL_PORTS
from emu.vendors.base.queuing import PolicyBinding, PolicyClass, PolicyCopy, QueuingPolicies, StatementBlock
from emu.vendors.ios import ports
from emu.vendors.ios.policies import QUEUE_CLASS_MAPS, policy_grammar
from emu.vendors.ios.sections import Grammar, PortNames, Section, interface_grammar, parse, setting
from emu.vendors.ios.statements import Statement, statements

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
    """`on_channels` says whether a member of a port-channel must take its policy from that."""
    top = parse(statements(lines), _GRAMMAR, names)
    system = list(top.sections("system").values())
    bindings = {
        port: _binding(port, layers, top, on_channels) for port, layers in ports.port_layers(top, names).items()
    }
    use = setting(system, "queuing")
    if use or not bindings:
        bindings[ALL_PORTS] = PolicyBinding(ALL_PORTS, _policy_in(use), use is not None)
    profiles = top.sections("wred")
    policies = {
        name: [
            PolicyClass(title, built_in_queues(title) or _matched_queues(top, title), _body(member, profiles))
            for title, member in policy.sections("class").items()
        ]
        for name, policy in top.sections("queuing policy-map").items()
    }
    return QueuingPolicies(
        bindings,
        policies,
        {name: _body(profile, ()) for name, profile in profiles.items()},
    )


def _binding(port: str, layers: list[Section], top: Section, on_channels: bool) -> PolicyBinding:
    interface = layers[0] if on_channels or layers[0].get("queuing") else layers[-1]
    stack = list(layers)
    for layer in stack:  # grows, as a profile may inherit another
        use = layer.get("template")
        profile = use and top.sections("port-profile").get(use.words[-1])
        if profile and not any(profile is known for known in stack):
            stack.append(profile)
    policy = _policy_in(setting([*stack, *top.sections("system").values()], "queuing"))
    return PolicyBinding(interface.name, policy, interface.get("queuing") is not None)


def _policy_in(use: Statement | None) -> str | None:
    return next(word for word in reversed(use.words) if word != "no-stats") if use else None


def _matched_queues(top: Section, name: str) -> list[int]:
    matches = top.sections("queuing class-map").get(name, Section()).every("match")
    fields = [(match, field) for match in matches for field in ("queue", "qos-group") if field in match.words]
    return [queue for match, field in fields for queue in match.numbers(field, 11)]


def _body(section: Section, names: Iterable[str]) -> StatementBlock:
    found = section.every("action")
    known = [each for each in found if all(_KEYWORD_OR_NUMBER.fullmatch(w) or w in names for w in each.words)]
    return StatementBlock(
        [list(each.words) for each in known], next((each.line for each in found if each not in known), None)
    )


def attach(copy: PolicyCopy, names: PortNames, command: str) -> list[str]:
    """The lines that give each port the copy. It takes one queuing policy, so one of its own is detached first."""
    lines = []
    for each in copy.bindings:
        is_built_in = each.interface == ALL_PORTS and each.policy not in copy.queuing.policies
        body = [f"  no {command} {copy.policy}"] * (each.is_explicit and not is_built_in) + [f"  {command} {copy.name}"]
        lines += names.configure([each.interface], body, "system qos")
    return lines


def detach(copy: PolicyCopy, names: PortNames, command: str) -> list[str]:
    """The lines that give each port the policy back that it had. `command` attaches one."""
    lines = []
    for each in copy.bindings:
        body = [f"  no {command} {copy.name}"] + [f"  {command} {copy.policy}"] * each.is_explicit
        lines += names.configure([each.interface], body, "system qos")
    return [*lines, f"no policy-map type queuing {copy.name}"]
