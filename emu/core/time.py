"""Time in the emulated fabric.

A time is always an integer count of picoseconds, so the order of events never depends on floating-point rounding.
"""

from typing import Final

from mypy_extensions import i64

NANOSECOND: Final = 1_000
MICROSECOND: Final = 1_000_000
MILLISECOND: Final = 1_000_000_000
SECOND: Final = 1_000_000_000_000
# 46 days. A sum of two still fits 64 bits. As a number of bytes or of events, it means that there is no limit.
NEVER: Final = 4_000_000_000_000_000_000


def wire_time_ps(wire_bytes: i64, rate_bps: float) -> i64:
    """The serialisation delay of this many bytes, to the nearest picosecond."""
    return int(float(wire_bytes) * 8e12 / rate_bps + 0.5)
