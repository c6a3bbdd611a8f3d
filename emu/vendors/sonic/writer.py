"""Writes the JSON for `config load` that puts a marking in force on SONiC. The reader fills its `address`."""

import json
import re
from dataclasses import replace

from emu.errors import InputError
from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking
from emu.vendors.base.queuing import PolicyBinding, PolicyCopy, QueuingPolicies, StatementBlock
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import Threshold, UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.sonic.reader import MARKING_MODES
from emu.vendors.sonic.tables import HOST, read_namespaces, slots
from emu.wording import listed

_PROFILE_NAME = "ROCE_ECN"
_PLACEHOLDER_PORT = "Ethernet0"
_COLOURS = ("green", "yellow", "red")
_FIELD = re.compile(
    r"(ecn_)?(green|yellow|red)(_ect|_non_ect)?_((min|max)_threshold|(drop|mark)_probability)=\d{1,12}"
    r"|wred_(green|yellow|red)_enable=(true|false)|ecn=ecn_[a-z_]{3,12}|weight=\d{1,2}"
)
_Tables = dict[str, dict[str, dict[str, str]]]


class SonicWriter(Writer):
    profile_name = _PROFILE_NAME
    port_name = "Ethernet{}"
    one_ramp_per_profile = True
    has_asic_files = True

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        """One document for `config load`, which changes only the fields that it names."""
        name = marking.profile or _PROFILE_NAME
        if marking.vendor_data:
            keys = {
                asic: own.split()
                for asic, own in json.loads(marking.vendor_data.get("asics", "{}")).items()
                or [(HOST, marking.vendor_data["queue_keys"])]
            }
        else:
            ports = [port for port in marking.ports if port != ALL_PORTS] or [_PLACEHOLDER_PORT]
            keys = {HOST: [f"{port}|{queue}" for port in ports for queue in marking.queues]}
        return _document({name: _fields(marking)}, keys, marking.vendor_data.get("reference", name))

    def remove_marking(self, marking: Marking) -> list[str]:
        """`config load` cannot delete, so the profile stays, switched off."""
        return self.write_marking(replace(marking, marks=ConfigValue(False), drops=ConfigValue(False)), UnitSizes())

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        original = copy.original
        kept = copy.queuing.profiles.get(original.profile or "", StatementBlock()).copy_statements() if original else []
        reference = f"[WRED_PROFILE|{copy.name}]" if "[" in copy.marking.vendor_data.get("reference", "") else copy.name
        return _document(
            {copy.name: {words[0]: words[1] for words in kept} | _fields(copy.marking)}, _keys(copy), reference
        )

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        if copy.original is None:
            return self.attach_copy(replace(copy, marking=replace(copy.marking, marks=ConfigValue(False))), unit_sizes)
        return _document({}, _keys(copy), copy.original.vendor_data.get("reference", copy.original.profile or ""))

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        """A port's place is the start of its QUEUE keys, which on a chassis name its line card and ASIC."""
        queuing = QueuingPolicies()
        for tables in read_namespaces(files):
            asic = None if tables.name == HOST else tables.name
            for port in (*tables["PORT"], *tables["PORT_QOS_MAP"]):
                queuing.bindings[port.name] = PolicyBinding(port.name, asic=asic)
            for slot in slots(tables["QUEUE"]):
                interface = "|".join([*slot.entry.name.split("|")[:-2], slot.port])
                queuing.bindings[slot.port] = PolicyBinding(interface, asic=asic)
            for profile in tables["WRED_PROFILE"]:
                known = [each for each in profile if _FIELD.fullmatch(f"{each.name}={each.text}")]
                unknown = (each.line for each in profile if each not in known)
                queuing.profiles[profile.name] = StatementBlock(
                    [[each.name, each.text or ""] for each in known], next(unknown, None)
                )
        return queuing

    def join(self, blocks: list[list[str]]) -> list[str]:
        asics: dict[str, _Tables] = {}
        for block in blocks:
            for asic, tables in _tables_by_asic(block).items():
                for name, table in tables.items():
                    asics.setdefault(asic, {}).setdefault(name, {}).update(table)
        return _lines(asics)

    def notes(self, lines: list[str], unit_sizes: UnitSizes, adds_profile: bool) -> list[str]:
        notes = []
        if adds_profile:
            notes.append(
                "wred_green_enable is false, so that WRED drops nothing. If your ASIC marks only when it is true, "
                "set it."
            )
        if (asics := list(_tables_by_asic(lines))) != [HOST]:
            notes.append(
                "`config load` takes one file for the host and one for each ASIC. This output holds the files of "
                f"{listed(asics)}. Print each with --asic, as in --asic {asics[0]}. The host's file is --asic {HOST}."
            )
        return notes

    def select_asic(self, lines: list[str], asic: str) -> list[str]:
        """The document is empty if nothing changes on that ASIC."""
        if not (asic == HOST or (asic.startswith("asic") and asic[4:].isdigit())):
            raise InputError(f"--asic {asic}: name {HOST}, asic0, asic1 and so on")
        asics = _tables_by_asic(lines)
        if list(asics) == [HOST]:
            raise InputError("--asic: no imported file is of a switch with several ASICs: leave this option out")
        return json.dumps(asics.get(asic, {}), indent=4).split("\n")


