"""Sorts the statements of an IOS-like language into sections, as the switch's own command line does.

Indentation counts for nothing, since a paste loses it. A statement belongs to the innermost open section whose grammar
knows it. One that no grammar knows is set aside, for `ios_unread.py`.
"""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from emu.vendors.base.model import ALL_PORTS
from emu.vendors.ios.statements import Statement
from emu.vendors.parsing.tree import ConfigTree

_MAX_RANGE_PORTS = 4096
_PORT_RANGE = re.compile(r"([a-z][a-z-]*)?(\d{1,5}(?:[/:]\d{1,5})*)(?:-(?:[a-z]+)?(\d{1,5}(?:[/:]\d{1,5})*))?")
# These start a section that is of no interest, and so end the one before.
_FOREIGN = re.compile(
    r"(interface|policy-map|class-map|router|route-map|line|management|monitor session|daemon|vlt-domain|vpc domain"
    r"|vrf (context|instance|definition)|vlan (configuration|\d\S*)|mac access-list|ipv6 access-list)( |$)"
    r"|(control-plane|system control-plane|mlag configuration|queue-monitor streaming|end)$"
)
PORT_SETTINGS = {
    "channel": r"channel-group\b",
    "mtu": r"mtu( \d+)?$",
    "frame": r"l2 m[rt]u\b",
    "speed": r"speed\b",
    "description": r"description\b",
    "shutdown": r"shut(down)?( force)?$",
    "switchport": r"switchport$",
    "vlans": r"switchport (mode|access|trunk)\b",
}
SWITCH_SETTINGS = {
    "hostname": r"(host|switch)name \S+$",
    "breakout": r"(interface breakout .* map|port \S+ mode Eth) \S+$",
}


@dataclass(frozen=True)
class Grammar:
    """One kind of section. Patterns match from the start of a statement."""

    kind: str
    opener: str  # its last group, if any, is the section's name
    settings: Mapping[str, str] = field(default_factory=dict)  # patterns, by the key to file a statement under
    inner: tuple["Grammar", ...] = ()
    followed_by: str = ""  # for an opener that is also a setting elsewhere: the first word of the next statement


@dataclass
class Section(ConfigTree[Statement]):
    """A mode of the command line, such as an interface or a policy-map.

    A child is either a setting, whose `values` are its statements in the order typed, or a kind of inner section,
    whose children are the sections of that kind by name.
    """

    opener: Statement = field(default=Statement(("",), 0))
    # Only at the top: the statements that no grammar knows, each with the kind of section that it is indented under.
    unknown: list[tuple[Statement, str]] = field(default_factory=list)

    def sections(self, kind: str) -> dict[str, "Section"]:
        group: Section | None = self.children.get(kind)
        return {} if group is None else group.children

    def history(self, key: str) -> list[Statement]:
        """A setting's statements, with any that begin with `no` or `default`."""
        return self[key].values if key in self.children else []

    def get(self, key: str) -> Statement | None:
        return setting([self], key)

    def every(self, key: str) -> list[Statement]:
        """For statements that add up: all that no later `no` took back."""
        kept: list[Statement] = []
        for statement in self.history(key):
            if statement.prefix:
                kept = [other for other in kept if other.words[: len(statement.words)] != statement.words]
            else:
                kept.append(statement)
        return kept


def latest(layers: Iterable[Section], key: str) -> Statement | None:
    """From the first layer that has one, even if it is a `no`."""
    last = [layer.history(key)[-1] for layer in layers if layer.history(key)]
    return next((statement for statement in last if statement.prefix != "default"), None)


def setting(layers: Iterable[Section], key: str) -> Statement | None:
    """From the first layer where it stands. A `no` uncovers the layers below."""
    last = [layer.history(key)[-1] for layer in layers if layer.history(key)]
    return next((statement for statement in last if not statement.prefix), None)


