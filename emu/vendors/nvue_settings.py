"""Plays NVUE's statements in order into a tree of the settings that bear on RoCE, with every range spelled out."""

import re
from collections.abc import Iterable

from emu.vendors.model import ConfigError
from emu.vendors.nvue_syntax import Statement
from emu.vendors.tree import Node, numbers

PROFILE_KINDS = ("congestion-control", "pfc", "mapping", "egress-scheduler")  # those that a port can choose
# A keyword leads to further keywords, or to None if it takes a value. The two keys below stand for the user's word.
_Grammar = dict[str, "_Grammar | None"]
_NAME, _LIST = "<name>", "<list>"


def _values(*keywords: str) -> _Grammar:
    return dict.fromkeys(keywords)


_MEMBERS: _Grammar = {_LIST: {}}
_TO_PRIORITY: _Grammar = {_LIST: _values("switch-priority")}
_QOS: _Grammar = {
    "roce": _values("enable", "state", "mode", "cable-length"),
    "congestion-control": {
        _NAME: {"traffic-class": {_LIST: _values("min-threshold", "max-threshold", "probability", "ecn", "red")}}
    },
    "pfc": {
        _NAME: {
            "switch-priority": _MEMBERS,
            **_values("tx", "rx", "cable-length", "xoff-threshold", "xon-threshold", "port-buffer"),
        }
    },
    "mapping": {_NAME: {"dscp": _TO_PRIORITY, "pcp": _TO_PRIORITY, **_values("trust", "port-default-sp")}},
    "egress-queue-mapping": {_NAME: {"switch-priority": {_LIST: _values("traffic-class")}}},
    "egress-scheduler": {_NAME: {"traffic-class": {_LIST: _values("mode", "bw-percent")}}},
    "traffic-pool": {_NAME: {"switch-priority": _MEMBERS, **_values("memory-percent")}},
    "advance-buffer-config": {_NAME: {"ingress-lossless-buffer": _values("shared-alpha")}},
}
_INTERFACE: _Grammar = {
    "qos": {kind: _values("profile") for kind in PROFILE_KINDS},
    "link": {"breakout": {_NAME: {}}, **_values("speed", "mtu", "state")},
    "description": None,
    "bond": {"member": _MEMBERS},
}
_GRAMMAR: _Grammar = {"qos": _QOS, "interface": {_LIST: _INTERFACE}, "system": _values("hostname")}
# In these an unknown keyword is worth a warning: a misspelt threshold would leave the default in force.
_FULLY_KNOWN = ("roce", "congestion-control", "pfc", "mapping", "egress-queue-mapping")
_SPELLINGS = {"min-threshold-bytes": "min-threshold", "max-threshold-bytes": "max-threshold"}
_MOST = {"dscp": 63, "traffic-class": 15, "pcp": 7, "switch-priority": 7}
_PORT_RANGE = re.compile(r"(.*?)([0-9]{1,4})-(?:\1)?([0-9]{1,4})((?:s[0-9].*)?)")
_MAX_PORTS = 20_000


def play(statements: Iterable[Statement], end_line: int | None) -> tuple[Node, list[str]]:
    """The settings, and warnings of what was skipped. `end_line` is where a cut could have split a command."""
    root = Node("")
    warnings = []
    for statement in statements:
        words = statement.words
        if words[0] == "interface" and len(words) == 5 and words[2] == "qos" and words[4] != "profile":
            words = [*words[:4], "profile", words[4]]  # NVIDIA's guide also leaves the keyword out
        if statement.line == end_line and not statement.unsets and _is_unfinished(words):
            raise ConfigError("the file is cut short in the middle of a qos statement", end_line)
        if not _apply(root, _GRAMMAR, words, statement) and words[0] == "qos" and words[1] in _FULLY_KNOWN:
            warnings.append(f"line {statement.line}: a setting of qos {words[1]} is unknown, so it is ignored")
    return root, warnings


def _is_unfinished(words: list[str]) -> bool:
    """Whether a qos statement ends before it has set anything. `qos roce` is whole by itself."""
    grammar, rest = _QOS, words[1:]
    if words[0] != "qos" or rest == ["roce"]:
        return False
    while rest:
        key = _key_for(rest[0], grammar)
        if key is None:
            return len(rest) == 1 and any(keyword.startswith(rest[0]) for keyword in grammar)
        inner = grammar[key]
        if not inner:
            return False
        grammar, rest = inner, rest[1:]
    return True


def _key_for(word: str, grammar: _Grammar) -> str | None:
    return next((key for key in (word, _NAME, _LIST) if key in grammar), None)


def _apply(node: Node, grammar: _Grammar, words: list[str], statement: Statement) -> bool:
    """Whether every word was understood."""
    if not words:
        return True
    word, rest = _SPELLINGS.get(words[0], words[0]), words[1:]
    key = _key_for(word, grammar)
    if key is None:
        return False
    names = _spelled_out(word, node.name, statement.line) if key == _LIST else [word]
    inner = grammar[key]
    if statement.unsets and (inner is None or not rest):
        for name in names:
            node.children.pop(name, None)
        return True
    if inner is None:
        if word == "description":
            rest = [" ".join(rest)]  # it may be empty, or typed without quotes
        if not rest:
            raise ConfigError(f"{word} has no value: the statement is cut short", statement.line)
        node.children[word] = Node(word, statement.line, rest[0])
        return _apply(node, grammar, rest[1:], statement)
    children = [node[name] if statement.unsets else node.make(name, statement.line) for name in names]
    understood = [_apply(child, inner, rest, statement) for child in children]
    if statement.unsets and statement.words[0] == "interface":
        for child in children:
            if not child.children:
                node.children.pop(child.name, None)
    return all(understood)


def _spelled_out(text: str, keyword: str, line: int | None) -> list[str]:
    if keyword in _MOST:
        return [str(number) for number in numbers(text, keyword, _MOST[keyword], line)]
    ports: list[str] = []
    prefix = ""
    for part in text.split(","):
        # In swp1,4-11 the later numbers borrow the first one's letters.
        pending = [prefix + part if part[:1].isdigit() else part]
        prefix = re.sub(r"[0-9]+(-.*)?$", "", pending[0][:64])
        while pending:
            name = pending.pop()
            if match := _PORT_RANGE.fullmatch(name[:64]):
                pending += [f"{match[1]}{each}{match[4]}" for each in range(int(match[3]), int(match[2]) - 1, -1)]
            else:
                ports.append(name)
            if len(ports) + len(pending) > _MAX_PORTS:
                raise ConfigError(f"a range has more than {_MAX_PORTS} interfaces", line)
    return ports
