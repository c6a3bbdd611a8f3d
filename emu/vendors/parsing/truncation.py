"""Signs that a file was cut short."""

from collections.abc import Iterator
from contextlib import contextmanager

from emu.vendors.base.model import ConfigError


def last_line(lines: list[str]) -> int:
    """The number of the last line that is not blank, or 0."""
    return next((number for number in range(len(lines), 0, -1) if lines[number - 1].strip()), 0)


@contextmanager
def suspect_truncation(lines: list[str]) -> Iterator[None]:
    """Adds a hint to an error in the last line. In a format with no end marker, that is the only sign of truncation."""
    try:
        yield
    except ConfigError as error:
        onwards = lines[(error.line or 1) - 1 : last_line(lines) - 1]
        is_last = error.line and all(line.rstrip().endswith("\\") for line in onwards)
        if not is_last or "cut short" in str(error):
            raise
        raise ConfigError(f"{error}. This is the last line, so the file may be cut short", error.line) from None
