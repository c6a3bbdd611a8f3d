"""The EOS statements that emu reads, and those by which it recognises EOS."""

from emu.vendors.eos.watchdog import PORT_WATCHDOG, SWITCH_WATCHDOG
from emu.vendors.ios_like.policies import ACCESS_LIST, QOS_CLASS_MAP, policy_grammar
from emu.vendors.ios_like.port_names import PortNames
from emu.vendors.ios_like.sections import PORT_SETTINGS, SWITCH_SETTINGS, Grammar, interface_grammar
from emu.vendors.ios_like.statements import count_signatures

PORT_NAMES = PortNames("Ethernet", "Port-Channel", placeholder="Ethernet1")
UNITS = ("bytes", "kbytes", "mbytes", "segments", "milliseconds", "microseconds")
_SIGNATURES = (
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
    **PORT_WATCHDOG,
}
_INTERFACE = {**_PORT, "profile": r"service-profile\b"}
GRAMMAR = Grammar(
    "",
    "",
    {
        **SWITCH_SETTINGS,
        "dscp": r"qos map dscp\b",
        "cos": r"qos map cos\b",
        "traffic-class": r"qos map traffic-class (?!.* to (cos|dscp|exp|mc-tx-queue|priority-group)\b)",
        "pfc off": r"priority-flow-control all off",
        "routed": r"switchport default mode routed",
        **SWITCH_WATCHDOG,
    },
    (
        Grammar("defaults", r"interface defaults$", {"mtu": PORT_SETTINGS["mtu"], "shutdown": r"shutdown$"}),
        Grammar("interface profile", r"interface profile (\S+)$", {**PORT_SETTINGS, **_INTERFACE}, _QUEUES),
        interface_grammar({**_INTERFACE, "template": r"profile \S+$"}, _QUEUES),
        Grammar("qos profile", r"qos profile (\S+)$", _PORT, _QUEUES),
        policy_grammar("qos", "(?:type (?:quality-of-service|qos) )?", {"set": r"set traffic-class"}),
        QOS_CLASS_MAP,
        ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return count_signatures(lines, _SIGNATURES)
