"""The kinds of value that a scenario's keys take. Each reads text, and writes text that reads back the same."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WrapSerializer, model_validator
from pydantic.fields import FieldInfo

from emu.core import roce
from emu.core.time import SECOND
from emu.scenario import units
from emu.scenario.limits import MAX_DURATION_PS, MAX_NAME_LENGTH, MAX_NODES
from emu.scenario.yaml_tree import KeyPath

_OFF = ("off", "false", "no", "none", "disabled")
_ON = ("on", "true", "yes", "enabled")
_HOST_RANGE = re.compile(r"h(\d{1,9})\s*\.\.\s*h?(\d{1,9})", re.A)


class FieldError(ValueError):
    """Raised by a section's validator to blame one of its keys."""

    def __init__(self, message: str, *paths: KeyPath) -> None:
        super().__init__(message)
        self.paths = paths


def nearest(amount: float, choices: Iterable[int]) -> int:
    """Of two that are as near, the smaller."""
    return min(choices, key=lambda choice: (abs(choice - amount), choice))


def _amount(word: str) -> tuple[str, int, str] | None:
    """Its kind, its value and itself. The nearest number or speed is the likely one, however it is spelt."""
    if re.fullmatch(r"\d{1,18}", word, re.A):
        return "number", int(word), word
    try:
        return ("rate", units.parse_rate(word), word) if word[:1].isdigit() else None
    except ValueError:
        return None


