"""Writes the NVUE commands that put a marking in force. The reader fills the `address` that they go by."""

import shlex
from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, Threshold
from emu.vendors.base.queuing import Binding, Egress, Move
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, UnitSizes
from emu.vendors.cumulus.nvue_settings import play
from emu.vendors.cumulus.nvue_syntax import read_statements
from emu.vendors.cumulus.reader import GLOBAL
from emu.vendors.parsing.tree import whole_percent

NEW_NAME = "roce-ecn"
PORT_NAME = "swp{}"
COMMENT = "#"
_APPLY = "nv config apply"


def read_egress(lines: list[str]) -> Egress:
    interfaces = play(read_statements(lines)[1], None)[0]["interface"]
    named = {each.name: each["qos"]["congestion-control"]["profile"].text for each in interfaces}
    bindings = {port: Binding(port, profile or GLOBAL, bool(profile)) for port, profile in named.items()}
    for bond in interfaces:
        members = [each.name for each in bond["bond"]["member"] if named[bond.name] and not named.get(each.name)]
        bindings |= dict.fromkeys(members, bindings[bond.name])
    return Egress(bindings | {ALL_PORTS: Binding(ALL_PORTS, GLOBAL)})


def export(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    profile, ports = _target(wanted)
    lines = _settings(profile, wanted, unit_sizes)
    if profile == GLOBAL:
        lines.insert(0, f"# {GLOBAL} is the profile of every port that names no other.")
    elif ports and not wanted.address.get("imported"):
        lines.append(_attachment(ports, profile))
    return [*lines, _APPLY]


def _settings(profile: str, wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """Releases before `mode` refuse it, so it is written only to a file that has it."""
    red = wanted.drops.value or (wanted.marks.value and "red" in wanted.address)
    is_relative = wanted.kmin.value.unit == "percent"
    suffix, unit = wanted.address.get("flag_suffix", ""), "-percent" * is_relative
    settings = {
        **({"mode": "relative" if is_relative else "absolute"} if "mode" in wanted.address else {}),
        f"min-threshold{unit}": _amount(wanted.kmin, unit_sizes),
        f"max-threshold{unit}": _amount(wanted.kmax, unit_sizes),
        "probability": whole_percent(wanted),
        "ecn": ("enable" if wanted.marks.value else "disable") + suffix,
        "red": ("enable" if red else "disable") + suffix,
    }
    return [f"nv set {_classes(profile, wanted)} {key} {value}" for key, value in settings.items()]


def _amount(size: ConfigValue[Threshold], unit_sizes: UnitSizes) -> int:
    """What is new is rounded up as the chip would. The file's own values stay, so that a rollback is exact."""
    amount = round(size.value.amount)
    if size.line or size.default or not unit_sizes.cell_bytes:
        return amount
    step_bytes = SPECTRUM_STEP_CELLS * unit_sizes.cell_bytes
    return -(-amount // step_bytes) * step_bytes


def withdraw(added: Marking) -> list[str]:
    profile, ports = _target(added)
    if not ports or added.address.get("imported"):
        return [f"nv unset {_classes(profile, added)}", _APPLY]
    return [f"nv unset interface {ports} qos congestion-control", f"nv unset qos congestion-control {profile}", _APPLY]


def attach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    """A profile marks only the classes that it lists, so the copy lists the others too."""
    if move.places == (ALL_PORTS,):
        return export(move.wanted, unit_sizes)
    lines = []
    source = move.original.profile if move.original else move.policy
    for marking in (each for each in move.egress.markings if each.profile == source):
        if queues := tuple(queue for queue in marking.queues if queue not in move.wanted.queues):
            lines += _settings(move.name, replace(marking, queues=queues), unit_sizes)
    return [
        *lines,
        *_settings(move.name, move.wanted, unit_sizes),
        _attachment(_listed(move.places), move.name),
        _APPLY,
    ]


def detach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    if move.places == (ALL_PORTS,):
        return withdraw(move.wanted)
    lines = []
    if own := _listed(tuple(each.place for each in move.bindings if each.is_own)):
        lines.append(_attachment(own, shlex.quote(move.policy or GLOBAL)))
    if others := _listed(tuple(each.place for each in move.bindings if not each.is_own)):
        lines.append(f"nv unset interface {others} qos congestion-control")
    return [*lines, f"nv unset qos congestion-control {move.name}", _APPLY]


def join(blocks: list[list[str]]) -> list[str]:
    return [*(line for block in blocks for line in block if line != _APPLY), _APPLY]


def _attachment(ports: str, profile: str) -> str:
    return f"nv set interface {ports} qos congestion-control profile {profile}"


def _listed(ports: tuple[str, ...]) -> str:
    named = ",".join(port for port in ports if port != ALL_PORTS)
    return named and shlex.quote(named)


def _target(marking: Marking) -> tuple[str, str]:
    """The profile and the ports to attach it to, as a command has them. default-global needs no attaching."""
    ports = _listed(marking.ports)
    profile = marking.profile or (NEW_NAME if ports else GLOBAL)
    return shlex.quote(profile), ports if profile != GLOBAL else ""


def _classes(profile: str, marking: Marking) -> str:
    return f"qos congestion-control {profile} traffic-class {','.join(map(str, marking.queues))}"
