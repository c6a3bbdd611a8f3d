"""Standard output and error that survive a failed write, so that a command still saves its files in `emu | head`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from emu.errors import InputError


class _FailSafeFile(io.FileIO):
    """After the first failed write, sends everything to the null device."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            self.error = error
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), self.fileno())
            return super().write(content)


def _guard(stream: TextIO, errors: str) -> tuple[TextIO, _FailSafeFile | None]:
    if not isinstance(stream, io.TextIOWrapper):
        return stream, None
    stream.reconfigure(errors=errors)
    if stream.isatty():
        return stream, None
    file = _FailSafeFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(file), stream.encoding, errors, line_buffering=True), file


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Raises InputError at the end if standard output could not be written. A closed pipe is not an error."""
    sys.stdout, output = _guard(sys.stdout, "replace")  # for characters that the terminal's encoding lacks
    sys.stderr, _ = _guard(sys.stderr, "backslashreplace")
    try:
        yield
    except SystemExit:
        if output:
            sys.stdout.flush()
            if output.error and not isinstance(output.error, BrokenPipeError):
                raise InputError(f"cannot write to standard output: {output.error.strerror}") from None
        raise