def suggest(word: str, known: Iterable[str], most: int = 16) -> str:
    names = list(known)
    if (amount := _amount(word)) and (alike := [each for each in map(_amount, names) if each and each[0] == amount[0]]):
        return f"did you mean '{min(alike, key=lambda each: abs(each[1] - amount[1]))[2]}'?"
    close = difflib.get_close_matches(word.lower(), names, n=1)
    if close:
        return f"did you mean '{close[0]}'?"
    return "choose from " + ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def require_map(value: object, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a map with keys such as {', '.join(keys[:3])}, not {units.describe(value)}")
    return value


class SchemaModel(BaseModel):
    """A map with a fixed set of keys. A subclass's docstring describes each, for scripts/reference."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = list(cls.fields_by_key())
        data = require_map(cls.from_shorthand(data), known)
        for key in data:
            if key not in known:
                hint = "put a space after the colon" if ":" in key else suggest(key, known)
                raise FieldError(f"unknown key: {hint}", (key,))
        return cls.with_defaults(data)

    @classmethod
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        """The fields, by the keys that a scenario uses for them."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        """A hook for a shorter way to write the map."""
        return {} if data is None else data

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A hook for defaults that depend on other keys."""
        return data


def refuse_both(section: SchemaModel, one: str, other: str) -> None:
    if getattr(section, one) is not None and getattr(section, other) is not None:
        raise FieldError(f"{one} and {other} say the same thing: remove one", (other,), (one,))


@dataclass(frozen=True)
class Bounds:
    """This and Choices are classes, so that scripts/reference can tell what each key takes."""

    parse: Callable[[object], Any]
    low: float
    high: float
    show: Callable[[Any], str]

    def __call__(self, value: object) -> Any:
        amount = self.parse(value)
        if not self.low <= amount <= self.high:
            raise ValueError(f"{value} is out of range: use {self.show(self.low)} to {self.show(self.high)}")
        return amount


@dataclass(frozen=True)
class Choices:
    names: tuple[str, ...]

    def __call__(self, value: object) -> str:
        if str(value).lower() not in self.names:
            raise ValueError(f"{units.describe(value)} is not available: {suggest(str(value), self.names)}")
        return str(value).lower()


def bounded(parse: Callable[[object], Any], low: float, high: float, show: Callable[[Any], str] = str) -> Any:
    return BeforeValidator(Bounds(parse, low, high, show))


def count(low: int, high: int) -> Any:
    return bounded(units.parse_count, low, high)


def size(low_bytes: int, high_bytes: int) -> Any:
    return bounded(units.parse_size, low_bytes, high_bytes, units.exact_size)


def choice(*names: str) -> Any:
    return BeforeValidator(Choices(names))


def or_word(word: str) -> tuple[Any, Any]:
    """Lets an optional value be written as a word, such as `auto`, which stands for None."""
    return (
        BeforeValidator(lambda value: None if str(value).lower() == word else value),
        WrapSerializer(lambda value, serialize: word if value is None else serialize(value)),
    )


def _read_switchable(value: object) -> object:
    if value is None:
        raise ValueError("the value is missing: write on, off or a map of settings")
    word = str(value).lower()
    return None if word in _OFF else {} if word in _ON else value


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def parse_node_pair(value: object) -> object:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("a link is a pair of nodes, such as [h1, s1]")
    return value


def parse_flag(value: object) -> bool:
    if str(value).lower() not in _ON + _OFF:
        raise ValueError(f"expected true or false, not {units.describe(value)}")
    return str(value).lower() in _ON


def parse_text(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, not {units.describe(value)}: put it in quotes")
    return " ".join(str("" if value is None else value).split())


def parse_name(value: object) -> str:
    name = parse_text(value)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"a name has 1 to {MAX_NAME_LENGTH} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError("a name cannot hold control characters")
    return name


def parse_node_name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w[\w.-]{0,39}", value, re.A):
        raise ValueError(f"a node's name is up to 40 letters, digits, '.', '-' and '_', not {units.describe(value)}")
    return value


def parse_node_names(value: object) -> list[str]:
    """`h1`, `h1..h6`, `h1, h3..h5`, or a list of those."""
    names: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        for part in item.split(",") if isinstance(item, str) else [item]:
            part = part.strip() if isinstance(part, str) else part
            match = _HOST_RANGE.fullmatch(part) if isinstance(part, str) else None
            if match is None:
                names.append(parse_node_name(part))
                continue
            first, last = int(match[1]), int(match[2])
            if last < first:
                raise ValueError(f"the range {part} runs backwards: write h{last}..h{first}")
            if len(names) + last - first >= MAX_NODES:
                raise ValueError(f"the range {part} passes the limit of {MAX_NODES:,} nodes")
            names.extend(f"h{number}" for number in range(first, last + 1))
    if not names:
        raise ValueError("the list is empty: name a host")
    return names


AS_SIZE = PlainSerializer(units.exact_size)
AS_TIME = PlainSerializer(units.exact_time)
AS_RATE = PlainSerializer(units.exact_rate)
READ_SWITCHABLE = BeforeValidator(_read_switchable)
WRITE_OFF = WrapSerializer(lambda value, serialize: "off" if value is None else serialize(value))

BufferSize = Annotated[int, size(0, 10**10), AS_SIZE]
Time = Annotated[int, bounded(units.parse_time, 0, MAX_DURATION_PS, units.exact_time), AS_TIME]
Delay = Annotated[int, bounded(units.parse_time, 0, SECOND, units.exact_time), AS_TIME]
Period = Annotated[int, bounded(units.parse_time, 100_000, MAX_DURATION_PS, units.exact_time), AS_TIME]
Rate = Annotated[int, bounded(units.parse_rate, 10**5, 10**13, units.exact_rate), AS_RATE]
Probability = Annotated[float, BeforeValidator(units.parse_probability)]
Alpha = Annotated[float, bounded(units.parse_ratio, 1 / 1024, 1024)]
Dscp = Annotated[int, count(0, 63)]
Priority = Annotated[int, count(0, roce.PRIORITIES - 1)]
Cable = Annotated[
    float, bounded(units.parse_length, 0, 10**7, "{}m".format), PlainSerializer(lambda metres: f"{metres!r}m")
]
Text = Annotated[str, BeforeValidator(parse_text)]
Name = Annotated[str, BeforeValidator(parse_name)]
NodeName = Annotated[str, BeforeValidator(parse_node_name)]
LinkEnds = Annotated[tuple[Text, Text], BeforeValidator(parse_node_pair)]
