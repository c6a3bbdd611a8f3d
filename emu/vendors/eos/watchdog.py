"""Reads EOS's PFC watchdog, which is set for the whole switch and then by port."""

import re

from emu.vendors.base.model import ConfigValue, Watchdog
from emu.vendors.base.warnings import Warnings
from emu.vendors.base.watchdog import make_watchdog, watchdog_action_warning
from emu.vendors.ios_like.sections import Section, last_statement, statement_in_force
from emu.vendors.ios_like.statements import Statement

_COMMAND = "priority-flow-control pause watchdog"
SWITCH_WATCHDOG = {
    "timeout": f"{_COMMAND} default timeout",
    "recovery-time": f"{_COMMAND} default recovery-time",
    "watchdog action": f"{_COMMAND} action",
}
PORT_WATCHDOG = {
    "watchdog": f"{_COMMAND}$",
    "watchdog timer": f"{_COMMAND} port timer",
    "watchdog action": f"{_COMMAND} port action",
}


def read_watchdog(top: Section, layers: list[Section], warnings: Warnings) -> Watchdog | None:
    """A timeout turns the watchdog on for every port that does not opt out."""
    state, timer = last_statement(layers, "watchdog"), statement_in_force(layers, "watchdog timer")
    detect_ms, restore_ms = (
        _seconds_as_ms(timer if timer and key in timer.words else top.get(key), key)
        for key in ("timeout", "recovery-time")
    )
    if detect_ms is None or (state and state.prefix):
        return None
    action = statement_in_force([*layers, top], "watchdog action")
    if action and action.after("action")[0] != "drop":
        warnings.add(watchdog_action_warning(action.line))
    return make_watchdog(detect_ms, restore_ms or ConfigValue(detect_ms.value, default="the same as the timeout"))


def _seconds_as_ms(statement: Statement | None, keyword: str) -> ConfigValue[float] | None:
    if statement is None:
        return None
    text = statement.after(keyword)[0]
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,6})?", text):
        raise statement.error(f"the watchdog's {keyword} needs a number of seconds, such as 0.2")
    return statement.at_line(float(text) * 1000) if float(text) else None
