"""YAML as a tree in which every value remembers where it was written.

Scalars stay text, so YAML does not turn `off` into a boolean or `007` into a number: each key's own parser reads them.
Tags never construct objects, and the limits on nesting and aliases are checked while the file is read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import yaml

from emu.errors import InputError
from emu.scenario.limits import MAX_NESTING, MAX_VALUES

KeyPath = tuple[str | int, ...]
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_SURROGATE_PAIR = re.compile(r"\\u(d[89ab]\w\w)\\u(d[c-f]\w\w)", re.I)


class Precedence(IntEnum):
    """Where a setting comes from. A higher one replaces a lower one."""

    SCENARIO = 0
    IMPORTED = 1  # a switch's or NIC's configuration file
    VARIANT = 2
    SET_OPTION = 3  # `--set`
    OVERRIDE = 4  # an entry of `overrides`, for the nodes or ports that it selects


@dataclass(frozen=True)
class YamlNode:
    """A map, a list or a scalar, and where it was written."""

    value: dict[str, YamlNode] | list[YamlNode] | str | None
    source: str  # a file's name, or the option that gave the value
    line: int | None = None
    precedence: Precedence = Precedence.SCENARIO
    is_assumed: bool = False  # the value is a guess, because an imported file does not give it

    @classmethod
    def from_python(cls, value: Any, source: str, line: int | None = None) -> YamlNode:
        """Build a tree from dicts, lists and scalars. Nodes among them are kept as they are."""
        if isinstance(value, YamlNode):
            return value
        if isinstance(value, dict):
            return cls({str(key): cls.from_python(child, source, line) for key, child in value.items()}, source, line)
        if isinstance(value, list):
            return cls([cls.from_python(child, source, line) for child in value], source, line)
        return cls(None if value is None else str(value), source, line)

    @property
    def location(self) -> str:
        return self.source if self.line is None else f"{self.source}, line {self.line}"

    def to_python(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.to_python() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.to_python() for child in self.value]
        return self.value

    def as_list(self) -> list[YamlNode]:
        """The items of a list. Null gives none, and any other value counts as a list of one."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    def list_at(self, key: str) -> list[YamlNode]:
        """The entries under one key of this map, or none if the key is missing."""
        node = self.find((key,))
        return node.as_list() if node else []

    def leaves(self) -> Iterator[tuple[str, YamlNode]]:
        """Each value under this map that is not a map itself, with its dotted key."""
        for key, child in self.value.items() if isinstance(self.value, dict) else ():
            if isinstance(child.value, dict):
                yield from ((f"{key}.{rest}", leaf) for rest, leaf in child.leaves())
            else:
                yield key, child

    def find(self, path: KeyPath) -> YamlNode | None:
        """The node at a path, if there is one."""
        node = self.nearest(path)
        return None if node is self.nearest(path[:-1]) else node

    def nearest(self, path: KeyPath) -> YamlNode:
        """The node at a path, or else its nearest ancestor."""
        node = self
        for step in path:
            if isinstance(node.value, dict) and step in node.value:
                node = node.value[str(step)]
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
            else:
                break
        return node

    def error(self, path: KeyPath, message: str) -> InputError:
        """An error at this node's line, about the key at `path`."""
        key = ".".join(map(str, path))
        return InputError(f"{self.location}: {key}: {message}" if key else f"{self.location}: {message}")


class SettingError(Exception):
    """An error in settings that is found after parsing.

    `paths` are the keys involved. The error is reported at the one with the highest precedence.
    """

    def __init__(self, message: str, *paths: KeyPath, reported_as: type[InputError] = InputError) -> None:
        super().__init__(message)
        self.paths = paths
        self._reported_as = reported_as

    def to_input_error(self, root: YamlNode) -> InputError:
        path = max(self.paths, key=lambda path: (root.nearest(path).precedence, root.find(path) is not None))
        return self._reported_as(str(root.nearest(path).error(path, str(self))))


def parse_yaml(text: str, source: str, *, numbered: bool = True) -> YamlNode:
    """`source` names the text in messages. Turn `numbered` off for text that has no lines, such as an option."""
    # JSON writes a character beyond 16 bits as two escapes, which YAML refuses.
    text = _SURROGATE_PAIR.sub(lambda pair: bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"), text)
    try:
        return _TreeBuilder(
            yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), source, numbered
        ).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source, numbered) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise YamlNode(None, source, line if numbered else None).error((), "remove the control character") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str, numbered: bool) -> InputError:
    lines = text.split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    message = f"this is not valid YAML: {error.problem}"
    if "nesting depth" in message:  # libyaml looks far enough ahead to meet its own limit first
        message = _TOO_DEEP
    elif "\t" in lines[index]:
        message += ". Indent with spaces, not tabs"
    elif error.context and error.context_mark and numbered:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    else:
        message += ". Check the indentation, and put quotes around text that holds ': '"
    return YamlNode(None, source, index + 1 if numbered else None).error((), message)


class _TreeBuilder:
    def __init__(self, events: Iterator[Any], source: str, numbered: bool) -> None:
        self._events = events
        self._source = source
        self._numbered = numbered
        self._anchors: dict[str, tuple[YamlNode, int, int]] = {}  # each with its number of values and its depth
        self._values = 0
        self._deepest = 0

    def document(self) -> YamlNode:
        root = YamlNode(None, self._source)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._read_node(event, ())
                if root.value is not None and node.value is not None:
                    raise node.error((), "a second document starts here: keep one scenario to a file")
                root = root if node.value is None else node
        return root

    def _node_at(self, event: Any, value: Any = None) -> YamlNode:
        return YamlNode(value, self._source, event.start_mark.line + 1 if self._numbered else None)

    def _check_limits(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if self._values > MAX_VALUES:
            raise self._node_at(event).error((), f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")
        if depth > MAX_NESTING:
            raise self._node_at(event).error((), _TOO_DEEP)

    def _read_node(self, event: Any, path: KeyPath) -> YamlNode:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._node_at(event).error(
                    path, f"the alias *{event.anchor} needs a complete anchor &{event.anchor} before it"
                )
            node, values, height = self._anchors[event.anchor]
            self._check_limits(event, values, len(path) + height)
            return node
        if event.tag and not _PLAIN_TAGS.fullmatch(event.tag):
            raise self._node_at(event).error(path, f"remove the tag {event.tag}: a scenario is plain data")
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._check_limits(event, 1, len(path))
        if isinstance(event, yaml.ScalarEvent):
            node = self._node_at(event, None if not event.style and event.value in _NULLS else event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._node_at(event, [self._read_node(item, (*path, n)) for n, item in enumerate(self._children())])
        else:
            node = self._node_at(event, self._read_map(path))
        if event.anchor:
            self._anchors[event.anchor] = (node, self._values - values_before, self._deepest - len(path))
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _read_map(self, path: KeyPath) -> dict[str, YamlNode]:
        explicit: dict[str, YamlNode] = {}
        merged: dict[str, YamlNode] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._node_at(event).error(path, "a key must be plain text")
            key = event.value
            node = self._node_at(event, self._read_node(next(self._events), (*path, key)).value)
            if key in explicit:
                first = f"first on line {explicit[key].line}" if self._numbered else "twice"
                raise node.error((*path, key), f"this key is repeated ({first}): remove one")
            if key != "<<":
                explicit[key] = node
                continue
            for parent in node.value if isinstance(node.value, list) else [node]:
                if not isinstance(parent.value, dict):
                    raise node.error((*path, key), "only maps can be merged")
                merged = parent.value | merged
        return merged | explicit
