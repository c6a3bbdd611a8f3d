"""Lays configuration files over a scenario: above its own settings, and below its variants and `--set`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from emu.core.time import SECOND
from emu.errors import InputError
from emu.scenario import units
from emu.scenario.document import Node
from emu.scenario.layers import IMPORTED, Imports, overlay, with_overrides
from emu.scenario.plan import Plan
from emu.scenario.schema import DEFAULT_DSCP
from emu.scenario.shipped import is_shipped
from emu.scenario.topology import METRES_PER_SECOND, nodes_matching
from emu.vendors import listing
from emu.vendors.model import DSCPS, NicConfig, SwitchConfig
from emu.vendors.reading import is_sonic, read_config
from emu.vendors.review import class_of, warnings_of
from emu.vendors.settings import SwitchSettings
from emu.vendors.switch import ImportedSwitch, lossless_priority, marking_of
from emu.vendors.units import Scales
from emu.wording import listed


@dataclass(frozen=True)
class _SwitchFile:
    tier: str | None
    paths: Sequence[Path]
    switch: ImportedSwitch
    changes_marking_only: bool = False  # it turns on no PFC, and leaves all but the marking as it was


class ConfigFiles(Imports):
    def __init__(self, switch_configs: Sequence[str], nic_config: Path | None, scales: Scales) -> None:
        """Each switch configuration is `FILE` or `TIER=FILE`."""
        self._scales = scales
        self._files: list[_SwitchFile] = []
        self._nic: tuple[str, NicConfig] | None = None
        self._notes: list[str] = []
        self._dscp_giver: ImportedSwitch | None = None
        self._add(switch_configs, is_proposal=False)
        if nic_config is not None:
            config = read_config([nic_config])
            if not isinstance(config, NicConfig):
                raise InputError(f"--nic-config {nic_config}: this is a switch's configuration: use --switch-config")
            self._nic = (nic_config.name, config)

    def with_proposal(self, proposed: Sequence[str]) -> "ConfigFiles":
        """The NICs stay as they are, and so does the DSCP that today's files give them."""
        both = ConfigFiles([], None, self._scales)
        both._files, both._nic, both._dscp_giver = list(self._files), self._nic, self._dscp_giver
        both._add(proposed, is_proposal=True)
        return both

    @property
    def has_switches(self) -> bool:
        return bool(self._files)

    def _add(self, arguments: Sequence[str], is_proposal: bool) -> None:
        by_tier: dict[str | None, list[Path]] = {}
        for argument in arguments:
            tier, equals, name = argument.partition("=")
            named = bool(equals and tier and not os.path.exists(argument))
            by_tier.setdefault(tier if named else None, []).append(Path(name if named else argument))
        for tier_name, paths in sorted(by_tier.items(), key=lambda item: item[0] is not None):
            for group in [paths] if len(paths) > 1 and all(map(is_sonic, paths)) else [[path] for path in paths]:
                self._add_switch(tier_name, group, is_proposal)
        classifying = (f.switch for f in self._files if f.switch.roce_dscp is not None and not f.changes_marking_only)
        self._dscp_giver = self._dscp_giver or next(classifying, None)

    def _read(self, tier: str | None, paths: Sequence[Path]) -> _SwitchFile:
        config = read_config(paths)
        if not isinstance(config, SwitchConfig):
            raise InputError(f"{paths[0]}: these are a NIC's parameters: use --nic-config")
        return _SwitchFile(tier, paths, ImportedSwitch(" + ".join(path.name for path in paths), config, self._scales))

    def _add_switch(self, tier: str | None, paths: Sequence[Path], is_proposal: bool) -> None:
        """A file takes the place of those before it for the same switches, unless it is only a change to them."""
        replaced = [each for each in self._files if each.tier == tier or (is_proposal and tier is None)]
        below = replaced or [each for each in self._files if each.tier is None]
        self._files = [each for each in self._files if each not in replaced]
        merges = below and all(each.switch.config.format == "sonic" for each in below) and is_sonic(paths[0])
        try:
            file = self._read(tier, paths)
        except InputError:
            if not merges:
                raise
            file = None  # a few fields may make sense only among the tables that they change
        if file and not (file.switch.is_a_change and below):
            marking_only = file.switch.is_a_change and (is_proposal or file.switch.config.format == "tc")
            switch = file.switch.with_plain_map() if file.switch.classifies_nothing else file.switch
            self._files.append(replace(file, switch=switch, changes_marking_only=marking_only))
            return
        for each in below:
            if merges or file is None:  # as `config load` does
                changed = self._read(tier, [*each.paths, *paths])
            else:
                changed = replace(file, switch=file.switch.laid_over(each.switch))
            self._files.append(replace(changed, tier=tier or each.tier, changes_marking_only=each.changes_marking_only))

    def applied(self, root: Node, with_changes: Callable[[Node], Node]) -> Node:
        self._notes = []
        tree = self._with_nic(root)
        stated = with_changes(tree)
        dscp = _number(stated, ("nic", "dscp"), units.parse_count)
        if dscp is None and (giver := self._dscp_giver):
            dscp = giver.roce_dscp
            tree = overlay(tree, "nic.dscp", Node(str(dscp), giver.file), IMPORTED)
            kind = "lossless" if giver.typical.lossless else "marked"
            self._notes.append(
                f"No nic.dscp is given, so RoCE takes DSCP {dscp}, of the first {kind} class in {giver.file}."
            )
            if all(file.tier for file in self._files) and dscp != DEFAULT_DSCP:
                tree = overlay(tree, f"switch.dscp_map.{dscp}", Node(str(DEFAULT_DSCP >> 3), giver.file), IMPORTED)
                self._notes.append(f"Switches without a file treat DSCP {dscp} as they would DSCP {DEFAULT_DSCP}.")
        buffer = stated.find(("switch", "buffer"))
        buffer_is_known = buffer is not None and not is_shipped(buffer.source)
        dscps = _data_dscps(stated, DEFAULT_DSCP if dscp is None else dscp)
        entries = []
        for file in sorted(self._files, key=lambda file: file.tier is not None):
            settings = SwitchSettings(file.switch, dscps, *_host_link(stated))
            keys = self._keys_of(file, settings)
            if not (buffer_is_known or "switch.pool" in keys):
                keys.pop("switch.ports", None)  # a large switch's idle ports would not fit a made-up buffer
            own_tree = tree
            for key, node in keys.items():
                own_tree = overlay(own_tree, key, node, IMPORTED)
            final = with_changes(own_tree)
            for key, reason in settings.open_values.items():
                if (node_in_force := final.find(tuple(key.split(".")))) and node_in_force.value is None:
                    raise InputError(f"{reason.place}: {reason.value}")
            found = {key: final.nearest(tuple(key.split("."))) for key in keys}
            if overruled := [
                key for key, node in found.items() if node.layer > IMPORTED and key not in settings.open_values
            ]:
                self._notes.append(f"The variant or --set overrules {file.switch.file} on {listed(overruled)}.")
            if file.tier is None:
                tree = self._without_rival_overrides(own_tree, file, list(keys))
            else:
                entries.append(_override(file, list(keys), final))
        return with_overrides(with_changes(tree), entries)

    def _with_nic(self, tree: Node) -> Node:
        for key, setting in self._nic[1].settings.items() if self._nic else ():
            assert self._nic is not None
            tree = overlay(tree, key, Node(setting.value, self._nic[0], setting.line), IMPORTED)
        return tree

    def _keys_of(self, file: _SwitchFile, settings: SwitchSettings) -> dict[str, Node]:
        switch = file.switch
        if not switch.config.ports and not switch.config.markings:
            keys = settings.buffers()
        elif file.changes_marking_only:
            keys = settings.thresholds() | settings.buffers()
            self._notes.append(f"{switch.file} says nothing of PFC, so only its thresholds are used, for RoCE's class.")
        else:
            keys = settings.marking() | settings.classes() | settings.pausing() | settings.buffers()
            if not switch.lossless_priorities:
                self._notes.append(f"{switch.file} turns on no PFC. If it is only a part, add --set switch.pfc=on.")
        self._notes += settings.notes
        return keys

    def _without_rival_overrides(self, tree: Node, file: _SwitchFile, keys: list[str]) -> Node:
        """The scenario's overrides lie above all else, so those that the file speaks of must go."""
        overrides = tree.find(("overrides",))
        if overrides is None:
            return tree
        kept = []
        for entry in overrides.items():
            settings = entry.value if isinstance(entry.value, dict) else {}
            rivals = [name for name in settings if any(f"{key}.".startswith(f"{name}.") for key in keys)]
            if rivals:
                self._notes.append(
                    f"{file.switch.file} takes the place of the scenario's override of {listed(rivals)}."
                )
                entry = replace(entry, value={name: node for name, node in settings.items() if name not in rivals})
            if not rivals or len(settings) - len(rivals) > 1:
                kept.append(entry)
        return overlay(tree, "overrides", replace(overrides, value=kept), 0)

    def notes(self, plan: Plan) -> list[str]:
        notes = list(self._notes)
        for file in self._files:
            if not file.changes_marking_only and file.switch.config.ports:
                notes += _traces(file.switch, plan)
            warnings = file.switch.config.warnings if file.changes_marking_only else warnings_of(file.switch)
            notes += [f"{file.switch.file}: {warning}" for warning in warnings]
        return notes + [f"{self._nic[0]}: {warning}" for warning in self._nic[1].warnings] if self._nic else notes

    def documents(self, plan: Plan) -> list[dict[str, Any]]:
        nic = plan.connections[0].nic
        documents = [
            listing.switch_document(file.switch) | _roce_queue(file, nic.dscp_on_wire(nic.dscp), plan)
            for file in self._files
        ]
        return [*documents, listing.nic_document(*self._nic)] if self._nic else documents


