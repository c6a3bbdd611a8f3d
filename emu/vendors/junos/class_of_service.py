"""Looks up the forwarding classes, classifiers and schedulers under `class-of-service`."""

import re
from dataclasses import dataclass

from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.base.warnings import Warnings
from emu.vendors.junos.node import JunosNode
from emu.vendors.parsing.values import parse_int

JUNOS_DEFAULT = "Junos's default"
DSCP_FIELD, PCP_FIELD = "dscp", "ieee-802.1"  # the two header fields that a classifier can match
_ALIASES = {
    DSCP_FIELD: {**DSCP_NAMES, "nc1": 48, "nc2": 56},
    PCP_FIELD: {"be": 0, "be1": 1, "ef": 2, "ef1": 3, "af11": 4, "af12": 5, "nc1": 6, "cs6": 6, "nc2": 7, "cs7": 7},
}
_DEFAULT_CLASSIFIERS = {
    DSCP_FIELD: {48: "network-control", 56: "network-control"},
    PCP_FIELD: {3: "fcoe", 4: "no-loss", 6: "network-control", 7: "network-control"},
}
_DEFAULT_QUEUES = {"best-effort": 0, "fcoe": 3, "no-loss": 4, "network-control": 7, "mcast": 8}
_ROUTER_QUEUES = {"expedited-forwarding": 1, "assured-forwarding": 2}


@dataclass(frozen=True)
class ForwardingClass:
    queue: ConfigValue[int]
    no_loss: bool = False
    pfc_priority: ConfigValue[int] | None = None


class ClassOfService:
    def __init__(self, top: JunosNode) -> None:
        self.node = top.at("class-of-service")
        self.warnings = Warnings()
        self.classes = self._read_classes()

    def find(self, kind: str, name: ConfigValue[str] | None, *path: str) -> JunosNode:
        """The definition of `name` under `path`. It warns if the name is used but not defined."""
        node = self.node.at(*path, name.value) if name else JunosNode()
        if name and not node and not name.value.endswith("default"):
            self.warnings.add_undefined(kind, name.value, name.line)
        return node

    def find_class(self, name: ConfigValue[str]) -> ForwardingClass | None:
        if name.value not in self.classes:
            self.warnings.add_undefined("forwarding class", name.value, name.line)
        return self.classes.get(name.value)

    def scheduled_classes(self, scheduler_map: JunosNode) -> list[tuple[str, ForwardingClass, str]]:
        """Each forwarding class of a map, with its scheduler's name."""
        scheduled = []
        for name, node in scheduler_map.children_at("forwarding-class").items():
            forwarding_class, scheduler = self.find_class(ConfigValue(name, node.line)), node.value_at("scheduler")
            if self.find("scheduler", scheduler, "schedulers") and forwarding_class and scheduler:
                scheduled.append((name, forwarding_class, scheduler.value))
        return scheduled

    def code_point(self, field: str, word: ConfigValue[str]) -> int:
        alias = self.node.value_at("code-point-aliases", field, word.value)
        text, width = (alias or word).value, 6 if field == DSCP_FIELD else 3
        if re.fullmatch(f"[01]{{{width}}}", text):
            return int(text, 2)
        if text not in _ALIASES[field]:
            raise ConfigError(
                f"a {field} code point needs {width} bits or a known alias: the line may be cut short", word.line
            )
        return _ALIASES[field][text]

    def classifier(
        self, field: str, name: ConfigValue[str] | None, seen: tuple[str, ...] = ()
    ) -> dict[int, ConfigValue[str]]:
        """The forwarding class of each code point that a classifier lists, or imports from another."""
        node = self.find("classifier", name, "classifiers", field)
        if name is None or not node:
            default_source = f"Junos's default {field} classifier"
            return {
                point: ConfigValue(class_name, default=default_source)
                for point, class_name in _DEFAULT_CLASSIFIERS[field].items()
            }
        base = node.value_at("import")
        class_of_point = self.classifier(field, base, (*seen, name.value)) if base and base.value not in seen else {}
        for class_name, entry in node.children_at("forwarding-class").items():
            for word in (
                word for loss in entry.children_at("loss-priority").values() for word in loss.at("code-points").values
            ):
                class_of_point[self.code_point(field, word)] = ConfigValue(class_name, word.line)
        return class_of_point

    def _read_classes(self) -> dict[str, ForwardingClass]:
        classes = {
            name: ForwardingClass(
                ConfigValue(queue, default="Junos's default forwarding class"), name in ("fcoe", "no-loss")
            )
            for name, queue in (_DEFAULT_QUEUES | _ROUTER_QUEUES).items()
        }
        for number, node in self.node.children_at("forwarding-classes", "queue").items():
            for name in node.at().values:
                classes[name.value] = ForwardingClass(parse_int(number, "queue", 15, node.line))
        for class_name, node in self.node.children_at("forwarding-classes", "class").items():
            default = classes.get(class_name)
            if queue := node.int_at("queue-num", maximum=15) or (default and default.queue):
                classes[class_name] = ForwardingClass(
                    queue, bool(node.at("no-loss")), node.int_at("pfc-priority", maximum=7)
                )
        return classes
