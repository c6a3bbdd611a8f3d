"""A `cc` setting: an algorithm's name and parameters. A parameter takes values of the same kind as its default."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from emu.cc import dcqcn
from emu.cc.base import Controller
from emu.cc.dctcp import Dctcp
from emu.cc.hpcc import Hpcc
from emu.cc.none import NoControl
from emu.cc.swift import Swift
from emu.cc.timely import Timely
from emu.scenario import fields, units
from emu.scenario.fields import FieldError

BUILT_IN: dict[str, type[Controller]] = {
    each.name: each for each in (dcqcn.Dcqcn, Dctcp, Timely, Swift, Hpcc, NoControl)
}
_DEFAULT_PROFILE = "connectx"
_LARGEST_VALUE = 10**16
# The built-in algorithms divide by these, or run a timer on them.
_LEAST_VALUES = {
    "alpha_interval": "1ns",
    "increase_interval": "100ns",
    "min_rtt": "1ns",
    "min_rate": "1Kbps",
    "eta": "1%",
}


@dataclass(frozen=True)
class Algorithm:
    name: str
    controller_type: type[Controller]
    parameters: dict[str, float]
    document: dict[str, Any]  # every setting, as a scenario would give it
    profile: str = ""


def parameter_kind(default: object) -> tuple[Callable[[object], Any], Callable[[Any], Any]]:
    """How to read and how to write a parameter with this default."""
    if isinstance(default, bool):
        return fields.parse_flag, bool
    if isinstance(default, int | float):
        return units.parse_ratio, float
    if str(default).strip().endswith("%"):
        return units.parse_probability, float
    if re.search(r"[a-z]", str(default), re.I):
        kinds = [(units.parse_time, units.exact_time), (units.parse_size, units.exact_size)]
        for read, write in (*kinds, (units.parse_rate, units.exact_rate)):
            try:
                read(default)
            except ValueError:
                continue
            return read, write
    raise ValueError(f"the default {default!r} is no number, flag, percentage, time, size or rate")


def read_algorithm(value: object, plugins: Mapping[str, type[Controller]]) -> Algorithm:
    settings = {"name": "dcqcn"} | value if isinstance(value, dict) else {"name": value}
    name = str(settings.pop("name") or "").lower()
    name = "none" if name in ("off", "false") else name
    controller_type = BUILT_IN.get(name) or plugins.get(name)
    if controller_type is None:
        hint = fields.suggest(name, [*BUILT_IN, *plugins])
        raise FieldError(f"unknown algorithm '{name}': {hint} (one of your own needs --plugin FILE)", ("name",))
    document: dict[str, Any] = {"name": name}
    profile = ""
    if controller_type is dcqcn.Dcqcn:
        profile = document["profile"] = str(settings.pop("profile", _DEFAULT_PROFILE)).lower()
        if profile not in dcqcn.PROFILES:
            raise FieldError(f"unknown profile '{profile}': {fields.suggest(profile, dcqcn.PROFILES)}", ("profile",))
        controller_type = dcqcn.PROFILES[profile]
    defaults = controller_type.defaults
    parameters = {}
    for key, setting in (defaults | settings).items():
        if key not in defaults:
            known = [*defaults, *document.keys() & {"profile"}]
            hint = fields.suggest(key, known) if known else "it takes none"
            raise FieldError(f"{name} has no such parameter: {hint}", (key,))
        read, write = parameter_kind(defaults[key])
        least = _LEAST_VALUES.get(key) if name in BUILT_IN else None
        try:
            amount = read(setting)
        except ValueError as error:
            raise FieldError(str(error), (key,)) from None
        if amount > _LARGEST_VALUE or (least and amount < read(least)):
            raise FieldError(f"{setting} is out of range" + (f": use {least} or more" if least else ""), (key,))
        parameters[key], document[key] = float(amount), write(amount)
    return Algorithm(name, controller_type, parameters, document, profile)