def _roce_queue(file: _SwitchFile, dscp: int, plan: Plan) -> dict[str, Any]:
    """What `emu export` needs to change this switch's marking, and to change it back."""
    switch = file.switch
    if file.changes_marking_only and not marking_of(switch.typical, switch.typical.queue_of_dscp[dscp].value):
        dscp = dscp if switch.roce_dscp is None else switch.roce_dscp
    queue = switch.typical.queue_of_dscp[dscp].value
    marking = switch.typical.markings.get(queue)
    ports = [name for name, port in switch.config.ports.items() if lossless_priority(port, queue) is not None]
    names = [each.name for each in plan.switches]
    return {
        "tier": file.tier,
        "switches": nodes_matching(file.tier, names) if file.tier else names,
        "roce": {
            "queue": queue,
            "ports": ports,
            "marking": marking and asdict(marking),
            "scales": asdict(switch.scales),
        },
    }


def _traces(switch: ImportedSwitch, plan: Plan) -> Iterator[str]:
    nics = {(each.nic.dscp, each.nic.ack_dscp, each.nic.cnp_dscp): each.nic for each in plan.connections}
    for dscps, nic in nics.items():
        data, acks, cnps = (
            f"DSCP {nic.dscp_on_wire(d)} to {class_of(switch.typical, nic.dscp_on_wire(d))}" for d in dscps
        )
        acks = "the same" if acks == data else acks
        yield f"{switch.file} maps data with {data}; ACKs {'with ' * (acks != 'the same')}{acks}; CNPs with {cnps}."


