"""Writes the NVUE commands that put a marking in force. The reader fills the `address` that they go by."""

import shlex

from emu.vendors.cumulus import GLOBAL
from emu.vendors.model import (
    ALL_PORTS,
    Marking,
)
from emu.vendors.tree import (
    whole_percent,
)
from emu.vendors.units import Scales

_NEW_PROFILE = "roce-ecn"
_APPLY = "nv config apply"


def export(wanted: Marking, scales: Scales) -> list[str]:
    profile, ports = _target(wanted)
    kmin_bytes = round(wanted.kmin.value.amount)
    red = wanted.drops.value or (wanted.marks.value and "red" in wanted.address)
    suffix = wanted.address.get("flag_suffix", "")
    settings = {
        "min-threshold": kmin_bytes,
        "max-threshold": max(round(wanted.kmax.value.amount), kmin_bytes),
        "probability": whole_percent(wanted),
        "ecn": ("enable" if wanted.marks.value else "disable") + suffix,
        "red": ("enable" if red else "disable") + suffix,
    }
    lines = [f"nv set {_classes(profile, wanted)} {key} {value}" for key, value in settings.items()]
    if ports:
        lines.append(f"nv set interface {ports} qos congestion-control profile {profile}")
    return [*lines, _APPLY]


def withdraw(added: Marking) -> list[str]:
    profile, ports = _target(added)
    if not ports:
        return [f"nv unset {_classes(profile, added)}", _APPLY]
    return [f"nv unset interface {ports} qos congestion-control", f"nv unset qos congestion-control {profile}", _APPLY]


def _target(marking: Marking) -> tuple[str, str]:
    """The profile and the ports to attach it to, as a command has them. default-global needs no attaching."""
    ports = ",".join(port for port in marking.ports if port != ALL_PORTS)
    profile = marking.profile or (_NEW_PROFILE if ports else GLOBAL)
    return shlex.quote(profile), shlex.quote(ports) if ports and profile != GLOBAL else ""


def _classes(profile: str, marking: Marking) -> str:
    return f"qos congestion-control {profile} traffic-class {','.join(map(str, marking.queues))}"
