"""The entry point. It imports nothing at first, so that even the earliest Ctrl-C ends quietly."""

import os
import signal
import sys

INTERRUPTED = 130


def main() -> None:
    # Bytecode that root wrote into a user's venv would keep them from removing it.
    sys.dont_write_bytecode |= "SUDO_UID" in os.environ
    # A job that a script started in the background inherits SIGINT as ignored, and could then only be killed.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        from emu.cli.app import run_app

        run_app()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
