"""Lays configuration files over a scenario: above its own settings, and below its variants and `--set`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from emu.core.time import MICROSECOND, SECOND
from emu.errors import InputError
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.experiment import fabric_ports
from emu.planner.topology import METRES_PER_SECOND, is_host, nodes_matching
from emu.scenario import units
from emu.scenario.fields import parse_flag
from emu.scenario.imported_settings import ImportedSettings
from emu.scenario.merging import VariantSettings, merge_setting, with_overrides
from emu.scenario.patterns.storage import storage_targets
from emu.scenario.schema.scenario import DEFAULT_DSCP
from emu.scenario.shipped import is_shipped
from emu.scenario.yaml_tree import Precedence, YamlNode
from emu.vendors.apply import documents as listing
from emu.vendors.apply.matching import Match, Matcher
from emu.vendors.apply.nic import obeys_pauses, settings_at, warnings_at
from emu.vendors.apply.overlay import Ground, Laying, SwitchFile
from emu.vendors.apply.port_documents import mapping_document, mapping_notes, roce_document
from emu.vendors.apply.port_overrides import places_of
from emu.vendors.apply.switch import ImportedSwitch, lossless_priority
from emu.vendors.apply.switch_warnings import class_of, notes_of
from emu.vendors.base.config import NicConfig, SwitchConfig
from emu.vendors.base.model import ALL_PORTS, DSCPS
from emu.vendors.base.units import UnitSizes
from emu.vendors.loading import NoQosError, merging_vendor, read_config, read_with_changes
from emu.wording import listed


class ConfigFiles(ImportedSettings):
    def __init__(self, switch_configs: Sequence[str], nic_config: Path | None, unit_sizes: UnitSizes) -> None:
        """Each switch configuration is `FILE` or `TIER=FILE`."""
        self._scales = unit_sizes
        self._files: list[SwitchFile] = []
        self._nic: tuple[str, NicConfig] | None = None
        self._nic_dscp = DEFAULT_DSCP
        self._ignored_priority: int | None = None  # the one whose pauses the NICs ignore
        self._notes: list[str] = []
        self._storage_hosts: set[str] = set()
        self._stated: YamlNode | None = None  # the scenario, with its variant and --set
        self._dscp_giver: ImportedSwitch | None = None
        self._add(switch_configs, is_proposal=False)
        if nic_config is not None:
            config = read_config([nic_config], prefers_nic=True)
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
            for group in [paths] if _are_merged(paths) else [[path] for path in paths]:
                self._add_switch(tier_name, group, is_proposal)
        classifying = (f.switch for f in self._files if f.switch.roce_dscp is not None and not f.changes_marking_only)
        self._dscp_giver = self._dscp_giver or next(classifying, None)

    def _read(self, tier: str | None, paths: Sequence[Path]) -> SwitchFile:
        config = read_config(paths)
        if not isinstance(config, SwitchConfig):
            raise InputError(f"{paths[0]}: these are a NIC's parameters: use --nic-config")
        return SwitchFile(tier, paths, ImportedSwitch(" + ".join(path.name for path in paths), config, self._scales))

    def _add_switch(self, tier: str | None, paths: Sequence[Path], is_proposal: bool) -> None:
        """A file takes the place of those before it for the same switches, unless it is only a change to them."""
        replaced = [each for each in self._files if each.tier == tier or (is_proposal and tier is None)]
        below = replaced or [each for each in self._files if each.tier is None]
        self._files = [each for each in self._files if each not in replaced]
        merges = _merges_into(paths[0], below)
        try:
            file = self._read(tier, paths)
        except InputError as error:
            undoes = isinstance(error, NoQosError) and any(self._undoes(paths, each) for each in below)
            if not (merges or undoes):
                raise
            file = None  # a few fields, or a rollback, may make sense only with what they change
        if file and not (file.switch.is_a_change and below):
            marking_only = file.switch.is_a_change and (
                is_proposal or file.switch.vendor.driver.configures_pfc_separately
            )
            switch = file.switch.with_plain_map() if file.switch.classifies_nothing else file.switch
            self._files.append(replace(file, switch=switch, changes_marking_only=marking_only))
            return
        for each in below:
            if merges:
                changed = self._read(tier, [*each.paths, *paths])
            elif file and not _can_be_typed_into(file, each):
                changed = replace(file, paths=(), switch=file.switch.laid_over(each.switch))
            else:
                changed = self._typed_into(paths, each) if file or self._undoes(paths, each) else each
            self._files.append(replace(changed, tier=tier or each.tier, changes_marking_only=each.changes_marking_only))

    def _typed_into(self, paths: Sequence[Path], earlier: SwitchFile) -> SwitchFile:
        before = earlier.switch
        config = read_with_changes([*earlier.paths, *paths], before.vendor)
        if config.every_port == before.config.every_port:
            config = replace(
                config, warnings=[*config.warnings, f"It changes the marking of no port of {before.file}."]
            )
        switch = ImportedSwitch(f"{before.file} + {paths[0].name}", config, self._scales)
        switch = switch.with_plain_map() if before.has_plain_map else switch
        return replace(earlier, paths=[*earlier.paths, *paths], switch=switch)

    def _undoes(self, paths: Sequence[Path], earlier: SwitchFile) -> bool:
        """Whether a file with no QoS of its own changes the marking of the one before it."""
        if not earlier.paths or earlier.switch.vendor.driver.read_merged:
            return False
        with suppress(InputError):
            after, before = self._typed_into(paths, earlier).switch.config, earlier.switch.config
            ports = after.every_port
            return any(port.markings != ports.get(name, port).markings for name, port in before.every_port.items())
        return False

    def apply(self, root: YamlNode, changes: VariantSettings, folder: Path) -> YamlNode:
        ports_of = partial(fabric_ports, folder=folder)
        self._notes = []
        tree = self._with_nic(root, None)
        stated = self._stated = changes.apply_to(tree)
        dscp = _number(stated, ("nic", "dscp"), units.parse_count)
        if self._nic:  # whether it runs DCQCN, and in which class its CNPs go, may depend on the DSCP
            given = (dscp, self._dscp_giver and self._dscp_giver.roce_dscp, DEFAULT_DSCP)
            self._nic_dscp = next((each for each in given if isinstance(each, int) and each in DSCPS), DEFAULT_DSCP)
            tree = self._with_nic(root, self._nic_dscp)
        if dscp is None and (giver := self._dscp_giver):
            dscp = giver.roce_dscp
            tree = merge_setting(tree, "nic.dscp", YamlNode(str(dscp), giver.file), Precedence.IMPORTED)
            kind = "lossless" if giver.typical.lossless else "marked"
            self._notes.append(
                f"No nic.dscp is given, so RoCE takes DSCP {dscp}, of the first {kind} class in {giver.file}."
            )
            if all(file.tier for file in self._files) and dscp != DEFAULT_DSCP:
                tree = merge_setting(
                    tree, f"switch.dscp_map.{dscp}", YamlNode(str(DEFAULT_DSCP >> 3), giver.file), Precedence.IMPORTED
                )
                self._notes.append(f"Switches without a file treat DSCP {dscp} as they would DSCP {DEFAULT_DSCP}.")
        self._storage_hosts = _storage_hosts(root)
        matcher = Matcher(ports_of(stated) if self._files else [], self._storage_hosts)
        dscps = _data_dscps(stated, DEFAULT_DSCP if dscp is None else dscp)
        cell_bytes, buffer_bytes = (_number(stated, ("switch", key), units.parse_size) for key in ("cell", "buffer"))
        sizes = UnitSizes(queue_bytes=buffer_bytes, cell_bytes=cell_bytes)
        ground = Ground(tree, changes, dscps, matcher.ports_of, _gives_length(stated), sizes)
        entries = []
        for file, matches in self._matches(matcher):
            laying = Laying(file, ground, tree, matches)
            self._notes += [*laying.notes, *mapping_notes(file.switch.file, matches)]
            if file.tier is None:
                tree = self._without_rival_overrides(laying.tree, file, list(laying.keys))
            entries += laying.entries()
        tree = changes.apply_to(self._with_routing(tree, changes))
        return with_overrides(tree, entries + self._without_ignored_pauses(tree, ports_of))

    def _without_ignored_pauses(
        self, tree: YamlNode, ports_of: Callable[[YamlNode], Sequence[PortPlan]]
    ) -> list[YamlNode]:
        """The modelled NIC obeys every pause. For one that would not, the switch sends none."""
        self._ignored_priority = None
        if self._nic is None:
            return []
        file, config = self._nic
        paused = _paused_priority(tree, self._nic_dscp)
        if self._dscp_giver and (paused is not None or self._files[0].tier):
            paused = self._switch_priority(self._nic_dscp)
        if paused is None or obeys_pauses(config, self._nic_dscp, paused):
            return []
        self._ignored_priority = paused
        self._notes.append(f"The NICs in {file} ignore pauses for RoCE, so the ports that lead to hosts have no PFC.")
        by_switch = Matcher(ports_of(tree), ()).ports_of
        places = places_of([port for own in by_switch.values() for port in own if is_host(port.peer)], by_switch)
        return [
            replace(YamlNode.from_python({"where": places, "switch.pfc": "off"}, file), precedence=Precedence.IMPORTED)
        ] * bool(places)

    def _matches(self, matcher: Matcher) -> list[tuple[SwitchFile, dict[str, list[Match]]]]:
        """Each file from the lowest up, with the ports of the switches at which no file above it takes its place."""
        found = []
        names = list(matcher.ports_of)
        taken: set[str] = set()
        for file in sorted(self._files, key=lambda file: file.tier is not None)[::-1]:
            covered = [] if not file.panel else nodes_matching(file.tier, names) if file.tier else names
            found.append(
                (file, {name: matcher.matches(name, file.panel, file.unnamed) for name in covered if name not in taken})
            )
            taken.update(() if file.changes_marking_only else covered)
        return found[::-1]

    def _with_routing(self, tree: YamlNode, changes: VariantSettings) -> YamlNode:
        """A fabric has one way of choosing among equal paths, so one switch's holds for all."""
        switch = next((file.switch for file in self._files if file.switch.config.load_balancing), None)
        if switch is None or switch.config.load_balancing is None:
            return tree
        if "fabric.routing" in changes.keys:
            self._notes.append(f"The variant or --set overrules {switch.file} on fabric.routing.")
            return tree
        mode, gap = switch.config.load_balancing.mode, switch.config.load_balancing.flowlet_gap_ps
        self._notes.append(
            f"{switch.file} balances load dynamically, so every switch has fabric.routing: {mode.value}."
        )
        stated = changes.apply_to(tree)
        if gap is None and stated.find(("nic", "recovery")) is None and not _has_reads(stated):
            self._notes.append(
                "It does so packet by packet, so the NICs are assumed to accept packets out of order. If they do not, "
                "give --set nic.recovery=go-back-n."
            )
            tree = merge_setting(
                tree, "nic.recovery", YamlNode("out-of-order", switch.file, mode.line), Precedence.IMPORTED
            )
        settings = {"routing": mode.value, "flowlet_gap": gap and units.exact_time(gap.value)}
        return merge_setting(
            tree, "fabric", YamlNode.from_python(settings, switch.file, mode.line), Precedence.IMPORTED
        )

    def _with_nic(self, tree: YamlNode, dscp: int | None) -> YamlNode:
        if self._nic:
            file, config = self._nic
            for key, setting in settings_at(config, dscp, self._switch_priority(dscp)).items():
                tree = merge_setting(tree, key, YamlNode(setting.value, file, setting.line), Precedence.IMPORTED)
        return tree

    def _switch_priority(self, dscp: int | None) -> int | None:
        port = self._dscp_giver.typical if self._dscp_giver else None
        return lossless_priority(port, port.queue_of_dscp[dscp].value) if port and dscp is not None else None

    def _without_rival_overrides(self, tree: YamlNode, file: SwitchFile, keys: list[str]) -> YamlNode:
        """The scenario's overrides lie above all else, so those that the file speaks of must go."""
        overrides = tree.find(("overrides",))
        if overrides is None:
            return tree
        kept = []
        for entry in overrides.as_list():
            settings = entry.value if isinstance(entry.value, dict) else {}
            rivals = [name for name in settings if any(_overlap(name, key) for key in keys)]
            if rivals:
                self._notes.append(
                    f"{file.switch.file} takes the place of the scenario's override of {listed(rivals)}."
                )
                entry = replace(entry, value={name: node for name, node in settings.items() if name not in rivals})
            if not rivals or len(settings) - len(rivals) > 1:
                kept.append(entry)
        return merge_setting(tree, "overrides", replace(overrides, value=kept), Precedence.SCENARIO)

    def notes(self, plan: Plan) -> list[str]:
        notes = list(self._notes)
        for file in self._files:
            if not file.changes_marking_only and file.panel:
                notes += _traces(file.switch, plan)
            own = file.switch.config.warnings if file.changes_marking_only else notes_of(file.switch, self._gives)
            notes += [f"{file.switch.file}: {warning}" for warning in own]
        if self._nic:
            notes += [f"{self._nic[0]}: {warning}" for warning in warnings_at(self._nic[1], self._nic_dscp)]
        return notes

    def _gives(self, key: str) -> bool:
        node = self._stated.find(tuple(key.split("."))) if self._stated else None
        return node is not None and not is_shipped(node.source)

    def documents(self, plan: Plan) -> list[dict[str, Any]]:
        dscp = DEFAULT_DSCP
        if plan.connections:
            nic = next((each for each in plan.connections if each.transport is Transport.ROCE), plan.connections[0]).nic
            dscp = nic.dscp_on_wire(nic.dscp)
        ports = [port for port in plan.ports if plan.reducers.isdisjoint((port.node, port.peer))]
        matches = {id(file): own for file, own in self._matches(Matcher(ports, self._storage_hosts))}
        names = [each.name for each in plan.switches]
        documents = [
            listing.switch_document(file.switch)
            | {
                "tier": file.tier,
                "switches": nodes_matching(file.tier, names) if file.tier else names,
                "roce": roce_document(
                    file, matches[id(file)], dscp, plan.switches[0].cell_bytes if plan.switches else 1
                ),
                "mapping": mapping_document(matches[id(file)]),
            }
            for file in self._files
        ]
        if self._nic:
            document = listing.nic_document(*self._nic, self._nic_dscp, self._switch_priority(self._nic_dscp))
            documents.append(document | {"ignores_pauses_for": self._ignored_priority})
        return documents


