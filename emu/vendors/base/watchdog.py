"""The PFC watchdog, whose times every vendor gives in its own way."""

from emu.core.time import MILLISECOND
from emu.vendors.base.model import ConfigValue, Watchdog


def watchdog_of(detect_ms: ConfigValue[float], restore_ms: ConfigValue[float]) -> Watchdog:
    detect_ps, restore_ps = (
        ConfigValue(round(each.value * MILLISECOND), each.line, each.default) for each in (detect_ms, restore_ms)
    )
    return Watchdog(detect_ps, restore_ps)


def polls_ms(interval_ms: ConfigValue[int], polls: ConfigValue[int]) -> ConfigValue[float]:
    """How long so many polls take. It counts as assumed if either factor is."""
    return ConfigValue(
        interval_ms.value * polls.value, polls.line or interval_ms.line, polls.default or interval_ms.default
    )


def in_ms(time_ms: ConfigValue[int]) -> ConfigValue[float]:
    return ConfigValue(float(time_ms.value), time_ms.line, time_ms.default)


def other_action(line: int | None) -> str:
    return f"line {line}: the PFC watchdog's action is not `drop`, and emu's watchdog always drops"
