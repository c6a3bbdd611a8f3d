"""Converts between a cable's length and its propagation delay."""

from emu.core.time import SECOND

_METRES_PER_SECOND = 1.98e8  # the speed of a signal in a cable


def cable_delay_ps(length_m: float) -> int:
    return round(length_m * SECOND / _METRES_PER_SECOND)


def cable_length_m(delay_ps: int) -> float:
    return delay_ps * _METRES_PER_SECOND / SECOND
