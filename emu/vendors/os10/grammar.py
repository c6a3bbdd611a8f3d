"""The OS10 statements that emu reads, and those by which it recognises OS10."""

from emu.vendors.ios_like.policies import ACCESS_LIST, QOS_CLASS_MAP, QUEUE_CLASS_MAPS, policy_grammar
from emu.vendors.ios_like.port_names import PortNames
from emu.vendors.ios_like.sections import SWITCH_SETTINGS, Grammar, interface_grammar
from emu.vendors.ios_like.statements import count_signatures

PORT_NAMES = PortNames("ethernet", "port-channel", placeholder="ethernet1/1/1")
_SIGNATURES = (
    r"! (Version 10\.\d|Last configuration change at [A-Z][a-z]{2} +\d|Make: [Dd]ell)",
    r"wred \S+$|random-detect (color |weight \d|ecn$)",
    r"trust (dot1p|dscp)-map |trust-map (dot1p|dscp) |qos-map traffic-class ",
    r"qos-group \d (dot1p|dscp) |queue \d qos-group |match queue \d",
    r"service-policy (input|output) type ",
    r"pfc-cos \d|pause$|ets mode on|dcbx enable",
    r"interface (ethernet ?\d+/\d+/\d|range [Ee]thernet|mgmt ?1/1/1|breakout \d)",
    r"vlt-(domain|port-channel) |system-user linuxadmin|username .* role sysadmin|ip vrf default|ztd cancel",
)
_ATTACHMENTS = {
    "qos": r"service-policy (input type qos|type qos input)\b",
    "queuing": r"service-policy (output type queuing|type queuing output)\b",
    "network-qos": r"service-policy (input type network-qos|type network-qos input)\b",
    "dscp": r"trust-map dscp\b",
    "dot1p": r"trust-map dot1p\b",
    "qos-map": r"qos-map traffic-class\b",
}
_POOLS = {"pool": r"pfc-shared-buffer-size\b", "headroom": r"pfc-shared-headroom-buffer-size\b"}
_WRED = {"ramp": r"random-detect (color green|min)", "ecn": r"random-detect ecn$", "weight": r"random-detect weight"}
_QUEUING = {"wred": r"random-detect\b", "priority": r"priority$", "bandwidth": r"bandwidth percent"}
_NETWORK = {"pause": r"pause\b", "pfc-cos": r"pfc-cos\b", "limit": r"queue-limit( thresh-mode)?\b"}
GRAMMAR = Grammar(
    "",
    "",
    SWITCH_SETTINGS,
    inner=(
        interface_grammar({**_ATTACHMENTS, "pfc": r"priority-flow-control mode\b"}),
        Grammar("system", r"system qos$", {**_ATTACHMENTS, **_POOLS}),
        Grammar("wred", r"wred (\S+)$", _WRED),
        Grammar("trust dscp-map", r"trust dscp-map (\S+)$", {"entry": r"qos-group\b"}),
        Grammar("trust dot1p-map", r"trust dot1p-map (\S+)$", {"entry": r"qos-group\b"}),
        Grammar("qos-map", r"qos-map traffic-class (\S+)$", {"entry": r"queue \d"}, followed_by="queue"),
        policy_grammar("queuing", "type queuing ", _QUEUING),
        policy_grammar("network-qos", "type network-qos ", _NETWORK),
        policy_grammar(
            "qos", "(?:type qos )?", {"set": r"set qos-group", "trust": r"trust (dot1p|dscp|diffserv)( |$)"}
        ),
        *QUEUE_CLASS_MAPS,
        QOS_CLASS_MAP,
        ACCESS_LIST,
    ),
)


def detect(lines: list[str]) -> int:
    return count_signatures(lines, _SIGNATURES)
