"""The PFC watchdog, whose times every vendor gives in its own way."""

from emu.core.time import MILLISECOND
from emu.vendors.base.model import Sourced, Watchdog


def watchdog_of(detect_ms: Sourced[float], restore_ms: Sourced[float]) -> Watchdog:
    detect_ps, restore_ps = (
        Sourced(round(each.value * MILLISECOND), each.line, each.default) for each in (detect_ms, restore_ms)
    )
    return Watchdog(detect_ps, restore_ps)


def polls_ms(interval_ms: Sourced[int], polls: Sourced[int]) -> Sourced[float]:
    """How long so many polls take. It counts as assumed if either factor is."""
    return Sourced(
        interval_ms.value * polls.value, polls.line or interval_ms.line, polls.default or interval_ms.default
    )


def in_ms(time_ms: Sourced[int]) -> Sourced[float]:
    return Sourced(float(time_ms.value), time_ms.line, time_ms.default)


def other_action(line: int | None) -> str:
    return f"line {line}: the PFC watchdog's action is not `drop`, and emu's watchdog always drops"
