"""Small pieces of English that messages share."""

from collections.abc import Iterable, Sequence
from itertools import groupby

MAX_LISTED = 4


def listed(names: Sequence[str]) -> str:
    if len(names) > MAX_LISTED:
        return f"{', '.join(names[: MAX_LISTED - 1])} and {len(names) - MAX_LISTED + 1:,} more"
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def ranges(numbers: Iterable[int]) -> str:
    """Such as `3, 4, 24-31`."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(sorted(numbers)), lambda n: n[1] - n[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def wall_time(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
