"""The tree that every reader parses a configuration into.

A node remembers its line, and whether the reader looked it up. What was never looked up is reported as unread, so no
statement is ignored silently. A lookup never fails: it gives an empty node, which is false.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

from emu.vendors.base.model import ConfigValue
from emu.vendors.base.units import Threshold
from emu.vendors.parsing.values import MAX_BYTES, parse_choice, parse_int

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_DEPTH = 40
_FLAGS = dict.fromkeys(("true", "on", "enable", "enabled"), True) | dict.fromkeys(
    ("false", "off", "disable", "disabled"), False
)
_Value = TypeVar("_Value")


@dataclass
class ConfigTree(Generic[_Value]):
    """The structure, whatever the values are: words in a `ConfigNode`, and whole statements in an IOS `Section`."""

    name: str = ""
    line: int | None = None  # None if the node is not in the file
    values: list[_Value] = field(default_factory=list)
    children: "dict[str, Self]" = field(default_factory=dict)
    is_read: bool = field(default=False, compare=False)

    def __bool__(self) -> bool:
        return self.line is not None

    def __iter__(self) -> "Iterator[Self]":
        """The children. Iterating does not count as reading them."""
        return iter(self.children.values())

    def __getitem__(self, name: str) -> "Self":
        child = self.children[name] if name in self.children else type(self)(name)
        child.is_read = True
        return child

    def at(self, *path: str) -> "Self":
        """The node at the end of a path. This node and all on the way count as read."""
        node = self
        node.is_read = True
        for name in path:
            node = node[name]
        return node

    def children_at(self, *path: str) -> "dict[str, Self]":
        return self.at(*path).children

    def ensure_child(self, name: str, line: int | None) -> "Self":
        return self.children.setdefault(name, type(self)(name, line))

    def walk(self, path: tuple[str, ...] = ()) -> "Iterator[tuple[tuple[str, ...], Self]]":
        """This node and all below it, each with its path from here."""
        yield path, self
        for name, child in self.children.items():
            yield from child.walk((*path, name))


class ConfigNode(ConfigTree[ConfigValue[str]]):
    """A node whose values are words, as in JSON, YAML, NVUE and Junos. A JSON or YAML list is a map by position."""

    @classmethod
    def leaf(cls, name: str, line: int | None, text: str) -> "Self":
        return cls(name, line, [ConfigValue(text, line)])

    @property
    def text(self) -> str | None:
        return self.values[0].value if self.values else None

    def value_at(self, *path: str) -> ConfigValue[str] | None:
        return next(iter(self.at(*path).values), None)

    def int_at(self, *path: str, maximum: int) -> ConfigValue[int] | None:
        """None if there is no value at that path."""
        word = self.value_at(*path)
        return parse_int(word.value, path[-1], maximum, word.line) if word else None

    def as_int(self, minimum: int = 0, maximum: int = MAX_BYTES) -> ConfigValue[int]:
        return parse_int(self.text or "", self.name, maximum, self.line, minimum)

    def as_optional_int(self, minimum: int = 0, maximum: int = MAX_BYTES) -> ConfigValue[int] | None:
        """None if the node is absent. A node that is present must hold a number."""
        return self.as_int(minimum, maximum) if self else None

    def as_choice(self, choices: Collection[str]) -> str:
        return parse_choice(self.text or "", self.name, choices, self.line)

    def as_flag(self, default: bool, default_source: str) -> ConfigValue[bool]:
        if not self:
            return ConfigValue(default, default=default_source)
        return ConfigValue(_FLAGS[self.as_choice(_FLAGS)], self.line)

    def as_threshold(self) -> ConfigValue[Threshold]:
        return ConfigValue(Threshold(self.as_int().value, "bytes"), self.line)

    def as_share(self) -> ConfigValue[float]:
        """A whole percentage as a fraction."""
        return ConfigValue(self.as_int(0, 100).value / 100, self.line)

    def as_probability(self, default: float, default_source: str) -> ConfigValue[float | None]:
        return ConfigValue(self.as_share().value, self.line) if self else ConfigValue(default, default=default_source)
