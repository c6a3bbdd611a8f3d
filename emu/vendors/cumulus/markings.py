"""Reads NVUE's congestion-control profiles."""

from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking
from emu.vendors.base.ramp import check_threshold_order
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold
from emu.vendors.base.warnings import quote_name
from emu.vendors.cumulus.modes import WITHOUT_ROCE, RoceMode
from emu.vendors.cumulus.switch import DEFAULT_GLOBAL, NvueSwitch
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.values import MAX_BYTES


def read_markings(switch: NvueSwitch, ports: list[str]) -> list[Marking]:
    declared = switch.qos["congestion-control"]
    chosen = {port: switch.profile_of(port, declared.name).name for port in ports}
    uses_global = DEFAULT_GLOBAL in chosen.values() or switch.mode is not WITHOUT_ROCE or bool(declared[DEFAULT_GLOBAL])
    markings: list[Marking] = []
    for name in dict.fromkeys([*[DEFAULT_GLOBAL] * uses_global, *declared.children]):
        classes = declared[name]["traffic-class"]
        queues = {int(entry.name) for entry in classes}
        # Without RoCE mode, naming classes replaces the default of class 0, as the example in NVIDIA's guide shows.
        if name == DEFAULT_GLOBAL and (not queues or switch.mode is not WITHOUT_ROCE):
            queues.update(switch.mode.marked_queues)
        users = tuple(port for port in ports if chosen[port] == name and declared.name not in switch.unattached)
        for queue in sorted(queues):
            new = replace(
                _marking(switch, declared[name], queue), ports=users or (ALL_PORTS,) * (name == DEFAULT_GLOBAL)
            )
            equal = next((old for old in markings if replace(old, queues=new.queues) == new), None)
            if equal is None:
                markings.append(new)
            else:
                # Keep the line numbers of whichever class has some.
                kept = equal if equal.kmin.line or equal.kmax.line else new
                markings[markings.index(equal)] = replace(kept, queues=(*equal.queues, queue))
    return markings


def _marking(switch: NvueSwitch, profile: ConfigNode, queue: int) -> Marking:
    entry, mode = profile["traffic-class"][str(queue)], switch.defaults_for(profile)
    kmin, kmax = _thresholds(switch, entry, mode)
    ecn, red = entry["ecn"].as_flag(True, mode.default_source), entry["red"].as_flag(False, mode.default_source)
    vendor_data = {"mode": "relative"} if kmin.value.unit == "percent" else {}
    if ecn.value and red.value:
        vendor_data["red"] = "beside ecn"
        switch.warnings.append(
            f"line {red.line}: profile {quote_name(profile.name)} has RED on as well as ECN, so it drops the packets "
            "that are not ECN-capable"
        )
    flags = [class_entry[key].text or "" for class_entry in profile["traffic-class"] for key in ("ecn", "red")]
    if any(flag.endswith("abled") for flag in flags):
        vendor_data["flag_suffix"] = "d"  # an export uses the file's spelling: enable or enabled
    pmax = entry["probability"].as_probability(mode.pmax, mode.default_source)
    drops = replace(red, value=red.value and not ecn.value)
    return Marking(profile.name, (queue,), kmin, kmax, pmax, ecn, drops, vendor_data=vendor_data)


def _thresholds(
    switch: NvueSwitch, entry: ConfigNode, mode: RoceMode
) -> tuple[ConfigValue[Threshold], ConfigValue[Threshold]]:
    """In relative mode the chip uses the thresholds in percent, and otherwise those in bytes."""
    if entry["mode"] and entry["mode"].as_choice(("absolute", "relative")) == "relative":
        switch.warnings.append(
            f"line {entry['mode'].line}: in `mode relative` the thresholds are percentages of what a queue may "
            "take from the shared buffer, which shrinks as that fills. emu holds them fixed"
        )
        suffix, unit, maximum, step_cells, defaults = "-percent", "percent", 100, 0, (0, 100)
    else:
        suffix, unit, maximum, step_cells = "", "bytes", MAX_BYTES, SPECTRUM_STEP_CELLS
        defaults = mode.kmin_bytes, mode.kmax_bytes
    amounts = (
        entry[f"{end}-threshold{suffix}"].as_optional_int(0, maximum)
        or ConfigValue(default, default=mode.default_source)
        for end, default in zip(("min", "max"), defaults, strict=True)
    )
    kmin, kmax = (
        ConfigValue(Threshold(amount.value, unit, step_cells), amount.line, amount.default) for amount in amounts
    )
    check_threshold_order(kmin, kmax)
    return kmin, kmax
