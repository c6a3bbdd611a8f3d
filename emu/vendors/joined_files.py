"""Joins a configuration and later changes into one text, and maps its line numbers back to the separate files."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from itertools import accumulate
from typing import Any

from emu.vendors.base.config import SwitchConfig


class JoinedFiles:
    def __init__(self, files: list[list[str]], change_preamble: Callable[[list[str]], list[str]]) -> None:
        self.lines: list[str] = list(files[0])
        lengths = [len(files[0])]
        self._preamble_lengths = [0]
        for lines in files[1:]:
            preamble = change_preamble(lines)
            self.lines += [*preamble, *lines]
            lengths.append(len(preamble) + len(lines))
            self._preamble_lengths.append(len(preamble))
        self._last_lines = list(accumulate(lengths))

    def locate(self, line: int) -> tuple[int, int]:
        """For a line of the joined text: the index of its file, and its number in that file."""
        index = min(bisect_left(self._last_lines, line), len(self._last_lines) - 1)
        return index, line - (self._last_lines[index - 1] if index else 0) - self._preamble_lengths[index]

    def renumber(self, config: SwitchConfig) -> SwitchConfig:
        """Maps the numbers in a configuration's `line` fields and in its messages with `locate`."""
        renumbered: SwitchConfig = self._renumber(config)
        return renumbered

    def _renumber(self, value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"(?<=\b[Ll]ine )\d+", lambda number: str(self.locate(int(number[0]))[1]), value)
        if isinstance(value, list):
            return [self._renumber(item) for item in value]
        if isinstance(value, dict):
            return {key: self._renumber(item) for key, item in value.items()}
        if not is_dataclass(value) or isinstance(value, type):
            return value
        contents = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(
            value,
            **{
                name: self.locate(content)[1] if content and name.endswith("line") else self._renumber(content)
                for name, content in contents.items()
            },
        )
