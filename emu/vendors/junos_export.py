"""Writes the Junos `set` lines that put a marking in force. The reader fills the `address` that they go by."""

import re

from emu.vendors.attachment import unpack, whole_percent
from emu.vendors.junos_ports import PORT_NAME
from emu.vendors.junos_profiles import Point, ends
from emu.vendors.model import ALL_PORTS, ConfigError, Marking, Sourced, Threshold
from emu.vendors.units import Scales

_NEW_NAME = "roce-ecn"
_PLACEHOLDER = "et-0/0/0"


def export(wanted: Marking, scales: Scales) -> list[str]:
    name = _quoted(wanted.profile) if wanted.address and wanted.profile else _NEW_NAME
    lines = [f"# Fill levels are percentages of a queue buffer of {scales.queue_bytes} bytes."] * bool(
        scales.queue_bytes
    )
    profile = f"class-of-service drop-profiles {name}"
    for group, *path in unpack(wanted, "group"):
        # Values set outside the group would add to the group's own.
        profile = f"groups {_quoted(group)} {profile}"
        lines.append(" ".join(["set", *map(_quoted, path), "apply-groups", _quoted(group)]))
    lines += _curve(wanted, scales, profile)
    acts = wanted.marks.value or wanted.drops.value or wanted.address
    for scheduler, loss, protocol in unpack(wanted, "schedulers") if wanted.address else [[_NEW_NAME, "any", "any"]]:
        place = f"class-of-service schedulers {_quoted(scheduler)}"
        if acts:
            lines.append(f"set {place} drop-profile-map loss-priority {loss} protocol {protocol} drop-profile {name}")
        lines.append(f"{'set' if wanted.marks.value else 'delete'} {place} explicit-congestion-notification")
        if wanted.marks.value and wanted.address.get("flag") == "off":
            lines.append(f"activate {place} explicit-congestion-notification")  # `set` leaves an inactive one so
    if not wanted.address:
        return lines + _attachment(wanted)
    for scheduler_map, forwarding_class, scheduler, queue in unpack(wanted, "classes"):
        if queue:
            lines.append(f"set class-of-service forwarding-classes class {_quoted(forwarding_class)} queue-num {queue}")
        lines.append(_mapping(scheduler_map, forwarding_class, scheduler))
    return lines if wanted.ports else [*lines, "# Nothing in the imported file attaches this profile."]


def _curve(wanted: Marking, scales: Scales, profile: str) -> list[str]:
    """The profile is deleted first, because setting a list adds to it."""
    points = [(Sourced(int(level)), Sourced(int(percent))) for level, percent in unpack(wanted, "points")]
    interpolated = wanted.address.get("style") == "interpolate"
    lines = [f"delete {profile}"]
    if not points or not _is_unchanged(wanted, points, interpolated):
        low, high = (_percent(end.value, scales) for end in (wanted.kmin, wanted.kmax))
        if high > 100:
            lines.insert(0, "# A threshold is beyond the queue's buffer, so it is lowered to fit.")
        low = min(max(low, 1), 99) if wanted.kmin.value.amount else 0
        high = min(max(high, low + 1), 100)
        points = [(Sourced(low), Sourced(0)), (Sourced(high), Sourced(whole_percent(wanted.pmax)))]
    elif not interpolated:
        return lines + [f"set {profile} fill-level {level.value} drop-probability {p.value}" for level, p in points]
    for column, keyword in enumerate(("fill-level", "drop-probability")):
        lines.append(f"set {profile} interpolate {keyword} [ {' '.join(str(p[column].value) for p in points)} ]")
    return lines


def _is_unchanged(wanted: Marking, points: list[Point], interpolated: bool) -> bool:
    kmin, (kmax, percent) = ends(points, interpolated)
    original = Threshold(kmin.value, "percent"), Threshold(kmax.value, "percent"), percent.value / 100
    return (wanted.kmin.value, wanted.kmax.value, wanted.pmax.value) == original


def _percent(threshold: Threshold, scales: Scales) -> int:
    if threshold.unit == "percent":
        return round(threshold.amount)
    size_bytes = scales.in_bytes(threshold)
    if size_bytes is None or not scales.queue_bytes:
        raise ConfigError("Junos takes thresholds as percentages of a queue's buffer: give --queue-buffer SIZE")
    return round(100 * size_bytes / scales.queue_bytes)


def _attachment(wanted: Marking) -> list[str]:
    lines = [
        "# A port has one scheduler map. If it has one already, give this profile and flag to its scheduler instead."
    ]
    for queue in wanted.queues:
        loss = "" if queue in (0, 7) else " no-loss"  # must agree with the default classes on those queues
        lines.append(f"set class-of-service forwarding-classes class {_new_class(queue)} queue-num {queue}{loss}")
        lines.append(_mapping(_NEW_NAME, _new_class(queue), _NEW_NAME))
    return lines + _on_ports(wanted, "set")


def _on_ports(marking: Marking, verb: str) -> list[str]:
    ports = ["et-*" if port == ALL_PORTS else port for port in marking.ports]
    ports = [
        port for port in ports if PORT_NAME.fullmatch(port.replace("*", "0")) or re.fullmatch(r"\w\w-\*|ae\d+", port)
    ]
    note = [] if ports else [f"# {_PLACEHOLDER} is a placeholder: name every port that carries RoCE."]
    return note + [
        f"{verb} class-of-service interfaces {port} scheduler-map {_NEW_NAME}" for port in ports or [_PLACEHOLDER]
    ]


def _mapping(scheduler_map: str, forwarding_class: str, scheduler: str) -> str:
    names = map(_quoted, (scheduler_map, forwarding_class, scheduler))
    return "set class-of-service scheduler-maps {} forwarding-class {} scheduler {}".format(*names)


def _new_class(queue: int) -> str:
    return f"roce-q{queue}"


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.:/*-]+", name) else f'"{name}"'


def withdraw(added: Marking) -> list[str]:
    return [
        "# Where this scheduler map replaced another, bind that one again.",
        *_on_ports(added, "delete"),
        *(f"delete class-of-service {kind} {_NEW_NAME}" for kind in ("scheduler-maps", "schedulers", "drop-profiles")),
        *(f"delete class-of-service forwarding-classes class {_new_class(queue)}" for queue in added.queues),
    ]
