"""Writes the JSON for `config load` that puts a marking in force on SONiC. The reader fills its `address`."""

import json
import re
from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, Threshold
from emu.vendors.base.queuing import Binding, Body, Egress, Move
from emu.vendors.base.units import UnitSizes
from emu.vendors.parsing.tree import whole_percent
from emu.vendors.sonic.reader import MARKING_MODES
from emu.vendors.sonic.tables import HOST, read_namespaces, slots

NEW_NAME = "ROCE_ECN"
PORT_NAME = "Ethernet{}"
COMMENT = None
_COLOURS = ("green", "yellow", "red")
_FIELD = re.compile(
    r"(ecn_)?(green|yellow|red)(_ect|_non_ect)?_((min|max)_threshold|(drop|mark)_probability)=\d{1,12}"
    r"|wred_(green|yellow|red)_enable=(true|false)|ecn=ecn_[a-z_]{3,12}|weight=\d{1,2}"
)
_Tables = dict[str, dict[str, dict[str, str]]]


def read_egress(*files: list[str]) -> Egress:
    """A port's place is the start of its QUEUE keys, which on a chassis name its line card and ASIC."""
    egress = Egress()
    for tables in read_namespaces(list(files)):
        asic = None if tables.name == HOST else tables.name
        for port in (*tables["PORT"], *tables["PORT_QOS_MAP"]):
            egress.bindings[port.name] = Binding(port.name, asic=asic)
        for slot in slots(tables["QUEUE"]):
            place = "|".join([*slot.entry.name.split("|")[:-2], slot.port])
            egress.bindings[slot.port] = Binding(place, asic=asic)
        for profile in tables["WRED_PROFILE"]:
            known = [each for each in profile if _FIELD.fullmatch(f"{each.name}={each.text}")]
            unknown = (each.line for each in profile if each not in known)
            egress.profiles[profile.name] = Body([[each.name, each.text or ""] for each in known], next(unknown, None))
    return egress


def export(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """One document for `config load`, which changes only the fields that it names."""
    name = wanted.profile or NEW_NAME
    if wanted.address:
        keys = {
            asic: own.split()
            for asic, own in json.loads(wanted.address.get("asics", "{}")).items()
            or [(HOST, wanted.address["queue_keys"])]
        }
    else:
        ports = [port for port in wanted.ports if port != ALL_PORTS] or [PORT_NAME.format(0)]
        keys = {HOST: [f"{port}|{queue}" for port in ports for queue in wanted.queues]}
    return _document({name: _fields(wanted)}, keys, wanted.address.get("reference", name))


def _fields(wanted: Marking) -> dict[str, str]:
    """`ecn` alone turns marking on. `wred_green_enable` adds drops, so it stays as the file has it."""
    mode, enabled = wanted.address.get("ecn", "ecn_none"), wanted.address.get("wred_green_enable") == "true"
    if wanted.marks.value:
        mode = mode if mode in MARKING_MODES else "ecn_all"
    else:
        mode, enabled = "ecn_none" if mode in MARKING_MODES else mode, wanted.drops.value
    fields = {"ecn": mode}
    for colour in _COLOURS[:1] if wanted.address else _COLOURS:
        prefix = wanted.address.get("field_prefix", colour)
        fields[f"wred_{colour}_enable"] = json.dumps(enabled)
        fields[f"{prefix}_min_threshold"] = _threshold(wanted.kmin)
        fields[f"{prefix}_max_threshold"] = _threshold(wanted.kmax)
        fields[f"{prefix}_{'drop' if prefix == colour else 'mark'}_probability"] = str(whole_percent(wanted))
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


def by_asic(lines: list[str]) -> dict[str, _Tables]:
    document = json.loads("".join(lines))
    asics: dict[str, _Tables] = {HOST: document} if document.keys() & {"WRED_PROFILE", "QUEUE"} else document
    return asics


def withdraw(added: Marking) -> list[str]:
    """`config load` cannot delete, so the profile stays, switched off."""
    return export(replace(added, marks=ConfigValue(False), drops=ConfigValue(False)), UnitSizes())


def attach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    original = move.original
    kept = move.egress.profiles.get(original.profile or "", Body()).copied() if original else []
    reference = f"[WRED_PROFILE|{move.name}]" if "[" in move.wanted.address.get("reference", "") else move.name
    return _document({move.name: {words[0]: words[1] for words in kept} | _fields(move.wanted)}, _keys(move), reference)


def detach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    if move.original is None:
        return attach_copy(replace(move, wanted=replace(move.wanted, marks=ConfigValue(False))), unit_sizes)
    return _document({}, _keys(move), move.original.address.get("reference", move.original.profile or ""))


def _keys(move: Move) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for each in move.bindings:
        place = PORT_NAME.format(0) if each.place == ALL_PORTS else each.place
        keys.setdefault(each.asic or HOST, []).extend(f"{place}|{queue}" for queue in move.wanted.queues)
    return keys


def join(blocks: list[list[str]]) -> list[str]:
    asics: dict[str, _Tables] = {}
    for block in blocks:
        for asic, tables in by_asic(block).items():
            for name, table in tables.items():
                asics.setdefault(asic, {}).setdefault(name, {}).update(table)
    return _lines(asics)
