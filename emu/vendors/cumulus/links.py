"""Reads what NVUE says of each port's link: its speed, breakout, state and description."""

import re

from emu.vendors.base.model import ConfigValue, Interface
from emu.vendors.cumulus.switch import NvueSwitch
from emu.vendors.parsing.tree import ConfigNode

_FRONT_PANEL = re.compile(r"swp[0-9]+(s[0-9]+)?")


def is_front_panel(switch: NvueSwitch, name: str) -> bool:
    is_split = any(breakout.name != "1x" for breakout in switch.interfaces[name]["link"]["breakout"])
    return bool(_FRONT_PANEL.fullmatch(name)) and not is_split


def read_interface(switch: NvueSwitch, name: str) -> Interface:
    port, bond = switch.interfaces[name], switch.bond_of.get(name, ConfigNode(""))
    is_down = any(interface["link"]["state"].text == "down" for interface in (port, bond))
    return Interface(port.line or bond.line, (port["description"] or bond["description"]).text, is_shut_down=is_down)


def read_rate_bps(switch: NvueSwitch, name: str) -> ConfigValue[int] | None:
    """The port's own speed, or that of a breakout such as 4x25G."""
    speed, breakouts = switch.interfaces[name]["link"]["speed"], switch.interfaces[re.sub(r"s\d+$", "", name)]
    for text, line in [
        (speed.text, speed.line),
        *((breakout.name, breakout.line) for breakout in breakouts["link"]["breakout"]),
    ]:
        if match := re.fullmatch(r"(?:\dx)?([1-9][0-9]{0,5})([MG])", text or ""):
            return ConfigValue(int(match[1]) * (10**9 if match[2] == "G" else 10**6), line)
    return None
