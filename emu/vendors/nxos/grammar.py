"""The NX-OS statements that emu reads, and those by which it recognises NX-OS."""

import re

from emu.vendors.ios_like.policies import ACCESS_LIST, QOS_CLASS_MAP, QUEUE_CLASS_MAPS, policy_grammar
from emu.vendors.ios_like.port_names import PortNames
from emu.vendors.ios_like.sections import PORT_SETTINGS, SWITCH_SETTINGS, Grammar, interface_grammar
from emu.vendors.ios_like.statements import count_signatures
from emu.vendors.nxos.watchdog import PORT_WATCHDOG, SWITCH_WATCHDOG

PORT_NAMES = PortNames("Ethernet", "port-channel", placeholder="Ethernet1/1")
UNITS = ("bytes", "kbytes", "mbytes", "packets")
BUILT_IN_CLASS = re.compile(r"c-(?:out-|in-)?(?:[48]q-)?n?q(?:([1-7])|-default)|class-default")
_SIGNATURES = (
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
    **PORT_WATCHDOG,
}
_QUEUING = {
    "wred": r"random-detect(?! non-ecn)",
    "afd": r"afd\b",
    "priority": r"priority( level \d+)?$",
    "bandwidth": r"bandwidth (remaining )?percent",
    "pause": r"pause buffer-size",
}
_NETWORK = {"pause": r"pause( no-drop)?\b", "mtu": r"mtu\b", "wred": r"congestion-control (random-detect|dctcp)"}
GRAMMAR = Grammar(
    "",
    "",
    {**SWITCH_SETTINGS, **SWITCH_WATCHDOG, "shut": r"system default switchport shutdown$"},
    inner=(
        interface_grammar(_PORT),
        Grammar("port-profile", r"port-profile (?:type \S+ )?(\S+)$", {**PORT_SETTINGS, **_PORT}),
        Grammar("system", r"system qos$", _ATTACHMENTS),
        policy_grammar("queuing", "type queuing ", _QUEUING),
        policy_grammar("network-qos", "type network-qos ", _NETWORK),
        policy_grammar("qos", "(?:type qos )?(?:match-first )?", {"set": r"set qos-group"}),
        *QUEUE_CLASS_MAPS,
        QOS_CLASS_MAP,
        ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return count_signatures(lines, _SIGNATURES)
