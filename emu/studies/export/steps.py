"""The steps of an export. Each gives some ports one set of values, and knows how to undo that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from emu.studies.export.stored_config import ImportedPorts, Ramp, Values, ramp_in
from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, Threshold
from emu.vendors.base.queuing import Egress, Move
from emu.vendors.base.units import UnitSizes
from emu.vendors.loading import writer_named

_ONE_CURVE_A_PROFILE = ("sonic", "os10", "junos")  # in the others, a profile has a curve for each queue


@dataclass(frozen=True)
class Step:
    ports: tuple[str, ...]
    queues: tuple[int, ...]
    values: Values
    original: Marking | None = None
    name: str | None = None  # of the profile to make; None to change the original, or for the system's own choice
    egress: Egress | None = None  # given if the new profile goes into a copy of the ports' present policy
    is_present: bool = False  # the original has these values already
    stands_for: tuple[str, ...] = ()  # the result's ports, if `ports` holds a placeholder

    @property
    def is_in_force(self) -> bool:
        """Whether the switch has these values on these ports already."""
        return self.is_present and self.original is not None and bool(self.original.ports)

    def marking(self, ramp: Ramp) -> Marking:
        sizes = (ConfigValue(Threshold(size, "bytes")) for size in ramp[:2])
        new = Marking(
            self.name,
            self.queues,
            next(sizes),
            next(sizes),
            ConfigValue(ramp.pmax),
            ConfigValue(True),
            ConfigValue(False),
        )
        new = replace(new, ports=self.ports)
        if self.original is None:
            return replace(new, profile=None) if self.egress else new
        old = self._old()
        weight = ConfigValue(0) if old.weight else None  # emu marks on the present depth
        ports = self.ports if self.egress else old.ports
        return replace(new, profile=old.profile, address=old.address, weight=weight, ports=ports)

    def _old(self) -> Marking:
        assert self.original is not None
        return replace(self.original, queues=self.queues, address=self.original.address | {"imported": "yes"})

    def _move(self, ramp: Ramp) -> Move | None:
        return Move(self.name, self.marking(ramp), self.original, self.egress) if self.name and self.egress else None

    def lines(self, system: str, unit_sizes: UnitSizes, ramp: Ramp) -> list[str]:
        writer, move = writer_named(system), self._move(ramp)
        if move:
            return writer.attach_copy(move, unit_sizes)
        return writer.export(self._old() if self.is_present else self.marking(ramp), unit_sizes)

    def undoing_lines(self, system: str, unit_sizes: UnitSizes, ramp: Ramp, restores: bool) -> list[str]:
        """`restores` says whether the original is what the switch has today."""
        writer, move = writer_named(system), self._move(ramp)
        if move:
            return writer.detach_copy(move, unit_sizes)
        if self.original and restores:
            return writer.export(self._old(), unit_sizes)
        return writer.withdraw(self.marking(ramp))


def free_names(system: str, egress: Egress) -> Iterator[str]:
    stem, taken = writer_named(system).NEW_NAME, egress.names
    names = (stem if number == 1 else f"{stem}{'_' if stem.isupper() else '-'}{number}" for number in count(1))
    return (name for name in names if name.lower() not in taken)


def steps_in(
    file: ImportedPorts, values: dict[str, Values], system: str, unit_sizes: UnitSizes, names: Iterator[str]
) -> Iterator[Step]:
    """A profile is changed where it stands only if nothing that uses it is to stay as it is."""
    originals: list[Marking | None] = []
    for name in values:
        originals += [file.ports[name].marking] * (file.ports[name].marking not in originals)
    for original in originals:
        users = [name for name, port in file.ports.items() if port.marking == original]
        groups: dict[Values, list[str]] = defaultdict(list)
        for name in users:
            if name in values:
                groups[values[name]].append(name)
        present = Values(ramp_in(original, unit_sizes))
        keeper = present if present in groups else None
        if original and keeper is None and _is_free(file, original, {*users} - {*values}, system):
            keeper = max(groups, key=lambda each: (ALL_PORTS in groups[each], len(groups[each])))
        if original and not original.ports and len(groups) > 1:
            keeper = None  # nothing attaches it, so each group needs attaching
        for each, ports in groups.items():
            if each.wanted and each == keeper:
                queues = tuple(sorted(set.intersection(*(set(file.ports[port].queues) for port in ports))))
                yield Step(tuple(ports), queues, each, original, is_present=each == present)
            elif each.wanted:
                for alike in _by_policy(file, ports):
                    yield Step(alike, file.ports[alike[0]].queues, each, original, next(names), file.egress)


def _is_free(file: ImportedPorts, original: Marking, staying: set[str], system: str) -> bool:
    if not (file.can_copy and original.ports):
        return True
    staying |= {name for name in original.ports if name != ALL_PORTS and file.ports[name].marking != original}
    if system in _ONE_CURVE_A_PROFILE:
        # On Junos, schedulers with and without ECN may share a drop profile.
        twins = sum(each.profile == original.profile for each in file.egress.markings) if system == "junos" else 1
        if twins > 1 or any(port.shares_with_lossy for port in file.ports.values() if port.marking == original):
            return False
    return not staying


def _by_policy(file: ImportedPorts, ports: list[str]) -> list[tuple[str, ...]]:
    groups = defaultdict(list)
    for port in ports:
        groups[file.egress.binding(port).policy, file.ports[port].queues].append(port)
    return [tuple(each) for each in groups.values()]
