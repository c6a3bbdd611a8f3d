"""Lays one switch's file over a scenario: its most usual port's settings under `switch`, and the rest as overrides."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from emu.errors import InputError
from emu.plan.ports import PortPlan
from emu.scenario.merging import VariantSettings, merge_setting
from emu.scenario.shipped import is_shipped
from emu.scenario.yaml_tree import Precedence, YamlNode
from emu.vendors.apply.config_ports import PanelPort, panel_of
from emu.vendors.apply.matching import Match, cable_m_of
from emu.vendors.apply.port_overrides import differences, idle_ports, places_of
from emu.vendors.apply.roles import Role
from emu.vendors.apply.settings import SwitchSettings
from emu.vendors.apply.switch import ImportedSwitch
from emu.vendors.base.model import PortQos
from emu.vendors.base.units import UnitSizes
from emu.wording import listed

# Any other key below these leaves off what a file has off: a headroom is no wish for PFC on a port that has none.
_TURNING_ON = {"pfc": ("", ".priorities"), "ecn": ("", ".priorities", ".kmin", ".kmax", ".pmax")}


@dataclass(frozen=True)
class SwitchFile:
    tier: str | None
    paths: Sequence[Path]
    switch: ImportedSwitch
    changes_marking_only: bool = False  # it turns on no PFC, and leaves all but the marking as it was

    @cached_property
    def panel(self) -> list[PanelPort]:
        """Empty if the file gives only buffers."""
        return self._every_port[: len(self.switch.config.ports)]

    @property
    def unnamed(self) -> PanelPort | None:
        """Stands for the ports that the file does not name."""
        return self._every_port[-1] if self.panel and self.switch.config.unnamed else None

    @cached_property
    def _every_port(self) -> list[PanelPort]:
        config = self.switch.config
        return panel_of(self.switch) if config.markings or any(p.has_qos for p in config.ports.values()) else []


@dataclass(frozen=True)
class Ground:
    """What every file is laid on."""

    tree: YamlNode  # the scenario, before any switch's file
    changes: VariantSettings
    dscps: Sequence[int]  # of its data
    ports_of: dict[str, list[PortPlan]]  # by switch
    gives_length: Callable[[PortPlan], bool]  # whether the user has said how long this port's cable is
    sizes: UnitSizes  # the scenario's cell, and its buffer as a queue's


class Laying:
    def __init__(self, file: SwitchFile, ground: Ground, below: YamlNode, matches: dict[str, list[Match]]) -> None:
        """`below` has the files before it. `matches` are by switch."""
        self._file, self._ground, self._matches = file, ground, matches
        self._name = file.switch.file
        self.notes: list[str] = []
        self._kinds: dict[tuple[int, bool], list[Match]] = defaultdict(list)
        for match in (match for own in matches.values() for match in own):
            self._kinds[match.source.kind, self._keeps_headroom(match)].append(match)
        usual = max(self._kinds.values(), key=lambda alike: (alike[0].source.is_set_up, len(alike)), default=None)
        settings = (
            self._settings_of(usual[0])
            if usual
            else SwitchSettings(file.switch, file.switch.typical, ground.dscps, ground.sizes)
        )
        self.keys = self._port_keys(settings) | settings.buffers()
        if self._counts_idle_ports():
            self.keys["switch.ports"] = YamlNode(str(self._pausing_ports), self._name)
        self.tree = _with_keys(below, self.keys)
        self._final = self._changed(self.tree, settings)
        self._write_notes(settings)

    def entries(self) -> list[YamlNode]:
        """For `overrides`: the whole file's if it is for some switches only, and then single ports'."""
        entries = [self._for_tier()] if self._file.tier else []
        by_settings: dict[str, tuple[list[dict[str, YamlNode]], list[PortPlan]]] = {}
        for alike in self._kinds.values():
            steps = differences(self._at_port(alike[0]), self._final.nearest(("switch",)), self._name)
            plain = repr([YamlNode(step, "").to_python() for step in steps])
            by_settings.setdefault(plain, (steps, []))[1].extend(match.port for match in alike)
        for steps, ports in by_settings.values():
            entries += [self._entry(places_of(ports, self._ground.ports_of), step) for step in steps]
        return entries + self._idle_entries()

    def _keeps_headroom(self, match: Match) -> bool:
        """A headroom is for one speed and cable. It says nothing of another speed, or of a length that is a default."""
        source, port = match.source, match.port
        if source.qos.headroom_bytes is None:
            return True
        is_longer = source.cable_m is not None and cable_m_of(port) > source.cable_m + 0.5
        return source.rate_bps in (None, port.rate_bps) and (not is_longer or self._ground.gives_length(port))

    def _settings_of(self, match: Match) -> SwitchSettings:
        qos: PortQos = match.source.qos
        qos = qos if self._keeps_headroom(match) else replace(qos, headroom_bytes=None)
        return SwitchSettings(self._file.switch, qos, self._ground.dscps, self._ground.sizes)

    def _port_keys(self, settings: SwitchSettings) -> dict[str, YamlNode]:
        if not self._file.panel:
            return {}
        if self._file.changes_marking_only:
            return settings.thresholds()
        return settings.marking() | settings.classes() | settings.pausing() | settings.link()

    def _changed(self, tree: YamlNode, settings: SwitchSettings) -> YamlNode:
        final = self._ground.changes.apply_to(tree, "switch")
        for key, reason in settings.open_values.items():
            if (in_force := final.find(tuple(key.split(".")))) and in_force.value is None:
                raise InputError(f"{reason.location}: {reason.value}")
        return final

    def _at_port(self, match: Match) -> YamlNode:
        """The `switch` map at this port, as the variant and --set leave it."""
        settings = self._settings_of(match)
        keys = self._port_keys(settings)
        if self._file.changes_marking_only and "switch.ecn" in keys:  # a change leaves the other ports alone
            return self._final.nearest(("switch",))
        below = self.tree if self._file.changes_marking_only else self._ground.tree
        pool = {key: node for key, node in self.keys.items() if key.endswith("headroom_pool")}
        final = self._changed(_with_keys(below, pool | keys), settings)
        for section, endings in _TURNING_ON.items():
            key = f"switch.{section}"
            if key in keys and self._ground.changes.keys.isdisjoint(key + ending for ending in endings):
                final = merge_setting(final, key, keys[key], Precedence.IMPORTED)
        return final.nearest(("switch",))

    @property
    def _pausing_ports(self) -> int:
        return sum(bool(each.qos.lossless) and each.role is not Role.SHUT_DOWN for each in self._file.panel)

    def _counts_idle_ports(self) -> bool:
        """A large switch's idle ports would not fit a made-up buffer."""
        buffer = self._ground.changes.apply_to(self._ground.tree, "switch").find(("switch", "buffer"))
        is_known = "switch.pool" in self.keys or (buffer is not None and not is_shipped(buffer.source))
        return is_known and self._pausing_ports > 1

    def _idle_entries(self) -> list[YamlNode]:
        changed = self._ground.changes.keys
        if "switch.ports" not in self.keys or not changed.isdisjoint(("switch.ports", "switch.idle", "switch.pfc")):
            return []
        groups: dict[str, tuple[list[dict[str, Any]], list[str]]] = {}
        for switch, matches in self._matches.items():
            if idle := idle_ports(self._file.panel, matches, "switch.pfc.headroom" not in changed):
                groups.setdefault(repr(idle), (idle, []))[1].append(switch)
        return [self._entry(switches, {"switch.idle": idle}) for idle, switches in groups.values()]

    def _for_tier(self) -> YamlNode:
        sections = dict.fromkeys(key.split(".")[1] for key in self.keys)
        found = {f"switch.{section}": self._final.find(("switch", section)) for section in sections}
        if "pool" in sections and found["switch.pool"] is None:
            found["switch.buffer"] = self._final.find(("switch", "buffer"))
        where = YamlNode(self._file.tier, f"--switch-config {self._file.tier}={self._name}")
        return replace(where, value={"where": where} | {key: node for key, node in found.items() if node})

    def _entry(self, places: list[str], settings: dict[str, Any]) -> YamlNode:
        return replace(YamlNode.from_python({"where": places} | settings, self._name), precedence=Precedence.IMPORTED)

    def _write_notes(self, settings: SwitchSettings) -> None:
        file, name = self._file, self._name
        if file.changes_marking_only:
            self.notes.append(f"{name} says nothing of PFC, so only its thresholds are used, for RoCE's class.")
        elif file.panel and not file.switch.lossless_priorities:
            self.notes.append(f"{name} turns on no PFC. If it is only a part, add --set switch.pfc=on.")
        found = {key: self._final.nearest(tuple(key.split("."))) for key in self.keys}
        overruled = [
            key
            for key, node in found.items()
            if node.precedence > Precedence.IMPORTED and key not in settings.open_values
        ]
        if overruled:
            self.notes.append(f"The variant or --set overrules {name} on {listed(overruled)}.")
        others = Counter(m.port.name for (_, keeps), alike in self._kinds.items() if not keeps for m in alike)
        if others and "switch.pfc.headroom" not in self._ground.changes.keys:
            self.notes.append(
                f"The headroom in {name} is for another speed or a shorter cable than that of {listed(list(others))}, "
                "so it is not used there. To use it, give fabric.rate and fabric.cable as the file has them."
            )


def _with_keys(tree: YamlNode, keys: dict[str, YamlNode]) -> YamlNode:
    for key, node in keys.items():
        tree = merge_setting(tree, key, node, Precedence.IMPORTED)
    return tree