def _traces(switch: ImportedSwitch, plan: Plan) -> Iterator[str]:
    nics = {(each.nic.dscp, each.nic.ack_dscp, each.nic.cnp_dscp): each.nic for each in plan.connections}
    for dscps, nic in nics.items():
        data, acks, cnps = (
            f"DSCP {nic.dscp_on_wire(d)} to {class_of(switch.typical, nic.dscp_on_wire(d))}" for d in dscps
        )
        acks = "the same" if acks == data else acks
        yield f"{switch.file} maps data with {data}; ACKs {'with ' * (acks != 'the same')}{acks}; CNPs with {cnps}."


def _paused_priority(tree: YamlNode, dscp: int) -> int | None:
    """That of this DSCP, if the switches have PFC on for it."""
    mapped = _number(tree, ("switch", "dscp_map", str(dscp)), units.parse_count)
    priority = dscp >> 3 if mapped is None else mapped
    listed_node = tree.find(("switch", "pfc", "priorities"))
    lossless = [str(each.value) for each in listed_node.as_list()] if listed_node else [str(DEFAULT_DSCP >> 3)]
    is_off = _number(tree, ("switch", "pfc"), parse_flag) is False
    return priority if str(priority) in lossless and not is_off else None


def _has_reads(tree: YamlNode) -> bool:
    """Only go-back-N carries them."""
    traffic = tree.find(("traffic",))
    words = (str(node.value).lower() for entry in (traffic.as_list() if traffic else []) for _, node in entry.leaves())
    return not {"read", "storage"}.isdisjoint(words)


