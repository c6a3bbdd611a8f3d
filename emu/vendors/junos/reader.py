"""Junos, in braces or as `set` lines. Its defaults here are those of the QFX series.

A classifier gives a packet's forwarding class, which has a queue; a scheduler map gives that class a scheduler, which
names a drop profile and holds the ECN flag. A congestion-notification-profile is about PFC, whatever its name suggests.
"""

import re
from dataclasses import dataclass, replace

from emu.core.time import MICROSECOND, SECOND
from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import (
    ALL_PORTS,
    DSCPS,
    Buffers,
    ConfigError,
    ConfigValue,
    LoadBalancing,
    Marking,
    PortQos,
    Watchdog,
    encode_rows,
    value_of,
)
from emu.vendors.base.profiles import attach, broadcom_alpha, with_unnamed
from emu.vendors.base.warnings import Warnings
from emu.vendors.base.watchdog import in_ms, other_action, polls_ms, watchdog_of
from emu.vendors.junos.drop_profiles import noted_queue_bytes, read_profile
from emu.vendors.junos.ports import Port, find_ports, unnamed_port
from emu.vendors.junos.tree import JunosNode, parse, unread_statements
from emu.vendors.parsing.values import parse_int

_LEVELS = (
    "class-of-service|system|interfaces|chassis|protocols|routing-options|routing-instances|policy-options|groups|vlans"
    "|forwarding-options|firewall|snmp|classifiers|drop-profiles|forwarding-classes|schedulers|scheduler-maps"
    "|congestion-notification-profile|shared-buffer"
)
_SIGN = re.compile(
    rf"\s*((set|delete|deactivate) ({_LEVELS}|version|apply-groups) [^=]|(\w+: )?({_LEVELS}) ?\{{"
    r"|## Last (commit|changed): |version \d\d\.\S+;|host-name \S+;|\[edit class-of-service)"
)
_DEFAULT = "Junos's default"
_DSCP, _IEEE = "dscp", "ieee-802.1"
_ALIASES = {
    _DSCP: {**DSCP_NAMES, "nc1": 48, "nc2": 56},
    _IEEE: {"be": 0, "be1": 1, "ef": 2, "ef1": 3, "af11": 4, "af12": 5, "nc1": 6, "cs6": 6, "nc2": 7, "cs7": 7},
}
_DEFAULT_CLASSIFIERS = {
    _DSCP: {48: "network-control", 56: "network-control"},
    _IEEE: {3: "fcoe", 4: "no-loss", 6: "network-control", 7: "network-control"},
}
_DEFAULT_QUEUES = {"best-effort": 0, "fcoe": 3, "no-loss": 4, "network-control": 7, "mcast": 8}
_ROUTER_QUEUES = {"expedited-forwarding": 1, "assured-forwarding": 2}


def detect(lines: list[str]) -> int:
    return sum(_SIGN.match(line) is not None for line in lines)


def read(lines: list[str]) -> SwitchConfig:
    top, missing_groups = parse(lines)
    reader = _Reader(top)
    for group in missing_groups:
        reader.warnings.undefined("group", group.value, group.line)
    config = reader.config()
    buffers = replace(config.buffers, queue_bytes=noted_queue_bytes(lines))
    return replace(config, buffers=buffers, load_balancing=_load_balancing(top), unread=unread_statements(top))


def _load_balancing(top: JunosNode) -> LoadBalancing | None:
    dynamic = top.at("forwarding-options", "enhanced-hash-key", "ecmp-dlb")
    if not dynamic:
        return None
    mode = ConfigValue("adaptive", dynamic.line)
    if dynamic.at("per-packet"):
        return LoadBalancing(mode)
    if assigned := dynamic.at("assigned-flow"):  # a flow never leaves the port that it first got
        return LoadBalancing(mode, ConfigValue(SECOND, assigned.line))
    gap_us = dynamic.int_at("flowlet", "inactivity-interval", maximum=10**6) or ConfigValue(256, default=_DEFAULT)
    return LoadBalancing(mode, replace(gap_us, value=gap_us.value * MICROSECOND))


def queues_of_classes(top: JunosNode) -> dict[str, int]:
    """Junos's default classes come first."""
    return {name: each.queue.value for name, each in _Reader(top).classes.items()}


@dataclass(frozen=True)
class _Class:
    queue: ConfigValue[int]
    no_loss: bool = False
    pfc_priority: ConfigValue[int] | None = None


