"""Writes the Junos `set` lines that put a marking in force. The reader fills the `address` that they go by."""

import re
from dataclasses import replace

from emu.errors import InputError
from emu.scenario.units import format_size
from emu.vendors.base.model import ALL_PORTS, ConfigError, ConfigValue, Marking, decode_rows
from emu.vendors.base.queuing import PolicyClass, PolicyCopy, QueuingPolicies, Words
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import Threshold, UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.junos import ports as junos_ports
from emu.vendors.junos.drop_profiles import Point, ends
from emu.vendors.junos.queuing import read_scheduler_maps

_PROFILE_NAME = "roce-ecn"
_ECN = "explicit-congestion-notification"
_QUEUE_NOTE = "# Fill levels are percentages of a queue buffer of {} bytes."
_PLACEHOLDER = "et-0/0/0"


class JunosWriter(Writer):
    profile_name = _PROFILE_NAME
    port_name = "et-0/0/{}"
    comment_prefix = "#"
    one_ramp_per_profile = True
    ecn_flag_outside_profile = True

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        name = _quoted(marking.profile or _PROFILE_NAME)
        lines = [_QUEUE_NOTE.format(unit_sizes.queue_bytes)] * bool(unit_sizes.queue_bytes)
        profile = f"class-of-service drop-profiles {name}"
        for group, *path in decode_rows(marking, "group"):
            # Values set outside the group would add to the group's own.
            profile = f"groups {_quoted(group)} {profile}"
            lines.append(" ".join(["set", *map(_quoted, path), "apply-groups", _quoted(group)]))
        lines += _curve(marking, unit_sizes, profile)
        acts = marking.marks.value or marking.drops.value or marking.vendor_data
        for scheduler, loss, protocol in (
            decode_rows(marking, "schedulers") if marking.vendor_data else [[name, "any", "any"]]
        ):
            place = f"class-of-service schedulers {_quoted(scheduler)}"
            if acts:
                lines.append(
                    f"set {place} drop-profile-map loss-priority {loss} protocol {protocol} drop-profile {name}"
                )
            lines.append(f"{'set' if marking.marks.value else 'delete'} {place} {_ECN}")
            if marking.marks.value and marking.vendor_data.get("flag") == "off":
                lines.append(f"activate {place} {_ECN}")  # `set` leaves an inactive one so
        if not marking.vendor_data:
            return lines + _attachment(marking)
        for scheduler_map, forwarding_class, scheduler, queue in decode_rows(marking, "classes"):
            if queue:
                lines.append(
                    f"set class-of-service forwarding-classes class {_quoted(forwarding_class)} queue-num {queue}"
                )
            lines.append(_mapping(scheduler_map, forwarding_class, scheduler))
        return lines if marking.ports else [*lines, "# Nothing in the imported file attaches this profile."]

    def remove_marking(self, marking: Marking) -> list[str]:
        return [
            "# Where this scheduler map replaced another, bind that one again.",
            *_on_ports(marking, "delete"),
            *_deleted(marking.profile or _PROFILE_NAME),
            *(f"delete class-of-service forwarding-classes class {_new_class(queue)}" for queue in marking.queues),
        ]

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """A new drop profile, in a copy of the scheduler, in a copy of the scheduler map."""
        if not all(each.is_replaceable for each in copy.bindings):
            raise ConfigError(
                "these ports need a scheduler map of their own, and theirs is bound through a unit or a traffic "
                "control "
                "profile, which emu cannot copy. Give them a map, a scheduler and a drop profile of their own first"
            )
        lines = [_QUEUE_NOTE.format(unit_sizes.queue_bytes)]
        lines += _curve(
            replace(copy.marking, vendor_data={}), unit_sizes, f"class-of-service drop-profiles {copy.name}"
        )
        for member in _classes(copy):
            scheduler = member.scheduler or ""
            if copy.is_changed(member):
                scheduler = _scheduler_name(copy, member)
                lines += [_set(["schedulers", scheduler, *words]) for words in _scheduler(copy, member)]
            lines.append(_mapping(copy.name, member.name, scheduler))
        if copy.policy is None:
            lines.append("# This map takes the place of the default one. Add a scheduler for each other class in use.")
        for binding in copy.bindings:
            # What the port had from a wildcard, such as its PFC, is named again beside its own map.
            own = [*binding.inherited, ["scheduler-map", copy.name]]
            lines += [_set(["interfaces", _entry(binding.interface), *words]) for words in own]
        return lines

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        lines = []
        for binding in copy.bindings:
            entry = ["interfaces", _entry(binding.interface)]
            if binding.is_explicit:
                lines.append(_set([*entry, "scheduler-map", copy.policy or ""]))
            else:
                added = entry if binding.inherited else [*entry, "scheduler-map"]
                lines.append(" ".join(["delete class-of-service", *map(_quoted, added)]))
        schedulers = [_scheduler_name(copy, each) for each in _classes(copy) if copy.is_changed(each)]
        return [
            *lines,
            *_deleted(copy.name),
            *(f"delete class-of-service schedulers {name}" for name in schedulers[1:]),
        ]

    def join(self, blocks: list[list[str]]) -> list[str]:
        return list(dict.fromkeys(line for block in blocks for line in block))

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        return read_scheduler_maps(files[0])

    def check_unit_sizes(self, unit_sizes: UnitSizes) -> None:
        if unit_sizes.queue_bytes is None:
            raise InputError(
                "Junos takes thresholds as percentages of the queue's buffer: give the buffer's size with "
                "--queue-buffer SIZE"
            )

    def explain_rounding(self, unit_sizes: UnitSizes) -> str:
        return (
            "Junos's thresholds are whole percentages of the queue's buffer, here "
            f"{format_size(unit_sizes.queue_bytes or 0)}."
        )