def _override(file: _SwitchFile, keys: list[str], final: Node) -> Node:
    """An entry of `overrides` with the file's settings, as the variant and --set have left them."""
    sections = dict.fromkeys(key.split(".")[1] for key in keys)
    found = {f"switch.{section}": final.find(("switch", section)) for section in sections}
    if "pool" in sections and found["switch.pool"] is None:
        found["switch.buffer"] = final.find(("switch", "buffer"))
    where = Node(file.tier, f"--switch-config {file.tier}={file.switch.file}")
    return replace(where, value={"where": where} | {key: node for key, node in found.items() if node})


def _number(tree: Node, path: tuple[str, ...], parse: Callable[[object], Any]) -> Any:
    """None if it is missing, or wrong, which the schema will report."""
    node = tree.find(path)
    with suppress(ValueError):
        return None if node is None or node.value is None else parse(node.value)


def _data_dscps(tree: Node, default: int) -> list[int]:
    traffic = tree.find(("traffic",))
    own = [_number(entry, ("dscp",), units.parse_count) for entry in (traffic.items() if traffic else [])]
    dscps = [default if dscp is None else dscp for dscp in own]
    return [dscp for dscp in sorted(dscps, key=lambda dscp: dscp != default) if dscp in DSCPS]


def _host_link(tree: Node) -> tuple[int, float]:
    """Its rate, and its length in metres."""
    cable_m = _number(tree, ("fabric", "cable"), units.parse_length)
    delay_ps = _number(tree, ("fabric", "delay"), units.parse_time) or units.parse_time("1us")
    rate_bps = _number(tree, ("fabric", "rate"), units.parse_rate) or units.parse_rate("100Gbps")
    return rate_bps, delay_ps * METRES_PER_SECOND / SECOND if cable_m is None else cable_m
