"""Splits commands into words as a shell would. Nothing is executed."""

import re
from collections.abc import Iterator, Sequence

from emu.vendors.base.model import ConfigError

# An apostrophe within a word, as in a description that was typed unquoted, opens no quotation.
_PIECE = re.compile(
    r"""(?P<gap>[^\S\n]+|\\[^\S\n]*\n)
      | (?P<end>\n|\Z|(?<!\S)\#[^\n]*\n?)
      | (?P<separator>[;&|]+)
      | (?<!\w)'(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*)"
      | \\(?P<escaped>.)
      | (?P<plain>[^\s'"\\;&|]+|(?<=\w)')""",
    re.X | re.S,
)


def split_commands(lines: Sequence[tuple[int, str]], start: re.Pattern[str]) -> Iterator[tuple[int, list[str]]]:
    """Each command's line number and words.

    Only a line that matches `start` begins a command, so that a stray quote in a banner does no harm.
    """
    text = "\n".join(line for _, line in lines)
    position = line_start = 0
    for number, line in lines:
        if line_start >= position and start.match(line):
            commands, position = _split(text, line_start, number)
            yield from ((number, words) for words in commands if words)
        line_start += len(line) + 1


def _split(text: str, position: int, line: int) -> tuple[list[list[str]], int]:
    commands: list[list[str]] = [[]]
    in_word = False
    while piece := _PIECE.match(text, position):
        kind, position = piece.lastgroup or "", piece.end()
        if kind == "end":
            return commands, position
        if kind == "gap" and "\n" in piece[0] and not text[position:].strip():
            break
        if kind == "separator":
            commands.append([])
        elif kind != "gap":
            commands[-1].append((commands[-1].pop() if in_word else "") + piece[kind])
        in_word = kind not in ("gap", "separator")
    raise ConfigError("the file is cut short: a quotation or continued line that begins here never ends", line)
