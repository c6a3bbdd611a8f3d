"""Reads a configuration and then changes to it as one text, as a switch would take them."""

import re
from bisect import bisect_left
from dataclasses import fields, is_dataclass, replace
from itertools import accumulate
from typing import Any

from emu.vendors.junos.tree import parse


class JoinedFiles:
    def __init__(self, system: str, files: list[list[str]]) -> None:
        self.lines: list[str] = list(files[0])
        lengths = [len(files[0])]
        self._skipped = [0]
        for lines in files[1:]:
            lead = _replaced_profiles(lines) if system == "junos" else []
            self.lines += [*lead, *lines]
            lengths.append(len(lead) + len(lines))
            self._skipped.append(len(lead))
        self._ends = list(accumulate(lengths))

    def place_of(self, line: int) -> tuple[int, int]:
        """The index of the file that a line of the whole is in, and its number there."""
        index = min(bisect_left(self._ends, line), len(self._ends) - 1)
        return index, line - (self._ends[index - 1] if index else 0) - self._skipped[index]

    def renumbered(self, value: Any) -> Any:
        """What was read, with each line's number that in its own file."""
        if isinstance(value, str):
            return re.sub(r"(?<=\b[Ll]ine )\d+", lambda number: str(self.place_of(int(number[0]))[1]), value)
        if isinstance(value, list):
            return [self.renumbered(each) for each in value]
        if isinstance(value, dict):
            return {key: self.renumbered(each) for key, each in value.items()}
        if not is_dataclass(value) or isinstance(value, type):
            return value
        found = {each.name: getattr(value, each.name) for each in fields(value)}
        return replace(
            value,
            **{
                name: self.place_of(each)[1] if each and name.endswith("line") else self.renumbered(each)
                for name, each in found.items()
            },
        )


def _replaced_profiles(lines: list[str]) -> list[str]:
    """On Junos `set` adds to a list, but a change that gives a drop profile's points means them to be the only ones."""
    profiles = parse(lines)[0].under("class-of-service", "drop-profiles")
    return ["top", *(f'delete class-of-service drop-profiles "{name}"' for name in profiles)]
