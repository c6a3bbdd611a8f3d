"""An imported switch's front panel: each port with its role, and with its settings as a run takes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from emu.scenario.schema.scenario import DEFAULT_DSCP
from emu.vendors.apply.roles import TO_HOSTS, TO_SWITCHES, Role, names_in, roles_of
from emu.vendors.apply.switch import ImportedSwitch, lossless_priority, marking_of
from emu.vendors.base.driver import DefaultMtu
from emu.vendors.base.model import ALL_PORTS, DSCPS, FCS_BYTES, FRAMING_BYTES, ConfigValue, Interface, PortQos, value_of

_TAG_BYTES = 4


@dataclass(frozen=True, eq=False)
class PanelPort:
    name: str
    role: Role
    qos: PortQos  # its `mtu_bytes` is the largest IP packet, whatever the vendor counts
    kind: int  # the same for ports whose `qos` is
    is_set_up: bool  # for RoCE: it has the class, the PFC and the marking that the file's RoCE ports have
    ignores_dscp: bool  # it trusts the VLAN priority, where ports like it trust the DSCP
    neighbour_names: frozenset[str]
    doubtful_mtu_bytes: int | None  # the system's default, where the file does not show that it is in force

    @property
    def rate_bps(self) -> int | None:
        return value_of(self.qos.rate_bps)

    @property
    def cable_m(self) -> float | None:
        return value_of(self.qos.cable_m)


def panel_of(switch: ImportedSwitch) -> list[PanelPort]:
    """Last comes the one that stands for the ports that the file does not name, if it has settings for them."""
    config, typical = switch.config, switch.typical
    roles = {ALL_PORTS: Role.UNKNOWN} | roles_of(config)
    ports, default_mtu = config.every_port, switch.vendor.driver.default_mtu
    dscp = DEFAULT_DSCP if switch.roce_dscp is None else switch.roce_dscp
    wanted = _treatment(typical, dscp)
    set_up = [name for name, qos in ports.items() if _treatment(qos, dscp) >= wanted]
    trusting = {roles[name] for name in set_up if not ports[name].trusts_vlan_priority}
    has_mtus = any(ports[name].max_frame_bytes for name in set_up)
    kinds: list[PortQos] = []
    panel = []
    for name in sorted(ports, key=lambda name: (name == ALL_PORTS, _place(name))):
        qos = ports[name]
        interface = config.interfaces.get(name, Interface())
        ignores_dscp = qos.trusts_vlan_priority and not trusting.isdisjoint(_comparable(roles[name]))
        if ignores_dscp and roles[name] is not Role.UNKNOWN:  # RoCE comes without a tag, as priority 0
            qos = replace(qos, queue_of_dscp=dict.fromkeys(DSCPS, qos.queue_of_dscp[0]))
        default = None if qos.max_frame_bytes else _default_mtu_of(interface, default_mtu)
        is_used = roles[name] is not Role.UNKNOWN or (name in set_up and interface.is_routed)
        # A part of a configuration may leave out every MTU. Some Nexus models take a switched port's from its class.
        is_stated = has_mtus or (bool(config.hostname) and (interface.is_routed or not default_mtu.class_may_override))
        qos = replace(qos, mtu_bytes=_ip_mtu(qos) or (default if is_used and is_stated else None))
        doubtful_mtu_bytes = None if qos.mtu_bytes or name not in set_up else value_of(default)
        if qos not in kinds:
            kinds.append(qos)
        names = names_in(interface, config.hostname)
        kind = kinds.index(qos)
        panel.append(PanelPort(name, roles[name], qos, kind, name in set_up, ignores_dscp, names, doubtful_mtu_bytes))
    return panel


def _place(name: str) -> list[tuple[int, str]]:
    """Puts Ethernet8 before Ethernet12."""
    return [(len(part) * part.isdigit(), part) for part in re.split(r"(\d+)", name)]


def _treatment(port: PortQos, dscp: int) -> set[str]:
    queue = port.queue_of_dscp[dscp].value
    has = {"PFC": lossless_priority(port, queue) is not None, "ECN": marking_of(port, queue) is not None}
    return {name for name, is_on in has.items() if is_on}


def _comparable(role: Role) -> Sequence[Role]:
    """Hosts may all tag their frames while the links between switches are routed, but not the other way round."""
    return TO_HOSTS if role in TO_HOSTS else (*TO_HOSTS, *TO_SWITCHES, Role.UNKNOWN)


def _ip_mtu(port: PortQos) -> ConfigValue[int] | None:
    frame, written = port.max_frame_bytes, port.mtu_bytes
    if frame is None:
        return None
    # An MTU that counts the Ethernet header sets no room aside for a tag.
    counts_header = written is not None and frame.value - written.value in (0, FCS_BYTES)
    return replace(frame, value=frame.value - FRAMING_BYTES + _TAG_BYTES * counts_header)


def _default_mtu_of(interface: Interface, default_mtu: DefaultMtu) -> ConfigValue[int] | None:
    mtu_bytes = default_mtu.routed_bytes if interface.is_routed else default_mtu.switched_bytes
    return None if mtu_bytes is None else ConfigValue(mtu_bytes, default="the system's default")
