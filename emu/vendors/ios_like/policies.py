"""Reads the policies that EOS, NX-OS and OS10 share: class-maps, classification, scheduling and PFC thresholds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import DSCPS, ConfigValue, PortQos
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios_like.sections import Grammar, Section
from emu.vendors.ios_like.statements import Statement

_ROCE_RULE = re.compile(
    r"(?:\d+ )?(permit|deny) (?:ip|udp) any any(?: eq 4791)?(?: dscp (\S+))?(?: ecn \S+)?(?: log| count)?"
)
_MATCH = {"match": r"match\b"}
ACCESS_LIST = Grammar("acl", r"ip access-list (\S+)$", {"rule": r"(\d+ )?(permit|deny) "})
QOS_CLASS_MAP = Grammar("qos class-map", r"class-map (?:type qos )?(?:match-a\w+ )?(?!type$)(\S+)$", _MATCH)
QUEUE_CLASS_MAPS = tuple(
    Grammar(f"{kind} class-map", rf"class-map type {kind} (?:match-a\w+ )?(\S+)$", _MATCH)
    for kind in ("queuing", "network-qos")
)


def policy_grammar(kind: str, opener: str, settings: dict[str, str]) -> Grammar:
    policy_class = Grammar("class", r"class (?:type \S+ )?(\S+)(?: insert-before .*)?$", settings)
    return Grammar(f"{kind} policy-map", rf"policy-map {opener}(\S+)$", inner=(policy_class,))


@dataclass(frozen=True)
class Definitions:
    """Looks up named class-maps, policies and profiles, and warns of a name that is used but not defined."""

    top: Section
    warnings: Warnings

    def find(self, kind: str, name: str, line: int) -> Section | None:
        section = self.top.sections(kind).get(name)
        if section is None:
            self.warnings.add_undefined(kind, name, line)
        return section

    def matched_numbers(self, kind: str, policy_class: Section, field: str) -> list[int]:
        """The queues or qos-groups that a policy's class matches."""
        class_map = self.find(f"{kind} class-map", policy_class.name, policy_class.opener.line)
        matches = class_map.standing("match") if class_map else []
        return sorted({number for match in matches if match.has(field) for number in match.numbers(field, 11)})

    def classify(self, policy: Section | None, field: str) -> tuple[dict[int, ConfigValue[int]], bool]:
        """The class that a policy sets for each DSCP, and whether the policy matches only on VLAN priority."""
        classes: dict[int, ConfigValue[int]] = {}
        taken: set[int] = set()
        fields: set[str] = set()
        policy_classes = policy.sections("class").values() if policy else ()
        for policy_class in sorted(policy_classes, key=lambda policy_class: policy_class.name == "class-default"):
            if policy_class.name == "class-trust":
                continue
            dscps = set(DSCPS) if policy_class.name == "class-default" else self._class_dscps(policy_class, fields)
            if action := policy_class.get("set"):
                classes |= dict.fromkeys(dscps - taken, action.at_line(action.number(field, 7)))
            taken |= dscps
        return classes, fields == {"cos"}

    def _class_dscps(self, policy_class: Section, fields: set[str]) -> set[int]:
        class_map = self.find("qos class-map", policy_class.name, policy_class.opener.line)
        matches = class_map.standing("match") if class_map else []
        if class_map is None or not matches:
            return set()
        # Several lines on one field are alternatives even under match-all: no packet could meet them all.
        by_field: dict[str, set[int]] = {}
        for match in matches:
            dscps = self._match_dscps(match, policy_class.name, fields)
            by_field.setdefault(match.after("match")[0], set()).update(dscps)
        combine = set.intersection if "match-all" in class_map.opener.words else set.union
        return combine(*by_field.values())

    def _match_dscps(self, match: Statement, name: str, fields: set[str]) -> set[int]:
        field = next((word for word in ("dscp", "cos", "precedence", "access-group") if word in match.words), None)
        if "ipv6" in match.words:
            match.read.update(match.words)  # emu's packets are IPv4
            return set()
        match.read.update(("ip", "name"))
        if field == "dscp":
            dscps = set(match.numbers("dscp", 63, "ecn", DSCP_NAMES))
        elif field == "cos" or (field == "precedence" and match.words[-1][0].isdigit()):
            dscps = {dscp for priority in match.numbers(field, 7) for dscp in DSCPS if dscp >> 3 == priority}
        elif field == "access-group" and "mac" not in match.words:
            dscps = self._access_list_dscps(match)
        else:
            match.read.update(match.words)
            self.warnings.add(
                f"class-map {name} (line {match.line}) matches on something other than the DSCP, so emu assumes that "
                "RoCE does not match it"
            )
            return set()
        fields.add(field)
        return set(DSCPS) - dscps if match.has("not") else dscps

    def _access_list_dscps(self, match: Statement) -> set[int]:
        match.after("access-group")
        name = match.last_word()
        access_list = self.top.sections("acl").get(name)
        if access_list is None:
            self.warnings.add_undefined("access-list", name, match.line)
            return set()
        permits: dict[int, bool] = {}
        for rule in access_list.standing("rule"):
            parsed = _ROCE_RULE.fullmatch(rule.text)
            if parsed:
                parse_numbers = replace(rule, words=("access-list", "dscp", parsed[2] or "0-63")).numbers
                permits = dict.fromkeys(parse_numbers("dscp", 63, names=DSCP_NAMES), parsed[1] == "permit") | permits
            elif {"ip", "udp"} & set(rule.words[:3]):
                self.warnings.add(
                    f"access-list {name} has rules on addresses or ports, so emu assumes that RoCE does not match "
                    "those rules"
                )
        return {dscp for dscp, permitted in permits.items() if permitted}


def with_pause_levels(port: PortQos, pause: Statement | None, unit_bytes: int) -> PortQos:
    """Adds what `pause buffer-size B pause-threshold P resume-threshold R` says."""
    if pause is None or "buffer-size" not in pause.words:
        return port
    size, xoff, xon = (
        pause.number(word) * unit_bytes for word in ("buffer-size", "pause-threshold", "resume-threshold")
    )
    if not xon <= xoff <= size:
        raise pause.error("resume-threshold must be at most pause-threshold, which must be at most buffer-size")
    return replace(
        port, xoff_bytes=pause.at_line(xoff), xon_bytes=pause.at_line(xon), headroom_bytes=pause.at_line(size - xoff)
    )


def with_scheduling(port: PortQos, policy_classes: Iterable[tuple[int, Section]]) -> PortQos:
    """Adds the priority and the bandwidth share of each queue's class."""
    strict, weights = {}, {}
    for queue, policy_class in policy_classes:
        if priority := policy_class.get("priority"):
            strict[queue] = priority.at_line(True)
        elif (share := policy_class.get("bandwidth")) and (percent := share.number("percent", 100)):
            weights[queue] = share.at_line(percent)
    return replace(port, strict_queues=strict, weights=weights)


def queue_of_priority(priority: int, priorities: list[int], groups: list[int]) -> int:
    """The qos-group of a no-drop class that carries this priority, one of those that the class pauses."""
    if not groups or priority in groups:
        return priority
    return groups[min(priorities.index(priority), len(groups) - 1)]