@dataclass(frozen=True)
class PortNames:
    """How a system spells its ports."""

    ethernet: str
    channel: str
    placeholder: str

    def expand(self, text: str) -> list[str] | None:
        """The ports of `Eth1/1-4, Po7`; None if it names anything but ports and port-channels."""
        names: list[str] = []
        kind = None
        for item in text.lower().replace(" ", "").split(","):
            match = _PORT_RANGE.fullmatch(item)
            if match and match[1]:
                kind = next((full for full in (self.ethernet, self.channel) if full.lower().startswith(match[1])), None)
            if not match or kind is None:
                return None
            first = [int(part) for part in re.split("[/:]", match[2])]
            last = [int(part) for part in re.split("[/:]", match[3] or match[2])][-len(first) :]
            last = first[: len(first) - len(last)] + last
            spans = [range(min(ends), max(ends) + 1) for ends in zip(first, last, strict=True)]
            if len(names) + math.prod(map(len, spans)) > _MAX_RANGE_PORTS:
                return None
            shape = kind + re.sub(r"\d+", "{}", match[2])
            names += [shape.format(*parts) for parts in itertools.product(*spans)]
        return names

    def configure(self, ports: Iterable[str], body: list[str], everywhere: str | None = None) -> list[str]:
        """The lines that put `body` under each port, or under the section `everywhere` if it is meant for all."""
        ports = list(ports)
        if everywhere and ports == [ALL_PORTS]:
            return [everywhere, *body]
        depth = self.placeholder.count("/")
        spelled = [port for port in ports if self.expand(port) == [port]]
        own = [port for port in spelled if port.count("/") >= depth or port.startswith(self.channel)]
        note = [] if own else [f"! {self.placeholder} is a placeholder: name every port that carries RoCE."]
        return note + [line for port in own or [self.placeholder] for line in (f"interface {port}", *body)]


def parse(statements: list[Statement], root: Grammar, names: PortNames) -> Section:
    top = Section()
    stack = [(root, [top])]  # a range of interfaces opens several sections at once
    for statement, following in itertools.zip_longest(statements, statements[1:]):
        text, next_word = statement.text, following.words[0] if following else ""
        for depth in reversed(range(len(stack))):
            grammar, sections = stack[depth]
            opened = _opened(grammar, text, next_word, names)
            matches = ((key, re.match(pattern, text)) for key, pattern in grammar.settings.items())
            key, covered = next(((key, match[0]) for key, match in matches if match), ("", ""))
            if opened:
                del stack[depth + 1 :]
                inner = _enter(sections, opened[0].kind, opened[1], statement)
                stack += [(opened[0], inner)] if inner else []
                break
            if key and not (depth and _is_definition(root, text, next_word)):
                filed = replace(statement, keyword_count=len(covered.split()))
                for section in sections:
                    section.ensure_child(key, statement.line).values.append(filed)
                break
        else:
            inside = [grammar.kind for grammar, held in stack[1:] if statement.indent > held[0].opener.indent]
            top.unknown.append((statement, inside[-1] if inside else ""))
            if _FOREIGN.match(text) and not statement.prefix:
                del stack[1:]
    return top


def _is_definition(root: Grammar, text: str, next_word: str) -> bool:
    return any(next_word and inner.followed_by == next_word and re.match(inner.opener, text) for inner in root.inner)


def _opened(grammar: Grammar, text: str, next_word: str, names: PortNames) -> tuple[Grammar, list[str]] | None:
    for inner in grammar.inner:
        match = re.match(inner.opener, text)
        if match and inner.followed_by in ("", next_word):
            name = match.groups()[-1] if match.groups() else ""
            titles = names.expand(name) if inner.kind == "interface" else [name]
            if titles:
                return inner, titles
    return None


def _enter(parents: list[Section], kind: str, titles: list[str], opener: Statement) -> list[Section]:
    entered = []
    for parent, title in itertools.product(parents, titles):
        siblings = parent.ensure_child(kind, opener.line).children
        if opener.prefix:
            siblings.pop(title, None)
        else:
            entered.append(siblings.setdefault(title, Section(title, opener.line, opener=opener)))
    return entered


def interface_grammar(settings: Mapping[str, str], inner: tuple[Grammar, ...] = ()) -> Grammar:
    return Grammar("interface", r"int(?:erface)? (?:range )?(.+)", {**PORT_SETTINGS, **settings}, inner)
