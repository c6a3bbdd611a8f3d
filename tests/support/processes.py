"""A command in the background, and the processes that it makes."""

import os
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

from tests.support.common import EMU


def marked_commands(mark):
    command_lines = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (folder / "environ").read_bytes():
                command_lines.append((folder / "cmdline").read_text())
    return command_lines


class BackgroundCommand:
    """Runs emu in the background. A mark in the environment identifies its descendants, in any namespace."""

    def __init__(self, *arguments):
        self._mark = uuid.uuid4().hex
        environment = os.environ | {"EMU_TEST_MARK": self._mark}
        self.process = subprocess.Popen(
            [*EMU, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def commands(self):
        return marked_commands(self._mark)

    def has_nodes(self):
        return any("mininet:" in line for line in self.commands())


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
