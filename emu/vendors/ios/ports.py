"""The ports of an IOS-like configuration (EOS, NX-OS, OS10), and what it says of their links."""

import re
from collections.abc import Iterable
from dataclasses import replace

from emu.vendors.base.model import FRAMING_BYTES, ConfigValue, Interface, PortQos, frame_bytes
from emu.vendors.ios.sections import PORT_SETTINGS, PortNames, Section, latest, setting

_BREAKOUT = re.compile(
    r"(?:interface breakout|port) (?:module (\d+) port ([\d,-]+)|(\S+)) (?:map|mode Eth) ([1-9]\d{0,3})g-\dx", re.I
)


def port_layers(top: Section, names: PortNames) -> dict[str, list[Section]]:
    """Each port after its port-channel, whose settings win. A port-channel with no member stands for its ports."""
    interfaces = top.sections("interface")
    layers = {}
    joined = set()
    for name, port in interfaces.items():
        member = port.get("channel")
        channel = f"{names.channel}{member.number('channel-group')}" if member else ""
        joined.add(channel)
        layers[name] = [interfaces[channel], port] if channel in interfaces else [port]
    return {
        name: found
        for name, found in layers.items()
        if name not in joined and (name.startswith(names.ethernet) or has_qos(found))
    }


def has_qos(layers: Iterable[Section]) -> bool:
    plain = {*PORT_SETTINGS, "template"}
    return any(
        not child.values or (child.name not in plain and not child.values[-1].prefix)  # an inner section, or a setting
        for layer in layers
        for child in layer
    )


def hostname(top: Section) -> str | None:
    statement = top.get("hostname")
    return statement.words[1] if statement else None


def is_routed(layers: list[Section]) -> bool:
    mode = latest(layers, "switchport")
    return bool(mode and mode.prefix)


def interface(name: str, layers: list[Section], is_shut_by_default: bool = False) -> Interface:
    """A port's own description comes before its channel's. To shut either one stops the port."""
    own = next(layer for layer in layers if layer.name == name)
    description = setting([own, *layers], "description")
    states = [latest([own, *layers], "shutdown"), setting(layers[:1], "shutdown")]
    is_shut_down = any(not state.prefix for state in states if state) if any(states) else is_shut_by_default
    text = " ".join(description.words[1:]) if description else None
    return Interface(own.opener.line, text, is_shut_down=is_shut_down, is_routed=is_routed(layers))


def with_link(
    port: PortQos, name: str, layers: list[Section], top: Section, uncounted_bytes: int = FRAMING_BYTES
) -> PortQos:
    """Adds the speed and the MTU, which leaves `uncounted_bytes` of a frame out."""
    mtu = setting(layers, "mtu")
    mtu_bytes = mtu.gives(mtu.number("mtu")) if mtu else None
    own = [layer for layer in layers if layer.name == name]
    rate_bps = _rate_bps([*own, *layers]) or _breakout_rate_bps(name, top)
    return replace(
        port, rate_bps=rate_bps, mtu_bytes=mtu_bytes, max_frame_bytes=frame_bytes(mtu_bytes, uncounted_bytes)
    )


def _rate_bps(layers: list[Section]) -> ConfigValue[int] | None:
    """From `speed 100000`, `speed 400g-8` or `speed forced 25gfull`."""
    statement = setting(layers, "speed")
    match = statement and re.match(r"speed (?:forced |auto )?([1-9]\d{0,6})(g?)", statement.text, re.I)
    return statement.gives(int(match[1]) * 10 ** (9 if match[2] else 6)) if statement and match else None


def _breakout_rate_bps(name: str, top: Section) -> ConfigValue[int] | None:
    """From `interface breakout ... map 25g-4x`, or `port 1/1/1 mode Eth 25g-4x` in a port group of OS10."""
    place = re.findall(r"\d+", name)
    for statement in reversed(top.every("breakout")):
        match = _BREAKOUT.fullmatch(statement.text)
        if match is None:
            continue
        if match[3]:
            fits = "/".join(place[:3]) == match[3]
        else:
            fits = len(place) == 3 and place[0] == match[1] and int(place[1]) in statement.numbers("port", 999, "map")
        if fits:
            return statement.gives(int(match[4]) * 10**9)
    return None
