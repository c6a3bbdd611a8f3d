"""Linux's RED qdisc, as mlxsw offloads it to a Spectrum switch.

Band 0 of an `ets` or `prio` qdisc is class 1 in a `parent`, and traffic class 7: so traffic class 3 is `parent 1:5`.
A RED qdisc under no such qdisc is traffic class 0, and takes all traffic.
"""

import re
from dataclasses import replace
from itertools import takewhile

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, DSCPS, ConfigError, ConfigValue, Interface, Marking, PortQos, frame_bytes
from emu.vendors.base.ramp import check_order
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold
from emu.vendors.base.warnings import sentences
from emu.vendors.linux.commands import CLASSES, MINOR, Device, Qdisc, play
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.truncation import suspecting_the_end
from emu.vendors.parsing.unread import unread_lines
from emu.vendors.parsing.values import MAX_BYTES, parse_int

_SWITCH_PORT = re.compile(r"sw\d*p\d+(s\d+)?")
_BANDED = ("ets", "prio")
_PRIO_BANDS = (1, 2, 2, 2, 1, 2, 0, 0)  # tc's default priomap
_VALUE_OPTIONS = ("limit", "min", "max", "avpkt", "burst", "probability", "bandwidth", "ewma", "Plog", "Scell_log")
_QEVENT_OPTIONS = ("qevent", "block")
_KEPT_FLAGS = ("nodrop", "adaptive", "adaptative")
_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?(?:e\+?[0-9]{1,2})?)(?:([kmg])(b|bit)?|b)?", re.I)
_DEFAULT = "tc's default"


def read(lines: list[str]) -> SwitchConfig:
    warnings: list[str] = []
    with suspecting_the_end(lines):
        played = play(lines)
        devices = played.devices
        if ALL_PORTS in devices and len(devices) > 1:
            devices = _with_common_settings(devices)
        own = {name: _markings(device, warnings) for name, device in devices.items()}
        markings = _merged(own)
        ports = {
            name: _port(device, {q: each for each in markings if name in each.ports for q in each.queues})
            for name, device in devices.items()
            if own[name] or any(device.tables.values()) or _SWITCH_PORT.fullmatch(name)
        }
    interfaces = {name: _interface(devices[name].link) for name in ports if name != ALL_PORTS}
    unread = [*played.unread, *unread_lines(lines, played.used_lines, MINOR)]
    return SwitchConfig("tc", markings, ports, warnings=sentences(warnings), interfaces=interfaces, unread=unread)


def _interface(link: ConfigNode) -> Interface:
    return Interface(description=link["alias"].text, is_shut_down=link["state"].text == "down")


def _with_common_settings(devices: dict[str, Device]) -> dict[str, Device]:
    """What names no device is taken to hold for all that are named."""
    common = devices.pop(ALL_PORTS)
    for device in devices.values():
        device.qdiscs = common.qdiscs | device.qdiscs
        device.default_priority = device.default_priority or common.default_priority
        device.nic_trust = device.nic_trust or common.nic_trust
        device.link.children = common.link.children | device.link.children
        for key, table in common.tables.items():
            device.tables[key] = table | device.tables[key]
    return devices


def _markings(device: Device, warnings: list[str]) -> dict[int, Marking]:
    found: dict[int, Marking] = {}
    for red in (each for each in device.qdiscs.values() if each.kind == "red"):
        queue = _queue_of(red, device, warnings)
        if queue in found:
            warnings.append(f"line {red.line}: tc's filters are not read, so this further RED qdisc is ignored")
        else:
            found[queue] = _marking(red, queue, warnings)
    return found


