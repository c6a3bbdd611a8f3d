"""Reads Junos text, in braces or as `set` lines, into one tree, with groups applied and what is inactive left out.

The tree holds only what `_SCHEMA` names, so the rest of a file, its secrets included, is dropped as it is read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any

from emu.vendors.base.model import ConfigError, ConfigValue, UnreadStatement
from emu.vendors.junos.statements import Statement, statements
from emu.vendors.junos.unread import unknown_statement
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.unread import is_keyword


class _Leaf(Enum):
    FLAG = "stands alone"
    ONE = "takes a value, which replaces the last"
    LIST = "takes values, which add to those before"


_FLAG, _ONE, _LIST = _Leaf
_NAME = "*"  # stands for a name of the user's choosing
_Schema = dict[str, Any]
_CLASSIFIER = {_NAME: {"import": _ONE, "forwarding-class": {_NAME: {"loss-priority": {_NAME: {"code-points": _LIST}}}}}}
_PAUSED = {"code-point": {_NAME: {"pfc": _FLAG, "mru": _ONE, "flow-control-queue": _LIST}}}
_BINDINGS = {
    "classifiers": {"dscp": _ONE, "ieee-802.1": _ONE},
    "forwarding-class": _ONE,
    "scheduler-map": _ONE,
    "output-traffic-control-profile": _ONE,
}
_CLASS_OF_SERVICE = {
    "classifiers": {"dscp": _CLASSIFIER, "ieee-802.1": _CLASSIFIER},
    "code-point-aliases": {"dscp": {_NAME: _ONE}, "ieee-802.1": {_NAME: _ONE}},
    "drop-profiles": {
        _NAME: {
            "interpolate": {"fill-level": _LIST, "drop-probability": _LIST},
            "fill-level": {_NAME: {"drop-probability": _ONE}},
        }
    },
    "forwarding-classes": {
        "class": {_NAME: {"queue-num": _ONE, "no-loss": _FLAG, "pfc-priority": _ONE}},
        "queue": {_NAME: _ONE},
    },
    "congestion-notification-profile": {
        _NAME: {
            "input": {"dscp": _PAUSED, "ieee-802.1": _PAUSED, "cable-length": _ONE},
            "output": {"ieee-802.1": _PAUSED},
            "pfc-watchdog": dict.fromkeys(("poll-interval", "detection", "recovery", "watchdog-action"), _ONE),
        }
    },
    "shared-buffer": {
        "ingress": {"percent": _ONE, "buffer-partition": {_NAME: {"percent": _ONE, "dynamic-threshold": _ONE}}}
    },
    "interfaces": {
        _NAME: {
            **_BINDINGS,
            "congestion-notification-profile": _ONE,
            "forwarding-class-set": {_NAME: {"output-traffic-control-profile": _ONE}},
            "unit": {_NAME: _BINDINGS},
        }
    },
    "traffic-control-profiles": {_NAME: {"scheduler-map": _ONE}},
    "scheduler-maps": {_NAME: {"forwarding-class": {_NAME: {"scheduler": _ONE}}}},
    "schedulers": {
        _NAME: {
            "drop-profile-map": {"loss-priority": {_NAME: {"protocol": {_NAME: {"drop-profile": _ONE}}}}},
            "explicit-congestion-notification": _FLAG,
            "priority": _ONE,
            "transmit-rate": {"percent": _ONE},
            "buffer-size": {"percent": _ONE},
        }
    },
}
_PORT = {
    "description": _ONE,
    "disable": _FLAG,
    "aggregated-ether-options": {"link-speed": _ONE},
    "mtu": _ONE,
    "speed": _ONE,
    "number-of-sub-ports": _ONE,
    "ether-options": {"802.3ad": _ONE},
    "gigether-options": {"802.3ad": _ONE},
    "unit": {_NAME: {"family": {"ethernet-switching": _FLAG, "inet": {"mtu": _ONE}}}},
}
_BALANCING = {"flowlet": {"inactivity-interval": _ONE}, "per-packet": _FLAG, "assigned-flow": _FLAG}
_RANGE = {**_PORT, "member": _LIST, "member-range": {_NAME: {"to": _ONE}}}
_TOP = {
    "class-of-service": _CLASS_OF_SERVICE,
    "interfaces": {"interface-range": {_NAME: _RANGE}, _NAME: _PORT},
    "forwarding-options": {"enhanced-hash-key": {"ecmp-dlb": _BALANCING}},
    "system": {"host-name": _ONE},
    "chassis": {"fpc": {_NAME: {"pic": {_NAME: {"port": {_NAME: {"speed": _ONE, "channel-speed": _ONE}}}}}}},
}
_SCHEMA = {**_TOP, "groups": {_NAME: _TOP}}
_ANYWHERE = {"apply-groups": _LIST, "apply-groups-except": _LIST}
_BINDING_WORDS = {*_BINDINGS, "congestion-notification-profile", "forwarding-class-set"}


@dataclass
class JunosNode(ConfigNode):
    is_active: bool = True  # False after `deactivate`
    inherited_from: tuple[str, ...] = ()  # the group that supplied the node, and then the path where that is applied
    # Statements that continue from this node with a keyword that the schema lacks, each with its remaining words.
    unknown: list[tuple[tuple[str, ...], UnreadStatement]] = field(default_factory=list)


def parse(lines: list[str]) -> tuple[JunosNode, list[ConfigValue[str]]]:
    """The tree, and the groups that are applied but not defined."""
    top = JunosNode(line=0)
    for statement in statements(lines):
        _apply(top, statement)
    _prune(top)
    groups = top.children.pop("groups", JunosNode())
    missing: list[ConfigValue[str]] = []
    _add_range_members(top)
    _inherit(top, (), [], groups, missing)
    return top, missing


def unread_statements(top: JunosNode) -> list[UnreadStatement]:
    """Call it when the reader has finished. A group's line is used if any place that inherits it is."""
    nodes = list(top.walk())
    leaves = [(path, node) for path, node in nodes if path[:1] == ("class-of-service",) and not node.children]
    used = {(path[-1], node.line) for path, node in leaves if node.is_read or node.unknown}
    unused = (
        UnreadStatement(node.line or 0, f"{path[1]} {path[-1] * is_keyword(path[-1])}".strip(), is_minor=True)
        for path, node in leaves
        if len(path) > 2 and (path[-1], node.line) not in used
    )
    return [*(unread for _, node in nodes for _, unread in node.unknown), *unused]


