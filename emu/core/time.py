"""Fabric time is an integer count of picoseconds, so that event order never depends on rounding."""

from typing import Final

from mypy_extensions import i64

NANOSECOND: Final = 1_000
MICROSECOND: Final = 1_000_000
MILLISECOND: Final = 1_000_000_000
SECOND: Final = 1_000_000_000_000
NEVER: Final = 4_000_000_000_000_000_000  # 46 days; a sum of two still fits 64 bits


def wire_time_ps(wire_bytes: i64, rate_bps: float) -> i64:
    return int(float(wire_bytes) * 8e12 / rate_bps + 0.5)