def _queue_of(red: Qdisc, device: Device, warnings: list[str]) -> int:
    by_handle = {each.handle: each for each in device.qdiscs.values()}
    child = red
    while child.parent:
        major, minor = child.parent
        parent = by_handle.pop(major, None)  # popped, so that a loop ends
        is_band = 1 <= minor <= CLASSES
        if parent is None:
            if red.noted_queue is not None:
                return red.noted_queue
            queue = CLASSES - minor if is_band else 0
            warnings.append(
                f"line {child.line}: qdisc {major:x}: is not defined, so the file may be cut short. "
                f"Its class {major:x}:{minor:x} is taken to be traffic class {queue}"
            )
            return queue
        if parent.kind in _BANDED:
            if not is_band:
                raise ConfigError(f"the classes of {parent.kind} that a switch offloads are 1 to {CLASSES}", child.line)
            return CLASSES - minor
        if parent.kind == "mqprio" and is_band:
            return minor - 1
        child = parent
    return 0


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
    """0 if it is not given, which is also how tc takes a 0."""
    match = _SIZE.fullmatch(options.get(key, "0"))
    if match:
        size_bytes = float(match[1]) * 1024 ** " kmg".index((match[2] or " ").lower())
        size_bytes /= 8 if (match[3] or "").lower() == "bit" else 1
        if size_bytes <= MAX_BYTES:
            return int(size_bytes)
    raise ConfigError(f"red's {key} must be a size below 4 GiB, such as 150000 or 150k", line)


def _marking(red: Qdisc, queue: int, warnings: list[str]) -> Marking:
    options, line = _red_options(red), red.line
    limit, low, high, packet = (_size_bytes(options, key, line) for key in ("limit", "min", "max", "avpkt"))
    if not (limit or low or high) or (red.printed and "max" not in options):
        raise ConfigError("red lacks its limit or thresholds: the line is cut short", line)
    if not red.printed and not (limit and packet):
        warnings.append(f"line {line}: tc refuses red without both limit and avpkt. The line may be cut short")
    kmax_bytes = high or low * 3 or limit // 4
    kmin, kmax = (
        ConfigValue(
            Threshold(given or derived, "bytes", SPECTRUM_STEP_CELLS), *((line, None) if given else (None, whose))
        )
        for given, derived, whose in (
            (low, kmax_bytes // 3, f"{_DEFAULT}, a third of max"),
            (high, kmax_bytes, f"{_DEFAULT}, " + ("three times min" if low else "a quarter of limit")),
        )
    )
    check_order(kmin, kmax)
    pmax = _probability(options, red, warnings)
    if options.keys() & {"adaptive", "adaptative"}:
        warnings.append(f"line {line}: adaptive RED moves its probability, and the model keeps it fixed")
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


def _probability(options: dict[str, str], red: Qdisc, warnings: list[str]) -> ConfigValue[float | None]:
    if "probability" not in options:
        if not red.printed:
            return ConfigValue(0.02, default=_DEFAULT)
        warnings.append("`tc qdisc show` leaves RED's probability out: import what `tc -d qdisc show` prints")
        return ConfigValue(None, red.line)
    text = options["probability"]
    if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-[0-9]+)?", text) or float(text) > 1:
        raise ConfigError("red's probability must be from 0 to 1, such as 0.05", red.line)
    return ConfigValue(float(text), red.line)


def _merged(own: dict[str, dict[int, Marking]]) -> list[Marking]:
    """Joins ports that are alike, and then queues that are alike on the same ports."""
    singles: list[Marking] = []
    for name, marking in ((name, marking) for name, markings in own.items() for marking in markings.values()):
        index = next((index for index, old in enumerate(singles) if replace(old, ports=()) == marking), None)
        if index is None:
            singles.append(replace(marking, ports=(name,)))
        else:
            singles[index] = replace(singles[index], ports=(*singles[index].ports, name))
    merged: list[Marking] = []
    for new in singles:
        index = next((index for index, old in enumerate(merged) if _placeless(old) == _placeless(new)), None)
        if index is None:
            merged.append(new)
        else:
            old = merged[index]
            merged[index] = replace(
                old, queues=tuple(sorted(old.queues + new.queues)), vendor_data=old.vendor_data | new.vendor_data
            )
    return merged


def _placeless(marking: Marking) -> Marking:
    vendor_data = {key: value for key, value in marking.vendor_data.items() if not key.startswith("parent_")}
    return replace(marking, queues=(), vendor_data=vendor_data)


