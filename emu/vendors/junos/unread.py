"""Decides whether a Junos statement that the reader does not know is about QoS, and what to call it."""

import re

from emu.vendors.base.model import UnreadStatement
from emu.vendors.parsing.unread import is_keyword, qos_keywords

_ABOVE_BALANCING = ("forwarding-options", "enhanced-hash-key")
_QOS_LEVELS = {"class-of-service", "ecmp-dlb"}
# These hold the user's own words, or speak of the packets that the switch itself sends.
_NOT_QOS = {"system", "snmp", "services", "policy-options", "event-options", "description", "apply-macro"}
_MINOR = re.compile(
    r"rewrite-rules|dscp-ipv6|multi-destination|host-outbound-traffic|dedicated-buffer|shared-buffer egress"
    r"|traceoptions|forwarding-class-sets|guaranteed-rate|excess-rate|buffer-monitor|dcbx|lldp|no-flow-control"
    r"|ecmp-dlb|tos-copy|^firewall policer|classifiers exp"
)


def unknown_statement(known: list[str], tail: tuple[str, ...], line: int) -> UnreadStatement | None:
    """`known` are the keywords that lead to `tail`, whose first word is the unknown one."""
    if _QOS_LEVELS & set(known):
        place = [word for word in known if word not in ("groups", "class-of-service", *_ABOVE_BALANCING)]
        words = [*place[:1], *place[1:][-1:], *[tail[0]] * is_keyword(tail[0])] or ["class-of-service"]
    elif _NOT_QOS & {*known, *tail}:
        return None
    elif words := qos_keywords(filter(str.islower, tail)):
        words = list(dict.fromkeys([*[tail[0]] * is_keyword(tail[0]), *words]))
    else:
        return None
    return UnreadStatement(line, " ".join(words), bool(_MINOR.search(" ".join((*known, *tail)))))
