"""A data file that a scenario names.

A scenario may come from someone else, and name any path. So a message quotes only a file in the scenario's own folder.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from emu.errors import InputError
from emu.scenario.files.text import line_error, read_text
from emu.scenario.limits import MAX_DATA_FILE_BYTES, MAX_LINE_LENGTH
from emu.sudo import is_input_file

Row = tuple[int, list[str]]  # a line's number, and its cells
_FILLED_LINE = re.compile(r'^[ \t,;"]*[^\s,;"].*', re.M)
_COMMENT = re.compile(r"#|//")
_WITHHELD = "a value here is wrong. Move the file into the scenario's folder to see which: no other file is quoted"


class LayoutError(ValueError):
    """Its message holds nothing from the file, so it can be shown for any file."""


@dataclass(frozen=True)
class DataFile:
    path: Path
    text: str
    may_quote: bool

    @classmethod
    def read(cls, folder: Path, name: str) -> "DataFile":
        path = folder / name
        if not is_input_file(path):
            raise ValueError(f"there is no file {path} that you may read (a path is taken from the scenario's folder)")
        is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
        return cls(path, read_text(path, MAX_DATA_FILE_BYTES), is_inside)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers. One at a time, so that a limit can end the reading."""
        number, counted_to = 1, 0
        for line in _FILLED_LINE.finditer(self.text):
            number += self.text.count("\n", counted_to, line.start())
            counted_to = line.start()
            if line.end() - line.start() > MAX_LINE_LENGTH:
                raise self.error(number, f"this line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
            yield number, line[0]

    def words(self) -> Iterator[Row]:
        """The lines split at white space, without comments."""
        split = ((number, _COMMENT.split(line, 1)[0].split()) for number, line in self.lines())
        return (row for row in split if row[1])

    def error(self, number: int, cause: str | ValueError) -> InputError:
        """A cause that may hold the file's text must come as a ValueError."""
        is_shown = self.may_quote or isinstance(cause, str | LayoutError)
        return line_error(self.path, number, cause if is_shown else _WITHHELD)

    @contextmanager
    def blaming(self, number: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(number, error) from None

    def column(self, titles: list[str], position: int) -> str:
        """How a message names it."""
        return repr(titles[position][:60]) if self.may_quote else f"column {position + 1}"

    def declared_rows(self, rows: Iterator[Row], count: int, noun: str, notes: list[str]) -> list[Row]:
        """The ns-3 model's files announce their length, and its own readers stop there."""
        taken = list(islice(rows, count))
        if len(taken) < count:
            declared = f"{count:,}" if self.may_quote else "more"
            raise InputError(f"{self.path}: it holds {len(taken):,} {noun} but declares {declared}: is it cut short?")
        if rest := next(rows, None):
            notes.append(
                f"{self.path.name} declares {count:,} {noun}, which were read. The rest, from line {rest[0]}, was not."
            )
        return taken