def _port(device: Device, markings: dict[int, Marking]) -> PortQos:
    tables = device.tables
    scheduler = next((each for each in device.qdiscs.values() if each.kind in (*_BANDED, "mqprio")), None)
    queues = _queue_of_priority(device, scheduler)
    by_dscp = device.nic_trust.value == "dscp" if device.nic_trust else bool(tables["dscp-prio"])
    queue_of_dscp = {}
    for dscp in DSCPS:
        priority = ConfigValue(dscp >> 3, default="the DSCP's top three bits")
        if by_dscp and not device.nic_trust:
            priority = device.default_priority or ConfigValue(0, default="mlxsw's default for a DSCP with no entry")
        priority = tables["dscp-prio"].get(dscp, priority) if by_dscp else priority
        queue = queues[priority.value]
        queue_of_dscp[dscp] = replace(priority, value=queue.value) if priority.line else queue
    lossless = {each: ConfigValue(queues[each].value, on.line) for each, on in tables["prio-pfc"].items() if on.value}
    mtu_bytes, speed_mbps = device.link["mtu"].as_optional_int(), device.link["speed"].as_optional_int(1)
    port = PortQos(
        queue_of_dscp,
        lossless,
        markings,
        not by_dscp and len(set(queues)) > 1,
        rate_bps=speed_mbps and ConfigValue(speed_mbps.value * 10**6, speed_mbps.line),
        mtu_bytes=mtu_bytes,
        max_frame_bytes=frame_bytes(mtu_bytes),
    )
    if scheduler and scheduler.kind in _BANDED:
        strict, quanta, _ = _bands(scheduler)
        for band in range(strict):
            port.strict_queues[CLASSES - 1 - band] = ConfigValue(True, scheduler.line)
        for band, quantum in enumerate(quanta, strict):
            port.weights[CLASSES - 1 - band] = quantum
    else:
        port.strict_queues.update(
            {each: ConfigValue(True, on.line) for each, on in tables["tc-tsa"].items() if on.value}
        )
        port.weights.update({each: share for each, share in tables["tc-bw"].items() if share.value})
    return port


def _listed(qdisc: Qdisc, key: str, most: int) -> list[ConfigValue[int]]:
    following = qdisc.options[qdisc.options.index(key) + 1 :] if key in qdisc.options else []
    texts = takewhile(lambda word: not word.isalpha() and "_" not in word, following)
    return [parse_int(text, f"{qdisc.kind}'s {key}", most, qdisc.line) for text in texts]


def _bands(qdisc: Qdisc) -> tuple[int, list[ConfigValue[int]], int]:
    """The number of strict bands, the quanta of those that follow, and the number in all."""
    bands, strict = (sum(each.value for each in _listed(qdisc, key, CLASSES)) for key in ("bands", "strict"))
    if qdisc.kind == "prio":
        return bands or 3, [], bands or 3
    quanta = _listed(qdisc, "quanta", MAX_BYTES)
    bands = max(bands, strict + len(quanta))
    if not 1 <= bands <= CLASSES:
        raise ConfigError(f"ets must have 1 to {CLASSES} bands", qdisc.line)
    return strict, quanta, bands


def _queue_of_priority(device: Device, scheduler: Qdisc | None) -> list[ConfigValue[int]]:
    priorities = range(CLASSES)
    if scheduler and scheduler.kind in _BANDED:
        bands = _bands(scheduler)[2]
        unlisted = _PRIO_BANDS if scheduler.kind == "prio" else (bands - 1,) * CLASSES
        listed = _listed(scheduler, "priomap", bands - 1)
        chosen = [*listed, *(ConfigValue(band, default=_DEFAULT) for band in unlisted[len(listed) :])]
        return [replace(band, value=CLASSES - 1 - band.value) for band in chosen[:CLASSES]]
    given = dict(enumerate(_listed(scheduler, "map", 15))) if scheduler else device.tables["prio-tc"]
    if not given and None in device.qdiscs and scheduler is None:
        return [ConfigValue(0, device.qdiscs[None].line)] * CLASSES
    whose = "one traffic class for each priority, as the file has no map"
    return [given.get(priority, ConfigValue(priority, default=whose)) for priority in priorities]
