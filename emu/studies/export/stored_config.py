"""Decides which ports of an imported file take which of a result's values. All its other ports stay as they are."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from emu.errors import InputError
from emu.studies.export.change import switch_of
from emu.studies.schema.study import Thresholds
from emu.vendors.apply.roles import Role
from emu.vendors.base.model import ALL_PORTS, Marking
from emu.vendors.base.queuing import Egress
from emu.vendors.base.units import UnitSizes
from emu.wording import listed

_MARKING = TypeAdapter(Marking)
_ROLELESS = (Role.UNKNOWN.value, Role.SHUT_DOWN.value)


class Ramp(NamedTuple):
    kmin_bytes: int
    kmax_bytes: int
    pmax: float

    def __str__(self) -> str:
        return f"{self.kmin_bytes:,} / {self.kmax_bytes:,} bytes / {self.pmax * 100:g}%"


def ramp_of(thresholds: Thresholds | None) -> Ramp | None:
    return Ramp(thresholds.kmin_bytes, thresholds.kmax_bytes, thresholds.pmax) if thresholds else None


def ramp_in(marking: Marking | None, unit_sizes: UnitSizes) -> Ramp | None:
    """None if it does not mark, or its thresholds have no size in bytes."""
    if marking is None or not marking.marks.value:
        return None
    low, high = unit_sizes.in_bytes(marking.kmin.value), unit_sizes.in_bytes(marking.kmax.value)
    pmax = 1 if marking.pmax.value is None else marking.pmax.value
    return None if low is None or high is None else Ramp(low, high, pmax)


class Values(NamedTuple):
    wanted: Ramp | None
    before: Ramp | None = None  # only where no imported file holds what to go back to


@dataclass(frozen=True)
class FilePort:
    marking: Marking | None  # of RoCE's queue
    queues: tuple[int, ...]  # RoCE's, and any other lossless one with that marking: a run changes them together
    shares_with_lossy: bool = False
    role: str = Role.UNKNOWN.value
    rate_bps: int | None = None
    is_lossless: bool = True


@dataclass
class Assignment:
    values: dict[str, Values] = field(default_factory=dict)  # by the file's ports
    followers: list[str] = field(default_factory=list)  # those among them that were in no run
    unplaced: dict[str, Values] = field(default_factory=dict)  # by the result's ports that the file has none for


class ImportedPorts:
    """One file, as a result has stored it. The first release stored only the most usual port."""

    def __init__(self, document: dict[str, Any]) -> None:
        roce = document["roce"]
        self.name: str = document["file"]
        self.queue: int = roce["queue"]
        self.unit_sizes = UnitSizes(**roce["scales"])
        self.egress = TypeAdapter(Egress).validate_python(roce.get("egress") or {})
        self.can_copy = bool(roce.get("egress"))
        usual = roce["marking"] and _MARKING.validate_python(roce["marking"])
        self.ports = {name: self._port(each) for name, each in roce.get("interfaces", {}).items()}
        if not self.ports:
            queues = {self.queue} | set(usual.queues if usual else ()) & set(document["lossless_priorities"])
            names = (usual and usual.ports) or roce["ports"] or [ALL_PORTS]
            self.ports = dict.fromkeys(names, FilePort(usual, tuple(sorted(queues))))
        self._mapping = {each["port"]: each for each in document.get("mapping", ())}

    def _port(self, stored: dict[str, Any]) -> FilePort:
        marked = set(stored["marked_queues"])
        queues = {self.queue} | marked & set(stored["lossless_queues"])
        marking = stored["marking"] and _MARKING.validate_python(stored["marking"])
        link = stored["role"], stored["rate_bps"], stored["lossless"]
        return FilePort(marking, tuple(sorted(queues)), not marked <= queues, *link)

    def source_of(self, port: str) -> str:
        """The file's port that gave a result's port its settings."""
        source: str = self._mapping[port]["settings_of"] if port in self._mapping else next(iter(self.ports))
        return source

    def is_own(self, port: str) -> bool:
        """Whether that is the same port, and not merely one like it."""
        return "*" not in (self._mapping.get(port, {}).get("interface") or "*")

    def is_unnamed(self, port: str) -> bool:
        """Whether it has the switch-wide settings of a file that names other ports."""
        return bool(self._mapping.get(port, {}).get("matched_by") == "default")

    def assign(self, values: dict[str, Values]) -> Assignment:
        """One set of lines must serve all the switches of these ports."""
        by_switch: dict[str, dict[str, Values]] = defaultdict(dict)
        for port, each in values.items():
            by_switch[switch_of(port)][port] = each
        whole, first_of = Assignment(), dict[str, str]()
        covered = {self.source_of(port) for port in values if self.is_own(port) or self.is_unnamed(port)}
        for switch, own in by_switch.items():
            found = self._assign_switch(own)
            for name, each in found.values.items():
                if whole.values.setdefault(name, each) != each:
                    raise InputError(
                        f"{first_of[name]} and {switch} need different thresholds on the same ports of {self.name}: "
                        f"choose a tier or a switch with --tier, as in --tier {first_of[name]}"
                    )
                first_of.setdefault(name, switch)
            whole.unplaced |= found.unplaced
        whole.values = {name: whole.values[name] for name in self.ports if name in whole.values}
        whole.followers = [name for name in whole.values if covered and name not in covered]
        return whole

    def _assign_switch(self, values: dict[str, Values]) -> Assignment:
        own = [port for port in values if self.is_own(port) or self.is_unnamed(port)]
        counts: dict[str, Counter[Values]] = defaultdict(Counter)
        for port in own or values:
            counts[self.source_of(port)][values[port]] += 1
        placed = {name: each.most_common(1)[0][0] for name, each in counts.items()}
        if not own and len(set(values.values())) == 1:  # nothing tells the ports apart, so the whole profile is meant
            sources, value = [self.ports[name] for name in placed], next(iter(values.values()))
            placed = {name: value for name, port in self.ports.items() if any(_shares(port, each) for each in sources)}
        placed = self._with_bundles(self._followers(placed) | placed, placed)
        unplaced = {}
        for port, each in values.items():
            source = self.source_of(port)
            present = Values(ramp_in(self.ports[source].marking, self.unit_sizes))
            if each != placed.get(source, present):
                unplaced[port] = each
        return Assignment(placed, unplaced=unplaced)

    def _followers(self, placed: dict[str, Values]) -> dict[str, Values]:
        """A port that was in no run goes with those that have its profile, speed and role, if they all agree."""
        found = {}
        for name, port in self.ports.items():
            alike = {each for other, each in placed.items() if _is_like(port, self.ports[other])}
            if len(alike) == 1:
                found[name] = alike.pop()
        return found

    def _with_bundles(self, values: dict[str, Values], covered: dict[str, Values]) -> dict[str, Values]:
        """The members of a bundle that holds their policy cannot differ."""
        members = defaultdict(list)
        for name in self.ports:
            members[self.egress.binding(name).place].append(name)
        for bundle, names in members.items():
            found = _values_among(names, covered) or _values_among(names, values)
            if len(found) > 1:
                raise InputError(
                    f"{listed(names)} take their policy from {bundle}, and so cannot have different thresholds"
                )
            values |= {name: each for name in names for each in found}
        return values


def _values_among(names: Iterable[str], values: dict[str, Values]) -> set[Values]:
    return {values[name] for name in names if name in values}


def _shares(port: FilePort, other: FilePort) -> bool:
    return port.marking == other.marking and (port.marking is not None or port.is_lossless == other.is_lossless)


def _is_like(port: FilePort, covered: FilePort) -> bool:
    if not _shares(port, covered):
        return False
    if port.role in _ROLELESS and port.role != covered.role:
        return bool(port.marking or port.is_lossless) and port.rate_bps in (covered.rate_bps, None)
    return (port.role, port.rate_bps) == (covered.role, covered.rate_bps)
