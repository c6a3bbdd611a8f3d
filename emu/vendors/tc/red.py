"""Reads the options of a RED qdisc as a marking."""

import re

from emu.vendors.base.model import ConfigError, ConfigValue, Marking
from emu.vendors.base.ramp import check_threshold_order
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold
from emu.vendors.linux.devices import Qdisc
from emu.vendors.parsing.values import MAX_BYTES, parse_int

_VALUE_OPTIONS = ("limit", "min", "max", "avpkt", "burst", "probability", "bandwidth", "ewma", "Plog", "Scell_log")
_QEVENT_OPTIONS = ("qevent", "block")
_KEPT_FLAGS = ("nodrop", "adaptive", "adaptative")
_DEFAULT = "tc's default"
_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?(?:e\+?[0-9]{1,2})?)(?:([kmg])(b|bit)?|b)?", re.I)


def read_red(red: Qdisc, queue: int, warnings: list[str]) -> Marking:
    options, line = _red_options(red), red.line
    limit, low, high, packet = (_size_bytes(options, key, line) for key in ("limit", "min", "max", "avpkt"))
    if not (limit or low or high) or (red.is_show_output and "max" not in options):
        raise ConfigError("red lacks its limit or thresholds: the line is cut short", line)
    if not red.is_show_output and not (limit and packet):
        warnings.append(f"line {line}: tc refuses red without both limit and avpkt. The line may be cut short")
    kmax_bytes = high or low * 3 or limit // 4
    kmin, kmax = (
        ConfigValue(
            Threshold(given or derived, "bytes", SPECTRUM_STEP_CELLS),
            *((line, None) if given else (None, default_source)),
        )
        for given, derived, default_source in (
            (low, kmax_bytes // 3, f"{_DEFAULT}, a third of max"),
            (high, kmax_bytes, f"{_DEFAULT}, " + ("three times min" if low else "a quarter of limit")),
        )
    )
    check_threshold_order(kmin, kmax)
    pmax = _probability(options, red, warnings)
    if options.keys() & {"adaptive", "adaptative"}:
        warnings.append(f"line {line}: adaptive RED changes its probability over time, but emu keeps it fixed")
    vendor_data = {
        f"parent_{queue}": f"parent {red.parent[0]:x}:{red.parent[1]:x}" if red.parent else "root",
        "min": str(round(kmin.value.amount)),
        "max": str(kmax_bytes),
        "probability": str(pmax.value),
        "limit": str(limit),
        "avpkt": str(packet),
        "flags": " ".join(flag for flag in _KEPT_FLAGS if flag in options),
    } | {key: options[key] for key in ("burst", "bandwidth") if key in options}
    averages = "ewma" in options and "offloaded" not in options
    return Marking(
        None,
        (queue,),
        kmin,
        kmax,
        pmax,
        marks=ConfigValue("ecn" in options, line),
        drops=ConfigValue("ecn" not in options or "harddrop" in options, line),
        weight=parse_int(options["ewma"], "ewma", 32, line) if averages else None,
        vendor_data=vendor_data,
    )


def _red_options(red: Qdisc) -> dict[str, str]:
    options = {}
    words = iter(red.options)
    for word in words:
        if word in (*_VALUE_OPTIONS, *_QEVENT_OPTIONS):
            options[word] = next(words, "")
            if not options[word]:
                raise ConfigError(f"red's {word} has no value: the line is cut short", red.line)
        elif word in ("ecn", "harddrop", "offloaded", *_KEPT_FLAGS):
            options[word] = ""
        else:
            raise ConfigError("red has an option that tc does not know", red.line)
    return options


def _size_bytes(options: dict[str, str], key: str, line: int) -> int:
    """0 if the option is not given. tc treats an explicit 0 the same way."""
    match = _SIZE.fullmatch(options.get(key, "0"))
    if match:
        size_bytes = float(match[1]) * 1024 ** " kmg".index((match[2] or " ").lower())
        size_bytes /= 8 if (match[3] or "").lower() == "bit" else 1
        if size_bytes <= MAX_BYTES:
            return int(size_bytes)
    raise ConfigError(f"red's {key} must be a size below 4 GiB, such as 150000 or 150k", line)


def _probability(options: dict[str, str], red: Qdisc, warnings: list[str]) -> ConfigValue[float | None]:
    if "probability" not in options:
        if not red.is_show_output:
            return ConfigValue(0.02, default=_DEFAULT)
        warnings.append("`tc qdisc show` leaves RED's probability out: import what `tc -d qdisc show` prints")
        return ConfigValue(None, red.line)
    text = options["probability"]
    if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-[0-9]+)?", text) or float(text) > 1:
        raise ConfigError("red's probability must be from 0 to 1, such as 0.05", red.line)
    return ConfigValue(float(text), red.line)
