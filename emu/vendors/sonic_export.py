"""Writes the JSON for `config load` that puts a marking in force on SONiC. The reader fills its `address`."""

import json
from dataclasses import replace

from emu.vendors.model import ALL_PORTS, Marking, Sourced
from emu.vendors.sonic import MARKING_MODES
from emu.vendors.tree import whole_percent
from emu.vendors.units import Scales

_COLOURS = ("green", "yellow", "red")
_NEW_PROFILE = "ROCE_ECN"
_PLACEHOLDER_PORT = "Ethernet0"


def export(wanted: Marking, scales: Scales) -> list[str]:
    """One document for `config load`, which changes only the fields that it names."""
    name = wanted.profile or _NEW_PROFILE
    kmin_bytes, kmax_bytes = round(wanted.kmin.value.amount), round(wanted.kmax.value.amount)
    mode, enabled = _flags(wanted)
    profile = {"ecn": mode}
    for colour in _COLOURS[:1] if wanted.address else _COLOURS:
        profile[f"wred_{colour}_enable"] = json.dumps(enabled)
        profile[f"{colour}_min_threshold"] = str(kmin_bytes)
        profile[f"{colour}_max_threshold"] = str(max(kmin_bytes, kmax_bytes))
        profile[f"{colour}_drop_probability"] = str(whole_percent(wanted))
    document = {"WRED_PROFILE": {name: profile}}
    if wanted.address:
        keys = wanted.address["queue_keys"].split()
    else:
        ports = [port for port in wanted.ports if port != ALL_PORTS] or [_PLACEHOLDER_PORT]
        keys = [f"{port}|{queue}" for port in ports for queue in wanted.queues]
    if keys:
        document["QUEUE"] = {key: {"wred_profile": wanted.address.get("reference", name)} for key in keys}
    return json.dumps(document, indent=4).split("\n")


def _flags(wanted: Marking) -> tuple[str, bool]:
    """The `ecn` mode and WRED's own switch: the file's, as far as they do what is wanted."""
    mode, enabled = wanted.address.get("ecn", "ecn_none"), wanted.address.get("wred_green_enable") == "true"
    if wanted.marks.value:
        return mode if mode in MARKING_MODES else "ecn_all", True
    if wanted.drops.value or enabled:
        return "ecn_none" if mode in MARKING_MODES else mode, wanted.drops.value
    return mode, False


def withdraw(added: Marking) -> list[str]:
    """`config load` cannot delete, so the profile stays, switched off."""
    return export(replace(added, marks=Sourced(False), drops=Sourced(False)), Scales())
