"""What EOS, NX-OS and OS10 say alike: class-maps, classification policies, WRED thresholds and pause levels."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import DSCPS, ConfigError, ConfigValue, Marking, PortQos
from emu.vendors.base.units import Threshold, UnitSizes, option_for
from emu.vendors.base.warnings import Warnings
from emu.vendors.ios.sections import Grammar, Section
from emu.vendors.ios.statements import Statement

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
    member = Grammar("class", r"class (?:type \S+ )?(\S+)(?: insert-before .*)?$", settings)
    return Grammar(f"{kind} policy-map", rf"policy-map {opener}(\S+)$", inner=(member,))


@dataclass(frozen=True)
class Definitions:
    """Follows names to what they stand for, and warns of those that stand for nothing."""

    top: Section
    warnings: Warnings

    def find(self, kind: str, name: str, line: int) -> Section | None:
        found = self.top.sections(kind).get(name)
        if found is None:
            self.warnings.undefined(kind, name, line)
        return found

    def members(self, kind: str, member: Section, field: str) -> list[int]:
        """The queues or groups that a policy's class matches."""
        class_map = self.find(f"{kind} class-map", member.name, member.opener.line)
        matches = class_map.every("match") if class_map else []
        return sorted({number for match in matches if match.has(field) for number in match.numbers(field, 11)})

    def classify(self, policy: Section | None, field: str) -> tuple[dict[int, ConfigValue[int]], bool]:
        """The class that a policy sets for each DSCP that it matches, and whether it goes by VLAN priority alone."""
        classes: dict[int, ConfigValue[int]] = {}
        taken: set[int] = set()
        fields: set[str] = set()
        members = policy.sections("class").values() if policy else ()
        for member in sorted(members, key=lambda member: member.name == "class-default"):
            if member.name == "class-trust":
                continue
            dscps = set(DSCPS) if member.name == "class-default" else self._matched(member, fields)
            if action := member.get("set"):
                classes |= dict.fromkeys(dscps - taken, action.gives(action.number(field, 7)))
            taken |= dscps
        return classes, fields == {"cos"}

    def _matched(self, member: Section, fields: set[str]) -> set[int]:
        class_map = self.find("qos class-map", member.name, member.opener.line)
        found = [self._dscps(match, member.name, fields) for match in class_map.every("match")] if class_map else []
        if class_map is None or not found:
            return set()
        # Several lines on one field are alternatives even under match-all: no packet could meet them all.
        by_field: dict[str, set[int]] = {}
        for match, dscps in zip(class_map.every("match"), found, strict=True):
            by_field.setdefault(match.after("match")[0], set()).update(dscps)
        combine = set.intersection if "match-all" in class_map.opener.words else set.union
        return combine(*by_field.values())

    def _dscps(self, match: Statement, name: str, fields: set[str]) -> set[int]:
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
            dscps = self._permitted(match)
        else:
            match.read.update(match.words)
            self.warnings.add(
                f"class-map {name} (line {match.line}) matches on more than DSCP: RoCE is taken to miss it"
            )
            return set()
        fields.add(field)
        return set(DSCPS) - dscps if match.has("not") else dscps

    def _permitted(self, match: Statement) -> set[int]:
        match.after("access-group")
        name = match.last_word()
        access_list = self.top.sections("acl").get(name)
        if access_list is None:
            self.warnings.undefined("access-list", name, match.line)
            return set()
        permits: dict[int, bool] = {}
        for rule in access_list.every("rule"):
            known = _ROCE_RULE.fullmatch(rule.text)
            if known:
                dscps = replace(rule, words=("access-list", "dscp", known[2] or "0-63")).numbers
                permits = dict.fromkeys(dscps("dscp", 63, names=DSCP_NAMES), known[1] == "permit") | permits
            elif {"ip", "udp"} & set(rule.words[:3]):
                self.warnings.add(f"access-list {name} has rules on addresses or ports: RoCE is taken to miss those")
        return {dscp for dscp, permitted in permits.items() if permitted}


