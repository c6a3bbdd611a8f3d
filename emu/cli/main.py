"""The entry point. It imports nothing at first, so that even the earliest Ctrl-C ends quietly."""

import os
import sys

INTERRUPTED = 130


def main() -> None:
    # Bytecode that root wrote into a user's venv would keep them from removing it.
    sys.dont_write_bytecode |= "SUDO_UID" in os.environ
    try:
        from emu.cli.app import run_app

        run_app()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
