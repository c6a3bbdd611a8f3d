"""Decides whether a Junos statement that the reader does not know is about QoS, and what to call it."""

import re

from emu.vendors.base.model import UnreadStatement
from emu.vendors.junos.node import JunosNode
from emu.vendors.parsing.unread import looks_like_keyword, qos_keywords

_ABOVE_BALANCING = ("forwarding-options", "enhanced-hash-key")
_QOS_LEVELS = {"class-of-service", "ecmp-dlb"}
# These statements hold free text, or are about packets that the switch itself sends.
_NOT_QOS = {"system", "snmp", "services", "policy-options", "event-options", "description", "apply-macro"}
_MINOR = re.compile(
    r"rewrite-rules|dscp-ipv6|multi-destination|host-outbound-traffic|dedicated-buffer|shared-buffer egress"
    r"|traceoptions|forwarding-class-sets|guaranteed-rate|excess-rate|buffer-monitor|dcbx|lldp|no-flow-control"
    r"|ecmp-dlb|tos-copy|^firewall policer|classifiers exp"
)


def unknown_statement(known: list[str], tail: tuple[str, ...], line: int) -> UnreadStatement | None:
    """`known` are the keywords that lead to `tail`, whose first word is the unknown one."""
    if _QOS_LEVELS & set(known):
        keywords = [word for word in known if word not in ("groups", "class-of-service", *_ABOVE_BALANCING)]
        words = [*keywords[:1], *keywords[1:][-1:], *[tail[0]] * looks_like_keyword(tail[0])] or ["class-of-service"]
    elif _NOT_QOS & {*known, *tail}:
        return None
    elif words := qos_keywords(filter(str.islower, tail)):
        words = list(dict.fromkeys([*[tail[0]] * looks_like_keyword(tail[0]), *words]))
    else:
        return None
    return UnreadStatement(line, " ".join(words), bool(_MINOR.search(" ".join((*known, *tail)))))


def unread_statements(top: JunosNode) -> list[UnreadStatement]:
    """Call this after the reader has finished. A group's line counts as used if any place that inherits it is."""
    nodes = list(top.walk())
    leaves = [(path, node) for path, node in nodes if path[:1] == ("class-of-service",) and not node.children]
    used = {(path[-1], node.line) for path, node in leaves if node.is_read or node.unknown}
    unused = (
        UnreadStatement(node.line or 0, f"{path[1]} {path[-1] * looks_like_keyword(path[-1])}".strip(), is_minor=True)
        for path, node in leaves
        if len(path) > 2 and (path[-1], node.line) not in used
    )
    return [*(unread for _, node in nodes for _, unread in node.unknown), *unused]