def _are_merged(paths: Sequence[Path]) -> bool:
    """Whether these are several files of one system that reads them as a single configuration."""
    vendor = merging_vendor(paths[0]) if len(paths) > 1 else None
    return vendor is not None and all(merging_vendor(path) is vendor for path in paths[1:])


def _merges_into(change: Path, earlier: Sequence[SwitchFile]) -> bool:
    """Whether the switch would merge this file into each of the earlier ones, field by field."""
    if not earlier or not all(file.paths and file.switch.vendor.driver.read_merged for file in earlier):
        return False
    return {file.switch.vendor for file in earlier} == {merging_vendor(change)}


def _can_be_typed_into(change: SwitchFile, earlier: SwitchFile) -> bool:
    """Not into a file that names no port if the change does, since those would then be the switch's only ports."""
    new, old = change.switch.config, earlier.switch.config
    is_text = new.format == earlier.switch.vendor.command_format
    can_be_read_again = bool(earlier.paths) and all(path.is_file() for path in (*earlier.paths, *change.paths))
    return is_text and can_be_read_again and (ALL_PORTS not in old.ports or ALL_PORTS in new.ports)


def _overlap(one: str, other: str) -> bool:
    """Whether one dotted key is the other, or lies within it."""
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _number(tree: YamlNode, path: tuple[str, ...], parse: Callable[[object], Any]) -> Any:
    """None if it is missing, or wrong, which the schema will report."""
    node = tree.find(path)
    with suppress(ValueError):
        return None if node is None or node.value is None else parse(node.value)