def _curve(wanted: Marking, unit_sizes: UnitSizes, profile: str) -> list[str]:
    """The profile is deleted first, because setting a list adds to it."""
    points = [(ConfigValue(int(level)), ConfigValue(int(percent))) for level, percent in decode_rows(wanted, "points")]
    interpolated = wanted.vendor_data.get("style") == "interpolate"
    lines = [f"delete {profile}"]
    if not points or not _is_unchanged(wanted, points, interpolated):
        low, high = (_percent(end.value, unit_sizes) for end in (wanted.kmin, wanted.kmax))
        if high > 100:
            lines.insert(0, "# A threshold is beyond the queue's buffer, so it is lowered to fit.")
        low = min(max(low, 1), 99) if wanted.kmin.value.amount else 0
        high = min(max(high, low + 1), 100)
        points = [(ConfigValue(low), ConfigValue(0)), (ConfigValue(high), ConfigValue(whole_percent(wanted.pmax)))]
    elif not interpolated:
        return lines + [f"set {profile} fill-level {level.value} drop-probability {p.value}" for level, p in points]
    for column, keyword in enumerate(("fill-level", "drop-probability")):
        lines.append(f"set {profile} interpolate {keyword} [ {' '.join(str(p[column].value) for p in points)} ]")
    return lines


def _is_unchanged(wanted: Marking, points: list[Point], interpolated: bool) -> bool:
    kmin, (kmax, percent) = ends(points, interpolated)
    original = Threshold(kmin.value, "percent"), Threshold(kmax.value, "percent"), percent.value / 100
    return (wanted.kmin.value, wanted.kmax.value, wanted.pmax.value) == original


def _percent(threshold: Threshold, unit_sizes: UnitSizes) -> int:
    if threshold.unit == "percent":
        return round(threshold.amount)
    size_bytes = unit_sizes.in_bytes(threshold)
    if size_bytes is None or not unit_sizes.queue_bytes:
        raise ConfigError("Junos takes thresholds as percentages of a queue's buffer: give --queue-buffer SIZE")
    return round(100 * size_bytes / unit_sizes.queue_bytes)


def _attachment(wanted: Marking) -> list[str]:
    name = wanted.profile or _PROFILE_NAME
    lines = [
        "# A port has one scheduler map. If it has one already, give this profile and flag to its scheduler instead."
    ]
    for queue in wanted.queues:
        lines.append(_class_definition(queue))
        lines.append(_mapping(name, _new_class(queue), name))
    return lines + _on_ports(wanted, "set")


def _on_ports(marking: Marking, verb: str) -> list[str]:
    ports = ["et-*" if port == ALL_PORTS else port for port in marking.ports]
    ports = [
        port
        for port in ports
        if junos_ports.PORT_NAME.fullmatch(port.replace("*", "0")) or re.fullmatch(r"\w\w-\*|ae\d+", port)
    ]
    note = [] if ports else [f"# {_PLACEHOLDER} is a placeholder: name every port that carries RoCE."]
    return note + [
        f"{verb} class-of-service interfaces {port} scheduler-map {marking.profile or _PROFILE_NAME}"
        for port in ports or [_PLACEHOLDER]
    ]


def _mapping(scheduler_map: str, forwarding_class: str, scheduler: str) -> str:
    names = map(_quoted, (scheduler_map, forwarding_class, scheduler))
    return "set class-of-service scheduler-maps {} forwarding-class {} scheduler {}".format(*names)


def _class_definition(queue: int) -> str:
    loss = "" if queue in (0, 7) else " no-loss"  # must agree with the default classes on those queues
    return f"set class-of-service forwarding-classes class {_new_class(queue)} queue-num {queue}{loss}"


def _new_class(queue: int) -> str:
    return f"roce-q{queue}"


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.:/*-]+", name) else f'"{name}"'


def _deleted(name: str) -> list[str]:
    return [f"delete class-of-service {kind} {name}" for kind in ("scheduler-maps", "schedulers", "drop-profiles")]


def _classes(copy: PolicyCopy) -> list[PolicyClass]:
    names = copy.queuing.class_of_queue
    added = [PolicyClass(names[str(queue)], [queue]) for queue in copy.queues_without_class if str(queue) in names]
    return [*copy.classes, *added]


def _scheduler_name(copy: PolicyCopy, member: PolicyClass) -> str:
    changed = [each for each in _classes(copy) if copy.is_changed(each)]
    return f"{copy.name}-s{changed.index(member) + 1}" if changed.index(member) else copy.name


def _scheduler(copy: PolicyCopy, member: PolicyClass) -> list[Words]:
    uses = decode_rows(copy.marking, "schedulers")
    loss, protocol = next((use[1:] for use in uses if use[0] == member.scheduler), ["low", "any"])
    selector = ["drop-profile-map", "loss-priority", loss, "protocol", protocol, "drop-profile"]
    kept = [words for words in member.body.copy_statements() if words[:-1] != selector and words != [_ECN]]
    return [*kept, [*selector, copy.name], [_ECN]]


def _set(words: Words) -> str:
    return " ".join(["set class-of-service", *map(_quoted, words)])


def _entry(place: str) -> str:
    return "all" if place == ALL_PORTS else place