def _fields(wanted: Marking) -> dict[str, str]:
    """`ecn` alone turns marking on. `wred_green_enable` adds drops, so it stays as the file has it."""
    mode, enabled = wanted.vendor_data.get("ecn", "ecn_none"), wanted.vendor_data.get("wred_green_enable") == "true"
    if wanted.marks.value:
        mode = mode if mode in MARKING_MODES else "ecn_all"
    else:
        mode, enabled = "ecn_none" if mode in MARKING_MODES else mode, wanted.drops.value
    fields = {"ecn": mode}
    for colour in _COLOURS[:1] if wanted.vendor_data else _COLOURS:
        prefix = wanted.vendor_data.get("field_prefix", colour)
        fields[f"wred_{colour}_enable"] = json.dumps(enabled)
        fields[f"{prefix}_min_threshold"] = _threshold(wanted.kmin)
        fields[f"{prefix}_max_threshold"] = _threshold(wanted.kmax)
        fields[f"{prefix}_{'drop' if prefix == colour else 'mark'}_probability"] = str(whole_percent(wanted.pmax))
    return fields


def _threshold(size: ConfigValue[Threshold]) -> str:
    """SAI takes 0 for the whole buffer, so only a file's own 0 stays."""
    return str(max(round(size.value.amount), 0 if size.line else 1))


def _document(profiles: dict[str, dict[str, str]], keys: dict[str, list[str]], reference: str) -> list[str]:
    """`keys` are those of QUEUE, by ASIC."""
    asics: dict[str, _Tables] = {}
    for asic, own in keys.items():
        tables = {"WRED_PROFILE": profiles, "QUEUE": {key: {"wred_profile": reference} for key in own}}
        asics[asic] = {name: table for name, table in tables.items() if table}
    return _lines(asics)


def _lines(asics: dict[str, _Tables]) -> list[str]:
    return json.dumps(asics[HOST] if list(asics) == [HOST] else asics, indent=4).split("\n")


def _tables_by_asic(lines: list[str]) -> dict[str, _Tables]:
    document = json.loads("".join(lines))
    asics: dict[str, _Tables] = {HOST: document} if document.keys() & {"WRED_PROFILE", "QUEUE"} else document
    return asics


def _keys(copy: PolicyCopy) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for each in copy.bindings:
        interface = _PLACEHOLDER_PORT if each.interface == ALL_PORTS else each.interface
        keys.setdefault(each.asic or HOST, []).extend(f"{interface}|{queue}" for queue in copy.marking.queues)
    return keys