class _Reader:
    def __init__(self, top: JunosNode) -> None:
        self.top = top
        self.cos = top.at("class-of-service")
        self.warnings = Warnings()
        self.classes = self._classes()
        self.declared: list[Marking] = []
        self.marking_of: dict[str, Marking] = {}  # by scheduler

    def config(self) -> SwitchConfig:
        self._declare()
        found = find_ports(self.top)
        ports = {name: self._port(port) for name, port in found.items()}
        is_bound = any(port.bindings for port in found.values())
        spare = self._spare(any(port.lossless for port in ports.values()), is_bound)
        if not ports and (self.declared or self.cos.children_at("classifiers")):
            ports = {ALL_PORTS: replace(spare, lossless={})}
        hostname = value_of(self.top.value_at("system", "host-name"))
        unnamed = self._port(unnamed_port(self.top))
        markings, ports = attach(self.declared, ports, spare, self.warnings, bool(hostname), unnamed)
        buffers = Buffers(pool_share=self._share("lossless"), headroom_pool_share=self._share("lossless-headroom"))
        interfaces = {name: port.interface() for name, port in found.items() if name != ALL_PORTS}
        config = SwitchConfig(
            "junos", markings, ports, buffers, list(self.warnings), interfaces, hostname, doubts=self.warnings.doubts
        )
        return with_unnamed(config, self.declared, unnamed)

    def _spare(self, has_pfc: bool, has_ports: bool) -> PortQos:
        """A port that binds the first classifier and the first PFC profile of the file."""
        bindings = JunosNode(line=0)
        for field in () if has_pfc else (_DSCP, _IEEE):
            for name in list(self.cos.children_at("classifiers", field))[:1]:
                bindings.ensure_child("classifiers", 0).ensure_child(field, 0).values = [ConfigValue(name)]
                if not has_ports:
                    self.warnings.add(f"the file binds no port, so classifier {name} is taken to apply to all")
        pausing = [
            name for name, node in self.cos.children_at("congestion-notification-profile").items() if node.at("input")
        ]
        if pausing and not has_pfc:
            bindings.ensure_child("congestion-notification-profile", 0).values = [ConfigValue(pausing[0])]
        return self._port(Port([bindings]))

    def _share(self, partition: str) -> ConfigValue[float] | None:
        ingress = self.cos.at("shared-buffer", "ingress")
        part = ingress.int_at("buffer-partition", partition, "percent", maximum=100)
        whole = ingress.int_at("percent", maximum=100) or ConfigValue(100)
        return ConfigValue(part.value * whole.value / 100**2, part.line) if part and part.value else None

    def _find(self, kind: str, name: ConfigValue[str] | None, *path: str) -> JunosNode:
        node = self.cos.at(*path, name.value) if name else JunosNode()
        if name and not node and not name.value.endswith("default"):
            self.warnings.undefined(kind, name.value, name.line)
        return node

    def _classes(self) -> dict[str, _Class]:
        classes = {
            name: _Class(ConfigValue(queue, default="Junos's default forwarding class"), name in ("fcoe", "no-loss"))
            for name, queue in (_DEFAULT_QUEUES | _ROUTER_QUEUES).items()
        }
        for number, node in self.cos.children_at("forwarding-classes", "queue").items():
            for name in node.at().values:
                classes[name.value] = _Class(parse_int(number, "queue", 15, node.line))
        for title, node in self.cos.children_at("forwarding-classes", "class").items():
            known = classes.get(title)
            if queue := node.int_at("queue-num", maximum=15) or (known and known.queue):
                classes[title] = _Class(queue, bool(node.at("no-loss")), node.int_at("pfc-priority", maximum=7))
        return classes

    def _class(self, name: ConfigValue[str]) -> _Class | None:
        if name.value not in self.classes:
            self.warnings.undefined("forwarding class", name.value, name.line)
        return self.classes.get(name.value)

    def _scheduled(self, scheduler_map: JunosNode) -> list[tuple[str, _Class, str]]:
        """Each forwarding class of a map, with its scheduler's name."""
        found = []
        for name, node in scheduler_map.children_at("forwarding-class").items():
            known, scheduler = self._class(ConfigValue(name, node.line)), node.value_at("scheduler")
            if self._find("scheduler", scheduler, "schedulers") and known and scheduler:
                found.append((name, known, scheduler.value))
        return found

    def _drop_profile(self, name: str, scheduler: JunosNode) -> tuple[str, str, str] | None:
        """The profile for packets of low loss priority, which RoCE's are, after the two keys that select it."""
        for loss in ("low", "any"):
            protocols = scheduler.children_at("drop-profile-map", "loss-priority", loss, "protocol")
            for protocol in ("non-tcp", "any"):
                profile = protocols.get(protocol, JunosNode()).value_at("drop-profile")
                if profile:
                    return (
                        (loss, protocol, profile.value)
                        if self._find("drop-profile", profile, "drop-profiles")
                        else None
                    )
        if scheduler.at("explicit-congestion-notification"):
            self.warnings.add(f"scheduler {name} has ECN on, but no drop profile for low loss priority to mark by")
        return None

    def _declare(self) -> None:
        """One marking for each drop profile, or two if its schedulers disagree on ECN."""
        schedulers = self.cos.children_at("schedulers")
        chosen = {name: use for name, node in schedulers.items() if (use := self._drop_profile(name, node))}
        uses = [
            (name, *use)
            for name, node in self.cos.children_at("scheduler-maps").items()
            for use in self._scheduled(node)
        ]
        for name, profile in self.cos.children_at("drop-profiles").items():
            by_flag: dict[ConfigValue[bool], list[str]] = {}
            off = ConfigValue(False, default="Junos's default without explicit-congestion-notification")
            for scheduler in (scheduler for scheduler, use in chosen.items() if use[2] == name):
                flag = schedulers[scheduler].at("explicit-congestion-notification")
                by_flag.setdefault(ConfigValue(True, flag.line) if flag else off, []).append(scheduler)
            for marks, users in (by_flag or {off: []}).items():
                own = [use for use in uses if use[3] in users]
                # WRED never drops from a no-loss class.
                drops = not marks.value and not (own and all(known.no_loss for _, _, known, _ in own))
                marking = read_profile(name, profile, marks, replace(marks, value=drops), self.warnings)
                if marking is None:
                    continue
                marking = replace(marking, queues=tuple(sorted({known.queue.value for _, _, known, _ in own})))
                marking.vendor_data["schedulers"] = encode_rows([user, *chosen[user][:2]] for user in users)
                marking.vendor_data["classes"] = encode_rows(
                    (owner, title, user, known.queue.value if known.queue.line else "")
                    for owner, title, known, user in own
                )
                self.declared.append(marking)
                self.marking_of |= dict.fromkeys(users, marking)

    def _code_point(self, field: str, word: ConfigValue[str]) -> int:
        alias = self.cos.value_at("code-point-aliases", field, word.value)
        text, width = (alias or word).value, 6 if field == _DSCP else 3
        if re.fullmatch(f"[01]{{{width}}}", text):
            return int(text, 2)
        if text not in _ALIASES[field]:
            raise ConfigError(
                f"a {field} code point needs {width} bits or a known alias: it may be cut short", word.line
            )
        return _ALIASES[field][text]

    def _classifier(
        self, field: str, name: ConfigValue[str] | None, seen: tuple[str, ...] = ()
    ) -> dict[int, ConfigValue[str]]:
        """The forwarding class of each code point that it lists."""
        node = self._find("classifier", name, "classifiers", field)
        if name is None or not node:
            whose = f"Junos's default {field} classifier"
            return {point: ConfigValue(title, default=whose) for point, title in _DEFAULT_CLASSIFIERS[field].items()}
        base = node.value_at("import")
        found = self._classifier(field, base, (*seen, name.value)) if base and base.value not in seen else {}
        for title, entry in node.children_at("forwarding-class").items():
            for word in (
                word for loss in entry.children_at("loss-priority").values() for word in loss.at("code-points").values
            ):
                found[self._code_point(field, word)] = ConfigValue(title, word.line)
        return found

    def _port(self, port: Port) -> PortQos:
        names = {field: port.bound("classifiers", field) for field in (_DSCP, _IEEE)}
        fixed = port.bound("forwarding-class")
        pfc = self._find(
            "congestion-notification-profile",
            port.bound("congestion-notification-profile"),
            "congestion-notification-profile",
        )
        by_priority = not (fixed or names[_DSCP]) and bool(names[_IEEE] or port.is_switched() or pfc.at("input", _IEEE))
        field = _IEEE if by_priority else _DSCP
        listed = self._classifier(field, names[field])
        unlisted = ConfigValue("best-effort", default="Junos's default class, best-effort")
        titles = [fixed or listed.get(dscp >> 3 if by_priority else dscp, unlisted) for dscp in DSCPS]
        classes = [self._class(title) or self.classes["best-effort"] for title in titles]
        cable_m = pfc.int_at("input", "cable-length", maximum=10**6)
        alpha = self.cos.int_at(
            "shared-buffer", "ingress", "buffer-partition", "lossless", "dynamic-threshold", maximum=10
        )
        qos = PortQos(
            {dscp: ConfigValue(classes[dscp].queue.value, titles[dscp].line, titles[dscp].default) for dscp in DSCPS},
            self._lossless_by_priority(pfc, names[_IEEE]) | self._lossless_by_dscp(pfc, classes),
            trusts_vlan_priority=by_priority,
            alpha=broadcom_alpha(alpha) if alpha else None,
            cable_m=ConfigValue(float(cable_m.value), cable_m.line) if cable_m else None,
            rate_bps=port.rate_bps(),
            mtu_bytes=port.mtu_bytes(),
            max_frame_bytes=port.max_frame_bytes(),
            watchdog=self._watchdog(pfc.at("pfc-watchdog")),
        )
        for scheduler_map in self._scheduler_maps(port):
            for _, known, name in self._scheduled(scheduler_map):
                self._add_scheduler(qos, known.queue.value, name)
        return qos

    def _watchdog(self, node: JunosNode) -> Watchdog | None:
        if not node:
            return None

        def number(keyword: str, default: int) -> ConfigValue[int]:
            given = node.int_at(keyword, maximum=60_000)
            return given if given and given.value else ConfigValue(default, default=_DEFAULT)

        if (action := node.value_at("watchdog-action")) and action.value != "drop":
            self.warnings.add(other_action(action.line))
        return watchdog_of(
            polls_ms(number("poll-interval", 100), number("detection", 2)), in_ms(number("recovery", 200))
        )

    def _scheduler_maps(self, port: Port) -> list[JunosNode]:
        """Bound directly, or through traffic control profiles as ETS has it."""
        names = [port.bound("scheduler-map")]
        if names[0] is None:
            sets = next(filter(None, (node.children_at("forwarding-class-set") for node in port.bindings)), {})
            key = "output-traffic-control-profile"
            profiles = [port.bound(key), *(node.value_at(key) for node in sets.values())]
            found = (self._find("traffic control profile", name, "traffic-control-profiles") for name in profiles)
            names = [profile.value_at("scheduler-map") for profile in found]
        return [self._find("scheduler-map", name, "scheduler-maps") for name in names]

    def _add_scheduler(self, qos: PortQos, queue: int, name: str) -> None:
        scheduler = self.cos.at("schedulers", name)
        if name in self.marking_of:
            qos.markings[queue] = self.marking_of[name]
        priority, share = scheduler.value_at("priority"), scheduler.value_at("transmit-rate", "percent")
        if priority and priority.value == "strict-high":
            qos.strict_queues[queue] = ConfigValue(True, priority.line)
        elif share:
            weight = parse_int(share.value.split(".")[0], "transmit-rate percent", 100, share.line)
            qos.weights.update({queue: weight} if weight.value else {})

    def _paused(self, pfc: JunosNode, field: str) -> dict[int, int | None]:
        """The code points with PFC on, and the line of each."""
        points = pfc.children_at("input", field, "code-point").items()
        return {self._code_point(field, ConfigValue(k, n.line)): n.at("pfc").line for k, n in points if n.at("pfc")}

    def _lossless_by_dscp(self, pfc: JunosNode, classes: list[_Class]) -> dict[int, ConfigValue[int]]:
        lossless = {}
        for dscp, line in self._paused(pfc, _DSCP).items():
            known = classes[dscp]
            if not known.no_loss:
                self.warnings.add(f"PFC is on for DSCP {dscp} (line {line}), but on some port its class is not no-loss")
                continue
            if known.pfc_priority is None:
                self.warnings.add(
                    f"the class of DSCP {dscp} has no pfc-priority, so its queue's number is taken for it"
                )
            lossless[(known.pfc_priority or known.queue).value] = ConfigValue(known.queue.value, line)
        return lossless

    def _lossless_by_priority(self, pfc: JunosNode, classifier: ConfigValue[str] | None) -> dict[int, ConfigValue[int]]:
        lossless = {}
        listed = self._classifier(_IEEE, classifier) if classifier else {}
        for priority, line in self._paused(pfc, _IEEE).items():
            stated = [known for known in self.classes.values() if known.pfc_priority == ConfigValue(priority)]
            known = self._class(listed[priority]) if priority in listed else next(iter(stated), None)
            output = pfc.int_at("output", _IEEE, "code-point", f"{priority:03b}", "flow-control-queue", maximum=15)
            queue = (known.queue if known else output or ConfigValue(priority)).value
            if known.no_loss if known else any(c.no_loss and c.queue.value == queue for c in self.classes.values()):
                lossless[priority] = ConfigValue(queue, line)
            else:
                self.warnings.add(f"PFC is on for priority {priority} (line {line}), but its class is not no-loss")
        return lossless
