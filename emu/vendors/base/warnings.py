"""Collects a reader's warnings, and words the ones that all readers share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from emu.vendors.base.model import UnreadStatement
from emu.wording import listed

MINOR_START = "Left out, as minor or in force on no port"
_MOST_SENTENCES = 12


class Warnings(list[str]):
    """Holds each message once, as a sentence, however many ports give rise to it."""

    def __init__(self) -> None:
        super().__init__()
        self.doubts: list[str] = []  # those that put PFC in doubt
        self.has_undefined = False

    def add(self, message: str, is_doubt: bool = False) -> None:
        sentence = f"{message[0].upper()}{message[1:]}."
        if sentence not in self:
            self.append(sentence)
            self.doubts += [sentence] * is_doubt

    def undefined(self, kind: str, name: str, line: int | None) -> None:
        self.has_undefined = True
        start = f"The {kind} {name} is used but not defined"
        if not any(message.startswith(start) for message in self):
            self.add(f"{start} (line {line}): the file may be cut short")


def shown(name: str) -> str:
    """The name of a profile or port, fit for a message."""
    return ascii(name[:60])


def undefined(what: str, name: str, line: int | None) -> str:
    return f"line {line}: {what} {shown(name)} is not defined, so it is ignored. The file may be cut short"


def sentences(warnings: Iterable[str]) -> list[str]:
    """Each once, as every port would repeat them."""
    return [f"{warning[0].upper()}{warning[1:]}." for warning in dict.fromkeys(warnings)]


def by_keyword(unread: Iterable[UnreadStatement]) -> dict[tuple[str, bool], list[int]]:
    """The lines of each keyword, and whether they are minor."""
    lines = defaultdict(list)
    for each in sorted(set(unread)):
        lines[each.keyword, each.is_minor].append(each.line)
    return lines


def unread_warnings(unread: Iterable[UnreadStatement]) -> Iterator[str]:
    """A sentence for each keyword that may matter, and one for all the minor ones."""
    serious = []
    minor: dict[str, dict[str, list[int]]] = defaultdict(dict)  # by the first word, and then the others
    for (keyword, is_minor), lines in by_keyword(unread).items():
        if is_minor:
            first, _, others = keyword.partition(" ")
            minor[first][others] = lines
        else:
            serious.append(f"`{keyword}` ({listed([f'line {line}' for line in lines])})")
    for group in [[each] for each in serious] if len(serious) <= _MOST_SENTENCES else [serious]:
        yield f"Not understood or not modelled, and so left out: {', '.join(group)}."
    if minor:
        yield f"{MINOR_START}: {'; '.join(_family(*each) for each in minor.items())}."


def _family(first: str, lines_of: dict[str, list[int]]) -> str:
    lines = sorted({line for lines in lines_of.values() for line in lines})
    others = ", ".join(filter(None, lines_of))
    return f"`{f'{first} {others}'.strip()}` (line {lines[0]}{f' and {len(lines) - 1:,} more' * (len(lines) > 1)})"
