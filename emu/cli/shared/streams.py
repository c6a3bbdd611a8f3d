"""Standard output and error that cannot stop a command: it still writes its files when `| head` has gone."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from emu.errors import InputError


class _Descriptor(io.FileIO):
    """After the first failed write, everything goes to the null device."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            self.error = error
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), self.fileno())
            return super().write(content)


def _guarded(stream: TextIO, errors: str) -> tuple[TextIO, _Descriptor | None]:
    if not isinstance(stream, io.TextIOWrapper):
        return stream, None
    stream.reconfigure(errors=errors)
    if stream.isatty():
        return stream, None
    descriptor = _Descriptor(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(descriptor), stream.encoding, errors, line_buffering=True), descriptor


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Raises at the end if standard output could not be written. A reader that has seen enough is no error."""
    sys.stdout, output = _guarded(sys.stdout, "replace")  # for a name that the terminal's encoding lacks
    sys.stderr, _ = _guarded(sys.stderr, "backslashreplace")
    try:
        yield
    except SystemExit:
        if output:
            sys.stdout.flush()
            if output.error and not isinstance(output.error, BrokenPipeError):
                raise InputError(f"cannot write to standard output: {output.error.strerror}") from None
        raise
