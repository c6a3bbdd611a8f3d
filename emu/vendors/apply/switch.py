"""One imported switch, as a whole: which of its ports are alike, and in which class RoCE travels."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from emu.errors import InputError
from emu.scenario.schema.scenario import DEFAULT_DSCP
from emu.vendors.apply.roles import WITHOUT_ROCE, Role, roles_of
from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, DSCPS, ConfigValue, Marking, PortQos, value_of
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.warnings import unread_warnings
from emu.vendors.registry import SwitchVendor, switch_vendor_of

_PLAIN_PORT = PortQos({dscp: ConfigValue(dscp >> 3, default="the DSCP's top three bits") for dscp in DSCPS})


def marking_of(port: PortQos, queue: int) -> Marking | None:
    """The profile that marks this queue, if one does."""
    marking = port.markings.get(queue)
    return marking if marking and marking.marks.value else None


def assumed_values(marking: Marking) -> list[str]:
    """Those that a profile leaves out while it sets others. One that sets none is the vendor's own, whole."""
    ramp: dict[str, ConfigValue[Any]] = {"kmin": marking.kmin, "kmax": marking.kmax, "pmax": marking.pmax}
    left_out = [key for key, each in ramp.items() if each.default or each.value is None]
    return left_out if len(left_out) < len(ramp) else []


def _amended(old: Marking | None, new: Marking) -> Marking:
    """A command changes only the value that it names, so the profile keeps its others."""
    if old is None or (old.profile, old.kmin.value.unit) != (new.profile, new.kmin.value.unit):
        return new
    keys = ("kmin", "kmax", "pmax", "marks", "drops")
    return replace(new, **{key: getattr(old, key) for key in keys if getattr(new, key).default})


def lossless_priority(port: PortQos, queue: int) -> int | None:
    return next((priority for priority, its_queue in sorted(port.lossless.items()) if its_queue.value == queue), None)


def dscps_of(port: PortQos, queue: int) -> list[int]:
    return [dscp for dscp in DSCPS if port.queue_of_dscp[dscp].value == queue]


def traits(port: PortQos) -> dict[str, Hashable]:
    """What ports must share to treat RoCE alike."""
    markings = {queue: marking_of(port, queue) for queue in sorted(port.markings)}
    return {
        "PFC": tuple(sorted(port.lossless)),
        "marking": tuple((queue, each.kmin, each.kmax, each.pmax) for queue, each in markings.items() if each),
        "DSCP map": tuple(port.queue_of_dscp[dscp] for dscp in DSCPS),
    }


def _readiness(port: PortQos) -> tuple[bool, ...]:
    """The higher, the more of RoCE's settings it has."""
    marked = {queue for queue in port.markings if marking_of(port, queue)}
    lossless = {queue.value for queue in port.lossless.values()}
    is_reached = any(dscps_of(port, queue) for queue in lossless or marked)
    return bool(lossless), bool(marked & lossless), bool(marked), is_reached


