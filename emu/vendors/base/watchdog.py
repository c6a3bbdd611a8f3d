"""Builds a PFC watchdog from the times in a file, which each vendor gives in its own way."""

from emu.core.time import MILLISECOND
from emu.vendors.base.model import ConfigValue, Watchdog


def make_watchdog(detect_ms: ConfigValue[float], restore_ms: ConfigValue[float]) -> Watchdog:
    detect_ps, restore_ps = (
        ConfigValue(round(time_ms.value * MILLISECOND), time_ms.line, time_ms.default)
        for time_ms in (detect_ms, restore_ms)
    )
    return Watchdog(detect_ps, restore_ps)


def polling_time_ms(interval_ms: ConfigValue[int], polls: ConfigValue[int]) -> ConfigValue[float]:
    """The time that this many polls take. The result counts as a default if either factor is one."""
    return ConfigValue(
        interval_ms.value * polls.value, polls.line or interval_ms.line, polls.default or interval_ms.default
    )


def as_float_ms(time_ms: ConfigValue[int]) -> ConfigValue[float]:
    return ConfigValue(float(time_ms.value), time_ms.line, time_ms.default)


def watchdog_action_warning(line: int | None) -> str:
    return f"line {line}: the PFC watchdog's action is not `drop`, but emu's watchdog always drops"
