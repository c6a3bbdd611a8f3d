"""Reads NX-OS's PFC watchdog, which is set for the whole switch and then by port."""

from emu.vendors.base.model import ConfigValue, Watchdog
from emu.vendors.base.watchdog import make_watchdog, polling_time_ms
from emu.vendors.ios_like.sections import Section, statement_in_force

PORT_WATCHDOG = {"watchdog": "priority-flow-control watch-dog-interval( on| off)?"}
SWITCH_WATCHDOG = {
    **PORT_WATCHDOG,
    "interval": "priority-flow-control watch-dog interval",
    "shutdown-multiplier": "priority-flow-control watch-dog shutdown-multiplier",
    "multiplier": "priority-flow-control auto-restore multiplier",
}


def read_watchdog(top: Section, layers: list[Section]) -> Watchdog | None:
    """Each port turns the watchdog on for itself, and the switch can turn it off for all."""
    on_port = statement_in_force(layers, "watchdog")
    if on_port is None or not on_port.has("on") or on_port.has("disable-action"):
        return None
    if (on_switch := top.get("watchdog")) and not on_switch.has("on"):
        return None

    def number(keyword: str, default: int) -> ConfigValue[int]:
        given = top.get(keyword)
        value = given.optional_number(keyword, 1000) if given else None
        return value if value and value.value else ConfigValue(default, default="NX-OS's default")

    interval_ms, polls = number("interval", 100), number("shutdown-multiplier", 1)
    if (port_polls := on_port.optional_number("interface-multiplier", 1000)) and port_polls.value:
        polls = port_polls
    return make_watchdog(polling_time_ms(interval_ms, polls), polling_time_ms(interval_ms, number("multiplier", 10)))
