"""Reads the qdisc that divides a port into traffic classes: ets, prio or mqprio."""

from dataclasses import replace
from itertools import takewhile

from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.linux.devices import TRAFFIC_CLASSES, Device, Qdisc
from emu.vendors.parsing.values import MAX_BYTES, parse_int

BANDED_QDISCS = ("ets", "prio")
_PRIO_BANDS = (1, 2, 2, 2, 1, 2, 0, 0)  # tc's default priomap


def traffic_class_of(red: Qdisc, device: Device, warnings: list[str]) -> int:
    by_handle = {qdisc.handle: qdisc for qdisc in device.qdiscs.values()}
    child = red
    while child.parent:
        major, minor = child.parent
        parent = by_handle.pop(major, None)  # popped, so that a loop ends
        is_band = 1 <= minor <= TRAFFIC_CLASSES
        if parent is None:
            if red.noted_queue is not None:
                return red.noted_queue
            queue = TRAFFIC_CLASSES - minor if is_band else 0
            warnings.append(
                f"line {child.line}: qdisc {major:x}: is not defined, so the file may be cut short. emu assumes that "
                f"its class {major:x}:{minor:x} is traffic class {queue}"
            )
            return queue
        if parent.kind in BANDED_QDISCS:
            if not is_band:
                raise ConfigError(
                    f"the classes of {parent.kind} that a switch offloads are 1 to {TRAFFIC_CLASSES}", child.line
                )
            return TRAFFIC_CLASSES - minor
        if parent.kind == "mqprio" and is_band:
            return minor - 1
        child = parent
    return 0


def queues_by_priority(device: Device, scheduler: Qdisc | None) -> list[ConfigValue[int]]:
    priorities = range(TRAFFIC_CLASSES)
    if scheduler and scheduler.kind in BANDED_QDISCS:
        bands = read_bands(scheduler)[2]
        unlisted = _PRIO_BANDS if scheduler.kind == "prio" else (bands - 1,) * TRAFFIC_CLASSES
        listed = _option_numbers(scheduler, "priomap", bands - 1)
        chosen = [*listed, *(ConfigValue(band, default="tc's default") for band in unlisted[len(listed) :])]
        return [replace(band, value=TRAFFIC_CLASSES - 1 - band.value) for band in chosen[:TRAFFIC_CLASSES]]
    given = dict(enumerate(_option_numbers(scheduler, "map", 15))) if scheduler else device.tables["prio-tc"]
    if not given and None in device.qdiscs and scheduler is None:
        return [ConfigValue(0, device.qdiscs[None].line)] * TRAFFIC_CLASSES
    default_source = "one traffic class for each priority, because the file has no map"
    return [given.get(priority, ConfigValue(priority, default=default_source)) for priority in priorities]


def read_bands(qdisc: Qdisc) -> tuple[int, list[ConfigValue[int]], int]:
    """The number of strict bands, the quanta of those that follow, and the number in all."""
    bands, strict = (
        sum(count.value for count in _option_numbers(qdisc, key, TRAFFIC_CLASSES)) for key in ("bands", "strict")
    )
    if qdisc.kind == "prio":
        return bands or 3, [], bands or 3
    quanta = _option_numbers(qdisc, "quanta", MAX_BYTES)
    bands = max(bands, strict + len(quanta))
    if not 1 <= bands <= TRAFFIC_CLASSES:
        raise ConfigError(f"ets must have 1 to {TRAFFIC_CLASSES} bands", qdisc.line)
    return strict, quanta, bands


def _option_numbers(qdisc: Qdisc, key: str, maximum: int) -> list[ConfigValue[int]]:
    following = qdisc.options[qdisc.options.index(key) + 1 :] if key in qdisc.options else []
    texts = takewhile(lambda word: not word.isalpha() and "_" not in word, following)
    return [parse_int(text, f"{qdisc.kind}'s {key}", maximum, qdisc.line) for text in texts]
