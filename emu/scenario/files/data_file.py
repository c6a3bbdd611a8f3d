"""A data file that a scenario names.

A scenario may come from someone else, and name any path.
To keep other files private, an error quotes only a file in the scenario's own folder.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from emu.errors import InputError
from emu.scenario.files.text import line_error, read_text
from emu.scenario.limits import MAX_DATA_FILE_BYTES, MAX_LINE_LENGTH
from emu.sudo import is_input_file

_NONBLANK_LINE = re.compile(r'^[ \t,;"]*[^\s,;"].*', re.M)
_COMMENT = re.compile(r"#|//")
_UNQUOTED_CAUSE = (
    "a value here is wrong. To see which, move the file into the scenario's folder: no other file is quoted"
)


class Row(NamedTuple):
    line: int
    cells: list[str]


class FormatError(ValueError):
    """An error whose message quotes nothing from the file, and so can be shown for any file."""


@dataclass(frozen=True)
class DataFile:
    path: Path
    text: str
    may_quote: bool  # whether messages may show its text

    @classmethod
    def read(cls, folder: Path, name: str) -> "DataFile":
        path = folder / name
        if not is_input_file(path):
            raise ValueError(f"there is no file {path} that you may read (paths are relative to the scenario's folder)")
        is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
        return cls(path, read_text(path, MAX_DATA_FILE_BYTES), is_inside)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers. It is lazy, so that a limit can stop the reading early."""
        line_number, counted_to = 1, 0
        for line in _NONBLANK_LINE.finditer(self.text):
            line_number += self.text.count("\n", counted_to, line.start())
            counted_to = line.start()
            if line.end() - line.start() > MAX_LINE_LENGTH:
                raise self.error(line_number, f"this line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
            yield line_number, line[0]

    def split_lines(self) -> Iterator[Row]:
        """The lines split at white space, without comments."""
        rows = (Row(line_number, _COMMENT.split(line, 1)[0].split()) for line_number, line in self.lines())
        return (row for row in rows if row.cells)

    def error(self, line_number: int, cause: str | ValueError) -> InputError:
        """Pass a cause that may quote the file as a ValueError, so that it is hidden unless `may_quote` is set."""
        is_shown = self.may_quote or isinstance(cause, str | FormatError)
        return line_error(self.path, line_number, cause if is_shown else _UNQUOTED_CAUSE)

    @contextmanager
    def errors_at(self, line_number: int) -> Iterator[None]:
        """Report any ValueError as an error at this line."""
        try:
            yield
        except ValueError as error:
            raise self.error(line_number, error) from None

    def column_label(self, header: list[str], position: int) -> str:
        """How a message refers to a column: by its name, or by its number if the file may not be quoted."""
        return repr(header[position][:60]) if self.may_quote else f"column {position + 1}"

    def take_declared_rows(self, rows: Iterator[Row], count: int, noun: str, notes: list[str]) -> list[Row]:
        """Take as many rows as an ns-3 file declares. The simulators ignore the rest too."""
        taken = list(islice(rows, count))
        if len(taken) < count:
            declared = f"{count:,}" if self.may_quote else "more"
            raise InputError(
                f"{self.path}: the file holds {len(taken):,} {noun} but declares {declared}: is it cut short?"
            )
        if rest := next(rows, None):
            unread = f"The rest, from line {rest.line}, was not."
            notes.append(f"{self.path.name} declares {count:,} {noun}, which were read. {unread}")
        return taken
