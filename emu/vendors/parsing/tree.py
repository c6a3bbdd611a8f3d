"""Settings that remember their lines. An error names the setting that was asked for, and never shows a value."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from emu.vendors.base.model import ConfigError, ConfigValue, Marking
from emu.vendors.base.units import Threshold

MAX_DEPTH = 40
MAX_BYTES = 2**32 - 1
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")
_FLAGS = dict.fromkeys(("true", "on", "enable", "enabled"), True) | dict.fromkeys(
    ("false", "off", "disable", "disabled"), False
)


@dataclass
class Node:
    """A value, or a map of further nodes. A list is a map by position. A node that is absent is false."""

    name: str
    line: int | None = None
    text: str | None = None
    children: dict[str, "Node"] = field(default_factory=dict)
    is_read: bool = field(default=False, compare=False)  # whether anything has asked for it by name

    def __bool__(self) -> bool:
        return self.line is not None

    def __getitem__(self, name: str) -> "Node":
        child = self.children.get(name) or Node(name)
        child.is_read = True
        return child

    def __iter__(self) -> Iterator["Node"]:
        return iter(self.children.values())

    def make(self, name: str, line: int | None) -> "Node":
        """The child of this name, added if it is new."""
        return self.children.setdefault(name, Node(name, line))

    def whole(self, least: int = 0, most: int = MAX_BYTES) -> ConfigValue[int]:
        text = (self.text or "").strip()
        if not _WHOLE.fullmatch(text) or not least <= int(text) <= most:
            raise ConfigError(f"{self.name} must be a whole number from {least} to {most}", self.line)
        return ConfigValue(int(text), self.line)

    def whole_if_given(self, least: int = 0, most: int = MAX_BYTES) -> ConfigValue[int] | None:
        return self.whole(least, most) if self else None

    def choice(self, choices: Collection[str]) -> str:
        text = (self.text or "").lower()
        if text not in choices:
            raise ConfigError(f"{self.name} must be one of {', '.join(choices)}", self.line)
        return text

    def flag(self, otherwise: bool, whose: str) -> ConfigValue[bool]:
        return ConfigValue(_FLAGS[self.choice(_FLAGS)], self.line) if self else ConfigValue(otherwise, default=whose)

    def threshold(self) -> ConfigValue[Threshold]:
        return ConfigValue(Threshold(self.whole().value, "bytes"), self.line)

    def share(self) -> ConfigValue[float]:
        """Of a value in whole percent."""
        return ConfigValue(self.whole(0, 100).value / 100, self.line)

    def probability(self, otherwise: float, whose: str) -> ConfigValue[float | None]:
        return ConfigValue(self.share().value, self.line) if self else ConfigValue(otherwise, default=whose)


def numbers(text: str, what: str, most: int, line: int | None) -> list[int]:
    """Those in a list such as 0,3-4."""
    found: set[int] = set()
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= most:
            raise ConfigError(f"{what} takes numbers from 0 to {most}, as in 3 or 0,3-4", line)
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(found)


def check_order(kmin: ConfigValue[Threshold], kmax: ConfigValue[Threshold]) -> None:
    if kmin.value.amount > kmax.value.amount:
        low, high = (
            f"{each.value.amount:.0f} {each.value.unit}{'' if each.line else ' by default'}" for each in (kmin, kmax)
        )
        raise ConfigError(f"Kmin ({low}) is above Kmax ({high})", max(kmin.line or 0, kmax.line or 0))


def whole_percent(wanted: Marking) -> int:
    """Only a file's own 0 stays 0, so that a rollback is exact."""
    pmax = wanted.pmax.value
    if pmax == 0 and wanted.pmax.line:
        return 0
    return 100 if pmax is None else min(max(round(pmax * 100), 1), 100)


def shown(name: str) -> str:
    """The name of a profile or port, fit for a message."""
    return ascii(name[:60])


def undefined(what: str, name: str, line: int | None) -> str:
    return f"line {line}: {what} {shown(name)} is not defined, so it is ignored. The file may be cut short"


def sentences(warnings: Iterable[str]) -> list[str]:
    """Each once, as every port would repeat them."""
    return [f"{warning[0].upper()}{warning[1:]}." for warning in dict.fromkeys(warnings)]


def last_line(lines: list[str]) -> int:
    return next((number for number in range(len(lines), 0, -1) if lines[number - 1].strip()), 0)


@contextmanager
def suspecting_the_end(lines: list[str]) -> Iterator[None]:
    """In a format with no closing mark, a fault in the last line is the only sign of a cut."""
    try:
        yield
    except ConfigError as error:
        onwards = lines[(error.line or 1) - 1 : last_line(lines) - 1]
        is_last = error.line and all(line.rstrip().endswith("\\") for line in onwards)
        if not is_last or "cut short" in str(error):
            raise
        raise ConfigError(f"{error}. Nothing follows it, so the file may be cut short", error.line) from None
