"""Counts the netns runs that fell behind during a test and were repeated. conftest.py prints the totals."""

import re

_counts = []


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