def _data_dscps(tree: YamlNode, default: int) -> list[int]:
    traffic = tree.find(("traffic",))
    own = [_number(entry, ("dscp",), units.parse_count) for entry in (traffic.as_list() if traffic else [])]
    dscps = [default if dscp is None else dscp for dscp in own]
    return [dscp for dscp in sorted(dscps, key=lambda dscp: dscp != default) if dscp in DSCPS]


def _gives_length(tree: YamlNode) -> Callable[[PortPlan], bool]:
    """Whether a port's cable is the user's own, and not the default or a shipped scenario's."""
    length = tree.find(("fabric", "cable")) or tree.find(("fabric", "delay"))
    if length is not None and not is_shipped(length.source):
        return lambda port: True
    cable_m = _number(tree, ("fabric", "cable"), units.parse_length)
    delay_ps = _number(tree, ("fabric", "delay"), units.parse_time) or MICROSECOND
    delay_ps = delay_ps if cable_m is None else round(cable_m * SECOND / METRES_PER_SECOND)
    return lambda port: port.delay_ps != delay_ps


def _storage_hosts(root: YamlNode) -> set[str]:
    """The targets of the scenario's own storage traffic. They keep their ports under whatever traffic is set."""
    return {host for entry in root.list_at("traffic") for host in storage_targets(entry)}
