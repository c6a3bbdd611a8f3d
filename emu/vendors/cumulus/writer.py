"""Writes the NVUE commands that put a marking in force. The reader fills the `address` that they go by."""

import shlex
from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking
from emu.vendors.base.queuing import PolicyBinding, PolicyCopy, QueuingPolicies
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold, UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.cumulus.nvue_settings import play
from emu.vendors.cumulus.nvue_syntax import read_statements
from emu.vendors.cumulus.reader import GLOBAL

_PROFILE_NAME = "roce-ecn"
_APPLY = "nv config apply"


class CumulusWriter(Writer):
    profile_name = _PROFILE_NAME
    port_name = "swp{}"
    comment_prefix = "#"
    default_target_note = (
        f"The lines change {GLOBAL}, which is the profile of every port that names no other. To make a profile for "
        "only some ports, give --port NAME."
    )

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        profile, ports = _target(marking)
        lines = _settings(profile, marking, unit_sizes)
        if profile == GLOBAL:
            lines.insert(0, f"# {GLOBAL} is the profile of every port that names no other.")
        elif ports and not marking.vendor_data.get("imported"):
            lines.append(_attachment(ports, profile))
        return [*lines, _APPLY]

    def remove_marking(self, marking: Marking) -> list[str]:
        profile, ports = _target(marking)
        if not ports or marking.vendor_data.get("imported"):
            return [f"nv unset {_classes(profile, marking)}", _APPLY]
        return [
            f"nv unset interface {ports} qos congestion-control",
            f"nv unset qos congestion-control {profile}",
            _APPLY,
        ]

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """A profile marks only the classes that it lists, so the copy lists the others too."""
        if copy.interfaces == (ALL_PORTS,):
            return self.write_marking(copy.marking, unit_sizes)
        lines = []
        source = copy.original.profile if copy.original else copy.policy
        for marking in (each for each in copy.queuing.markings if each.profile == source):
            if queues := tuple(queue for queue in marking.queues if queue not in copy.marking.queues):
                lines += _settings(copy.name, replace(marking, queues=queues), unit_sizes)
        return [
            *lines,
            *_settings(copy.name, copy.marking, unit_sizes),
            _attachment(_listed(copy.interfaces), copy.name),
            _APPLY,
        ]

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        if copy.interfaces == (ALL_PORTS,):
            return self.remove_marking(copy.marking)
        lines = []
        if own := _listed(tuple(each.interface for each in copy.bindings if each.is_explicit)):
            lines.append(_attachment(own, shlex.quote(copy.policy or GLOBAL)))
        if others := _listed(tuple(each.interface for each in copy.bindings if not each.is_explicit)):
            lines.append(f"nv unset interface {others} qos congestion-control")
        return [*lines, f"nv unset qos congestion-control {copy.name}", _APPLY]

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        interfaces = play(read_statements(files[0])[1], None)[0]["interface"]
        named = {each.name: each["qos"]["congestion-control"]["profile"].text for each in interfaces}
        bindings = {port: PolicyBinding(port, profile or GLOBAL, bool(profile)) for port, profile in named.items()}
        for bond in interfaces:
            members = [each.name for each in bond["bond"]["member"] if named[bond.name] and not named.get(each.name)]
            bindings |= dict.fromkeys(members, bindings[bond.name])
        return QueuingPolicies(bindings | {ALL_PORTS: PolicyBinding(ALL_PORTS, GLOBAL)})

    def join(self, blocks: list[list[str]]) -> list[str]:
        return [*(line for block in blocks for line in block if line != _APPLY), _APPLY]

    def notes(self, lines: list[str], unit_sizes: UnitSizes, adds_profile: bool) -> list[str]:
        if unit_sizes.cell_bytes:
            return []
        return [
            "Spectrum rounds thresholds up to a multiple of 64 cells (6 to 12 KB). Give --cell SIZE to make emu "
            "round them too."
        ]


def _settings(profile: str, wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """Releases before `mode` refuse it, so it is written only to a file that has it."""
    red = wanted.drops.value or (wanted.marks.value and "red" in wanted.vendor_data)
    is_relative = wanted.kmin.value.unit == "percent"
    suffix, unit = wanted.vendor_data.get("flag_suffix", ""), "-percent" * is_relative
    settings = {
        **({"mode": "relative" if is_relative else "absolute"} if "mode" in wanted.vendor_data else {}),
        f"min-threshold{unit}": _amount(wanted.kmin, unit_sizes),
        f"max-threshold{unit}": _amount(wanted.kmax, unit_sizes),
        "probability": whole_percent(wanted.pmax),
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


def _attachment(ports: str, profile: str) -> str:
    return f"nv set interface {ports} qos congestion-control profile {profile}"


def _listed(ports: tuple[str, ...]) -> str:
    named = ",".join(port for port in ports if port != ALL_PORTS)
    return named and shlex.quote(named)


def _target(marking: Marking) -> tuple[str, str]:
    """The profile and the ports to attach it to, as a command has them. default-global needs no attaching."""
    ports = _listed(marking.ports)
    profile = marking.profile or (_PROFILE_NAME if ports else GLOBAL)
    return shlex.quote(profile), ports if profile != GLOBAL else ""


def _classes(profile: str, marking: Marking) -> str:
    return f"qos congestion-control {profile} traffic-class {','.join(map(str, marking.queues))}"