def read_ramp(
    statement: Statement, units: Collection[str], probability: str, flags: Collection[str]
) -> tuple[ConfigValue[Threshold], ConfigValue[Threshold], ConfigValue[float | None]]:
    """Kmin, Kmax and Pmax of a `random-detect` statement. A system with no `units` means kilobytes."""
    kmin, kmax = (read_size(statement, f"{end}imum-threshold", units) for end in ("min", "max"))
    percent = statement.optional(probability, 100)
    tail = statement.after("maximum-threshold")[2 if units else 1 :]
    for before, word in zip(("", *tail), tail, strict=False):
        if before not in (probability, "weight"):
            statement.choice(word, (probability, "weight", *flags), "a keyword after the thresholds")
    if percent is None and not units:
        raise statement.lacks(probability)
    low, high = (k.amount if kmin.unit == kmax.unit else UnitSizes().in_bytes(k) for k in (kmin, kmax))
    if low is not None and high is not None and low > high:
        raise statement.error("minimum-threshold is above maximum-threshold")
    pmax: ConfigValue[float | None] = statement.gives(percent.value / 100 if percent else None)
    return statement.gives(kmin), statement.gives(kmax), pmax


def read_size(statement: Statement, keyword: str, units: Collection[str]) -> Threshold:
    amount = statement.number(keyword)
    if not units:
        return Threshold(amount, "kbytes")
    rest = statement.after(keyword)
    if len(rest) < 2:
        raise statement.lacks(f"the unit of {keyword}")
    return Threshold(amount, statement.choice(rest[1], units, f"the unit of {keyword}"))


def write_ramp(wanted: Marking, units: Collection[str], unit_sizes: UnitSizes) -> str:
    """Both thresholds, in their own unit if the system has it, or else in bytes."""
    sizes = []
    for threshold in (wanted.kmin.value, wanted.kmax.value):
        if threshold.unit == "bytes" or threshold.unit not in units:
            threshold = Threshold(max(size_bytes(threshold, unit_sizes), 1), "bytes")
        sizes.append(f"{round(threshold.amount)} {threshold.unit}")
    return "minimum-threshold {} maximum-threshold {}".format(*sizes)


def size_bytes(threshold: Threshold, unit_sizes: UnitSizes) -> int:
    size = unit_sizes.in_bytes(threshold)
    if size is None:
        raise ConfigError(f"a threshold in {threshold.unit} has no size in bytes: give {option_for(threshold.unit)}")
    return size


def with_pause_levels(port: PortQos, pause: Statement | None, unit_bytes: int) -> PortQos:
    """Adds what `pause buffer-size B pause-threshold P resume-threshold R` says."""
    if pause is None or "buffer-size" not in pause.words:
        return port
    size, xoff, xon = (
        pause.number(word) * unit_bytes for word in ("buffer-size", "pause-threshold", "resume-threshold")
    )
    if not xon <= xoff <= size:
        raise pause.error("resume-threshold must be at most pause-threshold, and that at most buffer-size")
    return replace(
        port, xoff_bytes=pause.gives(xoff), xon_bytes=pause.gives(xon), headroom_bytes=pause.gives(size - xoff)
    )


def with_scheduling(port: PortQos, members: Iterable[tuple[int, Section]]) -> PortQos:
    """Adds the priority and the bandwidth share of each queue's class."""
    strict, weights = {}, {}
    for queue, member in members:
        if priority := member.get("priority"):
            strict[queue] = priority.gives(True)
        elif (share := member.get("bandwidth")) and (percent := share.number("percent", 100)):
            weights[queue] = share.gives(percent)
    return replace(port, strict_queues=strict, weights=weights)


def queue_of_priority(priority: int, priorities: list[int], groups: list[int]) -> int:
    """Which of a no-drop class's groups carries one of the priorities that it pauses."""
    if not groups or priority in groups:
        return priority
    return groups[min(priorities.index(priority), len(groups) - 1)]


def same_curve(one: Marking, other: Marking) -> bool:
    return replace(one, queues=(), vendor_data={}) == replace(other, queues=(), vendor_data={})