@dataclass(frozen=True)
class ImportedSwitch:
    file: str
    config: SwitchConfig
    given_scales: UnitSizes

    @property
    def vendor(self) -> SwitchVendor:
        return switch_vendor_of(self.config.format)

    @cached_property
    def groups(self) -> list[list[str]]:
        """The names of ports that are alike. Those set up for RoCE come first, and among them the most."""
        alike, roles = defaultdict(list), roles_of(self.config)
        for name, port in self.config.ports.items():
            alike[tuple(traits(port).values())].append(name)

        def rank(names: list[str]) -> tuple[int, ...]:
            return *_readiness(self.config.ports[names[0]]), sum(roles[name] not in WITHOUT_ROCE for name in names)

        return sorted(alike.values(), key=rank, reverse=True)

    @cached_property
    def typical_ports(self) -> list[PortQos]:
        named = [self.config.ports[name] for name in self.groups[0]] if self.groups else [_PLAIN_PORT]
        if unnamed := self.config.unnamed:
            # Storage may have a class of its own, which is then not the hosts'.
            roles = set(roles_of(self.config).values()).difference(WITHOUT_ROCE)
            has_own_class = roles == {Role.STORAGE} and named[0].lossless != unnamed.lossless
            if (_readiness(unnamed), has_own_class) > (_readiness(named[0]), False):
                return [unnamed]
        return named

    @property
    def typical(self) -> PortQos:
        return self.typical_ports[0]

    @cached_property
    def lossless_priorities(self) -> list[int]:
        return sorted({priority for port in self.config.every_port.values() for priority in port.lossless})

    @cached_property
    def unit_sizes(self) -> UnitSizes:
        """The user's, filled in from the file."""
        given, buffers = self.given_scales, self.config.buffers
        rates = {value_of(port.rate_bps) for port in self.typical_ports}
        return replace(
            given,
            queue_bytes=given.queue_bytes or value_of(buffers.queue_bytes),
            cell_bytes=given.cell_bytes or value_of(buffers.cell_bytes),
            rate_bps=given.rate_bps or (rates.pop() if len(rates) == 1 else None),
        )

    @cached_property
    def roce_dscp(self) -> int | None:
        """One of the first lossless class, or without PFC of the first that marks. A class of every port goes first."""
        port = self.typical
        pausing = [each for each in self.config.ports.values() if each.lossless]
        priorities = sorted(port.lossless, key=lambda each: (any(each not in p.lossless for p in pausing), each))
        queues = [port.lossless[priority].value for priority in priorities]
        if not queues and marking_of(port, port.queue_of_dscp[DEFAULT_DSCP].value):
            return DEFAULT_DSCP
        for queue in queues or [queue for queue in sorted(port.markings) if marking_of(port, queue)]:
            if dscps := dscps_of(port, queue):
                return DEFAULT_DSCP if DEFAULT_DSCP in dscps else dscps[0]
        return None

    @property
    def classifies_nothing(self) -> bool:
        """Whether it marks, but has no PFC and sends no DSCP to a marked queue, as a few lines of a change do."""
        marked = [queue for queue in self.typical.markings if marking_of(self.typical, queue)]
        return bool(marked) and not self.lossless_priorities and not any(dscps_of(self.typical, q) for q in marked)

    @property
    def has_plain_map(self) -> bool:
        return self.typical.queue_of_dscp is _PLAIN_PORT.queue_of_dscp

    def with_plain_map(self) -> "ImportedSwitch":
        ports = {
            name: replace(port, queue_of_dscp=_PLAIN_PORT.queue_of_dscp) for name, port in self.config.ports.items()
        }
        warning = "It sends no DSCP to a queue that marks, so a DSCP's top three bits are taken to choose its queue."
        unnamed = self.config.unnamed and replace(self.config.unnamed, queue_of_dscp=_PLAIN_PORT.queue_of_dscp)
        config = replace(self.config, ports=ports, unnamed=unnamed, warnings=[*self.config.warnings, warning])
        return replace(self, config=config)

    @property
    def is_a_change(self) -> bool:
        """Whether it turns on no PFC and maps no DSCP, and so cannot be all of a RoCE switch's configuration."""
        mapped = any(queue.line for port in self.config.ports.values() for queue in port.queue_of_dscp.values())
        return not self.lossless_priorities and not mapped

    def laid_over(self, earlier: "ImportedSwitch") -> "ImportedSwitch":
        """Its profiles replace those of the same name, and go onto the ports that it attaches them to."""
        by_name = {marking.profile: marking for marking in self.config.markings if marking.profile}
        attached_to_all = any(ALL_PORTS in marking.ports for marking in self.config.markings)
        names_differ = self.vendor is not earlier.vendor or ALL_PORTS in earlier.config.ports
        curves = {
            (q, each.kmin, each.kmax, each.pmax) for each in self.config.markings if each.ports for q in each.queues
        }
        if names_differ and len(curves) > len({queue for queue, *_ in curves}):
            raise InputError(
                f"{self.file} gives its ports different thresholds, and {earlier.file} does not name those ports: "
                "give the whole configuration, with its interfaces"
            )

        def changed(name: str, port: PortQos) -> PortQos:
            renewed = {queue: by_name.get(each.profile or "", each) for queue, each in port.markings.items()}
            is_meant = attached_to_all or (names_differ and port.has_qos)
            own = self.typical if is_meant else self.config.ports.get(name)
            markings = renewed | (own.markings if own else {})
            return replace(port, markings={q: _amended(port.markings.get(q), each) for q, each in markings.items()})

        ports = {name: changed(name, port) for name, port in earlier.config.ports.items()}
        unnamed = earlier.config.unnamed and changed(ALL_PORTS, earlier.config.unnamed)
        # A reader's other warnings of a mere change are about what the earlier file supplies.
        warnings = [*earlier.config.warnings, *(f"{self.file}: {each}" for each in unread_warnings(self.config.unread))]
        if (ports, unnamed) == (earlier.config.ports, earlier.config.unnamed):
            warnings = [*warnings, f"It changes the marking of no port of {earlier.file}."]
        config = replace(earlier.config, ports=ports, markings=self.config.markings, warnings=warnings)
        config = replace(config, unread=[*config.unread, *self.config.unread], queuing=None, unnamed=unnamed)
        unit_sizes = replace(
            earlier.unit_sizes, queue_bytes=self.unit_sizes.queue_bytes or earlier.unit_sizes.queue_bytes
        )
        return ImportedSwitch(f"{earlier.file} + {self.file}", config, unit_sizes)
