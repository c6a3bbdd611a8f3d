"""The PFC watchdog as EOS and NX-OS configure it: for the whole switch, and then by port."""

import re

from emu.vendors.base.model import ConfigValue, Watchdog
from emu.vendors.base.warnings import Warnings
from emu.vendors.base.watchdog import other_action, polls_ms, watchdog_of
from emu.vendors.ios.sections import Section, latest, setting
from emu.vendors.ios.statements import Statement

_EOS = "priority-flow-control pause watchdog"
EOS_SWITCH = {
    "timeout": f"{_EOS} default timeout",
    "recovery-time": f"{_EOS} default recovery-time",
    "watchdog action": f"{_EOS} action",
}
EOS_PORT = {"watchdog": f"{_EOS}$", "watchdog timer": f"{_EOS} port timer", "watchdog action": f"{_EOS} port action"}
NXOS_PORT = {"watchdog": "priority-flow-control watch-dog-interval( on| off)?"}
NXOS_SWITCH = {
    **NXOS_PORT,
    "interval": "priority-flow-control watch-dog interval",
    "shutdown-multiplier": "priority-flow-control watch-dog shutdown-multiplier",
    "multiplier": "priority-flow-control auto-restore multiplier",
}


def of_eos(top: Section, layers: list[Section], warnings: Warnings) -> Watchdog | None:
    """A timeout turns it on for every port that does not opt out."""
    state, timer = latest(layers, "watchdog"), setting(layers, "watchdog timer")
    detect_ms, restore_ms = (
        _seconds_as_ms(timer if timer and key in timer.words else top.get(key), key)
        for key in ("timeout", "recovery-time")
    )
    if detect_ms is None or (state and state.prefix):
        return None
    action = setting([*layers, top], "watchdog action")
    if action and action.after("action")[0] != "drop":
        warnings.add(other_action(action.line))
    return watchdog_of(detect_ms, restore_ms or ConfigValue(detect_ms.value, default="as long as the timeout"))


def _seconds_as_ms(statement: Statement | None, keyword: str) -> ConfigValue[float] | None:
    if statement is None:
        return None
    text = statement.after(keyword)[0]
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,6})?", text):
        raise statement.error(f"the watchdog's {keyword} needs a number of seconds, such as 0.2")
    return statement.gives(float(text) * 1000) if float(text) else None


def of_nxos(top: Section, layers: list[Section]) -> Watchdog | None:
    """Each port turns it on, and the switch can turn it off for all."""
    own = setting(layers, "watchdog")
    if own is None or not own.has("on") or own.has("disable-action"):
        return None
    if (everywhere := top.get("watchdog")) and not everywhere.has("on"):
        return None

    def number(keyword: str, default: int) -> ConfigValue[int]:
        given = top.get(keyword)
        found = given.optional(keyword, 1000) if given else None
        return found if found and found.value else ConfigValue(default, default="NX-OS's default")

    interval_ms, polls = number("interval", 100), number("shutdown-multiplier", 1)
    if (own_polls := own.optional("interface-multiplier", 1000)) and own_polls.value:
        polls = own_polls
    return watchdog_of(polls_ms(interval_ms, polls), polls_ms(interval_ms, number("multiplier", 10)))