def _rooted(words: list[ConfigValue[str]]) -> list[ConfigValue[str]]:
    """`show configuration class-of-service` leaves out the level that it was asked for."""
    first = words[0].value
    is_binding = any(word.value in _BINDING_WORDS for word in words[2:5:2])
    inside = is_binding if first == "interfaces" else first in _CLASS_OF_SERVICE
    return [ConfigValue("class-of-service", words[0].line), *words] if inside else words


def _apply(top: JunosNode, statement: Statement) -> None:
    words = _rooted(statement.words)
    if statement.verb == "set":
        _set(top, words, statement)
        return
    parent, node, key = top, top, ""
    for index, word in enumerate(words):
        if word.value in node.children:
            parent, node, key = node, node.children[word.value], word.value
        elif word in node.values:
            if statement.verb != "activate":
                node.values = [value for value in node.values if value != word]
            if node.values:
                return
        else:
            gone = tuple(each.value for each in words[index:])
            if statement.verb != "activate":
                node.unknown = [each for each in node.unknown if each[0][: len(gone)] != gone]
            return
    if statement.verb == "delete":
        del parent.children[key]
    else:
        node.is_active = statement.verb == "activate"


def _set(top: JunosNode, words: list[ConfigValue[str]], statement: Statement) -> None:
    levels: list[tuple[JunosNode, _Schema]] = [(top, _SCHEMA)]
    is_whole = False
    rest = iter(words)
    child = top
    keywords: list[str] = []
    for word in rest:
        reachable = levels[0 if is_whole else -1 :]
        # After a value, one line may go on with a keyword of a level above.
        while is_whole and len(levels) > 1 and word.value not in levels[-1][1]:
            levels.pop()
        node, schema = levels[-1]
        kind = schema.get(word.value) or _ANYWHERE.get(word.value) or schema.get(_NAME)
        if kind is None:
            allowed = (key for _, known in reachable for key in known)
            if statement.last and word is words[-1] and any(key.startswith(word.value) for key in allowed):
                raise _cut_short(word)
            tail = (word.value, *(each.value for each in rest))
            if not statement.opens and (unread := unknown_statement(keywords, tail, word.line or 0)):
                child.unknown.append((tail, unread))
            return
        keywords += [word.value] * (word.value in schema)
        child = node.ensure_child(word.value, word.line)
        is_whole = isinstance(kind, _Leaf)
        if not isinstance(kind, _Leaf):
            levels.append((child, kind))
        elif kind is not _FLAG:
            values = _values(rest)
            if not values and statement.last:
                raise _cut_short(word)
            if not values and not statement.opens:
                keyword = word.value if word.value in schema else "a statement"
                raise ConfigError(f"{keyword} has no value, so the line may be cut short", word.line)
            if word.value == "802.3ad" and not any(value.value.startswith("ae") for value in values):
                return  # LACP's options share this level with the bundle's name
            child.values = [*child.values, *values] if kind is _LIST else values or child.values
    if statement.last and not is_whole and words[0].value == "class-of-service" and words[-1].value != "pfc-watchdog":
        raise _cut_short(words[-1])


