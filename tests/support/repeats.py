"""Counts the netns runs that fell behind during a test and were repeated. conftest.py prints the totals."""

import functools
import os
import re
import tempfile

_LATE = "strayed from fabric time|the driver was behind|late in fabric time"
_counts = []


def retry_if_late(test):
    """For a test that gives --dilation. emu then makes one attempt, so the test gets the three that others have."""

    @functools.wraps(test)
    def with_three_attempts(*arguments, **fixtures):
        for _ in range(2):
            try:
                return test(*arguments, **fixtures)
            except AssertionError as error:
                if not re.search(_LATE, " ".join(str(error).split())):
                    raise
            add(1)
            os.chdir(tempfile.mkdtemp(dir="."))
        return test(*arguments, **fixtures)

    return with_three_attempts


def add(count):
    _counts.append(count)


def add_from_notes(stderr):
    """For a run in another process, count the notes that emu printed."""
    add(len(re.findall(r"Repeating\s+it\s+at\s+dilation", stderr or "")))


def take():
    """The count since the last call."""
    total = sum(_counts)
    _counts.clear()
    return total
