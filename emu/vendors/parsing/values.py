"""Parses numbers and keywords. An error names the setting and never shows its value, which could be a secret."""

import re
from collections.abc import Collection

from emu.vendors.base.model import ConfigError, ConfigValue

MAX_BYTES = 2**32 - 1
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


def parse_int(text: str, setting: str, maximum: int, line: int | None, minimum: int = 0) -> ConfigValue[int]:
    text = text.strip()
    if not _INTEGER.fullmatch(text) or not minimum <= int(text) <= maximum:
        raise ConfigError(f"{setting} must be a whole number from {minimum} to {maximum}", line)
    return ConfigValue(int(text), line)


def parse_int_list(text: str, setting: str, maximum: int, line: int | None) -> list[int]:
    """The numbers in a list such as `0,3-4`, sorted."""
    numbers: set[int] = set()
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= maximum:
            raise ConfigError(f"{setting} takes numbers from 0 to {maximum}, as in 3 or 0,3-4", line)
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def parse_choice(text: str, setting: str, choices: Collection[str], line: int | None) -> str:
    if text.lower() not in choices:
        raise ConfigError(f"{setting} must be one of {', '.join(choices)}", line)
    return text.lower()