def _cut_short(word: ConfigValue[str]) -> ConfigError:
    return ConfigError("the file is cut short: it ends in the middle of a statement", word.line)


def _values(rest: Iterator[ConfigValue[str]]) -> list[ConfigValue[str]]:
    first = next(rest, None)
    if first is None or first.value != "[":
        return [first] if first else []
    return list(iter(lambda: next(rest, ConfigValue("]")), ConfigValue("]")))


def _prune(node: JunosNode) -> None:
    node.children = {key: child for key, child in node.children.items() if child.is_active}
    for child in node.children.values():
        _prune(child)


def members_of(interface_range: JunosNode) -> list[str]:
    spans = [member.value for member in interface_range.at("member").values]
    for first, node in interface_range.children_at("member-range").items():
        stem, _, low = first.rpartition("/")
        spans += [f"{stem}/[{low}-{last.value.rpartition('/')[2]}]" for last in node.at("to").values]
    names = []
    for text in spans:
        span = _SPAN.fullmatch(text)
        names += [f"{span[1]}{n}{span[4]}" for n in range(int(span[2]), int(span[3]) + 1)] if span else [text]
    return names


def _add_range_members(top: JunosNode) -> None:
    """They inherit from groups as any interface does, though the file may have no block for them."""
    for node in top.children_at("interfaces", "interface-range").values():
        applied = {key: child for key, child in node.children.items() if key.startswith("apply-groups")}
        for name in members_of(node):
            top.at("interfaces").children.setdefault(name, JunosNode(name, children=dict(applied)))


_SPAN = re.compile(r"(.*/)\[(\d{1,3})-(\d{1,3})\](.*)")
_Source = tuple[tuple[str, ...], JunosNode]  # a group's node for the same place, with its origin


def _inherit(
    node: JunosNode, path: tuple[str, ...], outer: list[_Source], groups: JunosNode, missing: list[ConfigValue[str]]
) -> None:
    """What is written in place wins, then the innermost group, then the one named first."""
    sources: list[_Source] = []
    for name in node.children.pop("apply-groups", JunosNode()).values:
        if not groups.at(name.value) and "${" not in name.value:
            missing.append(name)
        found = [((name.value, *path), groups.at(name.value))]
        for key in path:
            found = _matching(found, key)
        sources += found
    barred = {name.value for name in node.children.pop("apply-groups-except", JunosNode()).values}
    sources += [(inherited_from, source) for inherited_from, source in outer if inherited_from[0] not in barred]
    for inherited_from, source in sources:
        node.unknown += source.unknown
        for key, child in source.children.items():
            if not key.startswith("<") and key not in _ANYWHERE:
                node.children.setdefault(
                    key, JunosNode(key, child.line, values=child.values, inherited_from=inherited_from)
                )
    for key, child in node.children.items():
        _inherit(child, (*path, key), _matching(sources, key), groups, missing)


def _matching(sources: list[_Source], key: str) -> list[_Source]:
    return [
        (inherited_from, child)
        for inherited_from, source in sources
        for name, child in source.children.items()
        if name == key or (name.startswith("<") and fnmatchcase(key, name[1:-1]))
    ]
