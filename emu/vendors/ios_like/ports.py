"""The ports of an IOS-like configuration (EOS, NX-OS, OS10), and what it says of their links."""

import re
from collections.abc import Iterable
from dataclasses import replace

from emu.vendors.base.model import FRAMING_BYTES, ConfigValue, Interface, PortQos, frame_bytes
from emu.vendors.ios_like.port_names import PortNames
from emu.vendors.ios_like.sections import PORT_SETTINGS, Section, last_statement, statement_in_force

_BREAKOUT = re.compile(
    r"(?:interface breakout|port) (?:module (\d+) port ([\d,-]+)|(\S+)) (?:map|mode Eth) ([1-9]\d{0,3})g-\dx", re.I
)


def port_layers(top: Section, names: PortNames) -> dict[str, list[Section]]:
    """For each port, the sections that configure it: its port-channel, whose settings win, and then the port.

    A port-channel with no member counts as a port.
    """
    interfaces = top.sections("interface")
    layers = {}
    channels = set()
    for name, port in interfaces.items():
        membership = port.get("channel")
        channel = f"{names.channel}{membership.number('channel-group')}" if membership else ""
        channels.add(channel)
        layers[name] = [interfaces[channel], port] if channel in interfaces else [port]
    return {
        name: stack
        for name, stack in layers.items()
        if name not in channels and (name.startswith(names.ethernet) or has_qos_settings(stack))
    }


def has_qos_settings(layers: Iterable[Section]) -> bool:
    link_keys = {*PORT_SETTINGS, "template"}
    return any(
        not child.values
        or (child.name not in link_keys and not child.values[-1].prefix)  # an inner section, or a setting
        for layer in layers
        for child in layer
    )


def read_hostname(top: Section) -> str | None:
    statement = top.get("hostname")
    return statement.words[1] if statement else None


def is_routed_port(layers: list[Section]) -> bool:
    mode = last_statement(layers, "switchport")
    return bool(mode and mode.prefix)


def read_interface(name: str, layers: list[Section], is_shut_by_default: bool = False) -> Interface:
    """A port's own description wins over its port-channel's. Shutting down either one stops the port."""
    port = next(layer for layer in layers if layer.name == name)
    description = statement_in_force([port, *layers], "description")
    states = [last_statement([port, *layers], "shutdown"), statement_in_force(layers[:1], "shutdown")]
    is_shut_down = any(not state.prefix for state in states if state) if any(states) else is_shut_by_default
    text = " ".join(description.words[1:]) if description else None
    return Interface(port.opener.line, text, is_shut_down=is_shut_down, is_routed=is_routed_port(layers))


def with_link(
    port: PortQos, name: str, layers: list[Section], top: Section, uncounted_bytes: int = FRAMING_BYTES
) -> PortQos:
    """Adds the speed and the MTU. `uncounted_bytes` are the header bytes that this system's MTU leaves out."""
    mtu = statement_in_force(layers, "mtu")
    mtu_bytes = mtu.at_line(mtu.number("mtu")) if mtu else None
    port_sections = [layer for layer in layers if layer.name == name]
    rate_bps = _rate_bps([*port_sections, *layers]) or _breakout_rate_bps(name, top)
    return replace(
        port, rate_bps=rate_bps, mtu_bytes=mtu_bytes, max_frame_bytes=frame_bytes(mtu_bytes, uncounted_bytes)
    )


def _rate_bps(layers: list[Section]) -> ConfigValue[int] | None:
    """From `speed 100000`, `speed 400g-8` or `speed forced 25gfull`."""
    statement = statement_in_force(layers, "speed")
    match = statement and re.match(r"speed (?:forced |auto )?([1-9]\d{0,6})(g?)", statement.text, re.I)
    return statement.at_line(int(match[1]) * 10 ** (9 if match[2] else 6)) if statement and match else None


def _breakout_rate_bps(name: str, top: Section) -> ConfigValue[int] | None:
    """From `interface breakout ... map 25g-4x`, or `port 1/1/1 mode Eth 25g-4x` in a port group of OS10."""
    numbers = re.findall(r"\d+", name)
    for statement in reversed(top.standing("breakout")):
        match = _BREAKOUT.fullmatch(statement.text)
        if match is None:
            continue
        if match[3]:
            fits = "/".join(numbers[:3]) == match[3]
        else:
            fits = (
                len(numbers) == 3
                and numbers[0] == match[1]
                and int(numbers[1]) in statement.numbers("port", 999, "map")
            )
        if fits:
            return statement.at_line(int(match[4]) * 10**9)
    return None
