"""The lines that put a stored result's thresholds into a switch, or take them out again."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from emu.errors import InputError
from emu.planner.topology import nodes_matching, tier_of
from emu.scenario.units import format_size
from emu.studies.export.change import Change, peer_of, switch_of
from emu.studies.export.steps import Step, free_names, steps_in
from emu.studies.export.stored_config import ImportedPorts, Ramp, Values, ramp_in, ramp_of
from emu.studies.thresholds.rounding import imported_file_of
from emu.vendors.base.model import ALL_PORTS, UNNAMED_PORTS, ConfigError, SwitchConfig
from emu.vendors.base.queuing import Egress
from emu.vendors.base.units import UnitSizes
from emu.vendors.loading import SYSTEMS, system_named, system_of, writer_named
from emu.vendors.sonic import writer
from emu.vendors.sonic.tables import HOST
from emu.wording import listed, ranges

_MOST_ROUNDING = 0.1
_NEGLIGIBLE_BYTES = 1024  # a queue grows by whole packets, so it cannot tell such a difference
_FIRST_PLACEHOLDER = 901  # no switch has such a port


@dataclass(frozen=True)
class Export:
    lines: list[str]
    groups: list[tuple[tuple[str, ...], Ramp | None]]  # ports, and what the switch will have on them
    notes: list[str]


class Exporter:
    def __init__(
        self, change: Change, system: str, tier: str | None, ports: Sequence[str], unit_sizes: UnitSizes
    ) -> None:
        """Each of `ports` is `NAME`, or `PEER=NAME` for a port that faces such nodes."""
        self._change, self._system, self._writer = change, system, writer_named(system)
        self._notes = list(change.notes)
        self._port_options = ports
        self._file: ImportedPorts | None = None
        switches = self._choose_switches(tier)
        self._ports = [port for port in change.wanted if switch_of(port) in switches]
        stored = self._file.unit_sizes if self._file else unit_sizes
        self._scales = replace(stored, **{k: v for k, v in vars(unit_sizes).items() if v != getattr(UnitSizes(), k)})
        self._restores = self._file is not None and change.imports_are_present
        self._queue = self._file.queue if self._file else change.priority
        if system == "junos" and self._scales.queue_bytes is None:
            raise InputError(
                "Junos takes thresholds in percent of the queue's buffer: give its size with --queue-buffer SIZE"
            )

    def _choose_switches(self, tier: str | None) -> list[str]:
        """Those of the tier, or if only some of them have a file of this system, those."""
        every = list(dict.fromkeys(map(switch_of, self._change.wanted)))
        switches = nodes_matching(tier, every) if tier else every
        if not switches:
            known = ", ".join(dict.fromkeys(map(tier_of, every))) or "none, for it has no switch"
            raise InputError(f"--tier {tier}: the fabric has no such switches: its tiers are {known}")
        files = {name: imported_file_of(name, self._change.imports) for name in switches}
        own = {name: file for name, file in files.items() if file and system_of(file["format"]) == self._system}
        if not own:
            return switches
        first, *others = {id(file): file for file in own.values()}.values()
        if others:
            names = listed([f"{file['file']} ({file['tier'] or 'the rest'})" for file in (first, *others)])
            raise InputError(f"these switches have different files, {names}: choose some with --tier")
        self._file = ImportedPorts(first)
        if len(own) < len(switches):
            self._notes.append(f"These lines are for {listed(list(own))}, of {first['file']}. --tier chooses others.")
        return list(own)

    def forward(self) -> Export:
        steps = self._steps("ECN is off in this result, so it has no thresholds to export")
        return self._export([(step, step.values.wanted) for step in steps])

    def rollback(self) -> Export:
        has_files = all(imported_file_of(switch_of(port), self._change.imports) for port in self._ports)
        if self._change.present is None and not has_files:
            raise InputError(
                "this result does not know the values to go back to: run with --switch-config, or export what "
                "`emu tune` or `emu check --proposed` wrote"
            )
        if self._change.present is None and not self._restores and (file := self._file_without_sizes()):
            raise InputError(f"the thresholds of {file} are not in bytes: roll back with its own system")
        steps = self._steps("ECN is off in this result, so there is nothing to roll back")
        return self._export([(step, step.values.before) for step in steps])

    def _other_files(self) -> dict[str, ImportedPorts]:
        """By port, where they are of another system."""
        documents = {port: imported_file_of(switch_of(port), self._change.imports) for port in self._ports}
        files = {id(each): each for each in documents.values() if each}
        read = {key: ImportedPorts(each) for key, each in files.items()}
        return {port: read[id(each)] for port, each in documents.items() if each}

    def _file_without_sizes(self) -> str | None:
        for port, file in self._other_files().items():
            marking = file.ports[file.source_of(port)].marking
            if marking and marking.marks.value and ramp_in(marking, file.unit_sizes) is None:
                return file.name
        return None

    def _before(self) -> dict[str, Ramp | None]:
        if self._restores:
            return {}
        if self._change.present is not None:
            return {port: ramp_of(each) for port, each in self._change.present.items()}
        files = self._other_files()
        return {
            port: ramp_in(file.ports[file.source_of(port)].marking, file.unit_sizes) for port, file in files.items()
        }

    def _steps(self, if_off: str) -> list[Step]:
        before = self._before()
        values = {port: Values(ramp_of(self._change.wanted[port]), before.get(port)) for port in self._ports}
        if not any(each.wanted for each in values.values()):
            raise InputError(if_off)
        if off := [port for port, each in values.items() if each.wanted is None]:
            self._notes.append(
                f"ECN is off on {listed(off)} in this result. These lines do not turn it on or off there."
            )
        return self._file_steps(self._file, values) if self._file else self._new_steps(values)

    def _new_steps(self, values: dict[str, Values]) -> list[Step]:
        kinds = defaultdict(set)
        for port, each in values.items():
            kinds[switch_of(port)].add(each.wanted)
        if set.union(*kinds.values()) not in kinds.values():
            tiers = listed(list(dict.fromkeys(map(tier_of, kinds))))
            raise InputError(
                f"the thresholds differ among the switches ({tiers}): choose a tier or a switch with --tier"
            )
        self._notes.append(
            f"No {SYSTEMS[self._system]} file was imported, so these lines make a profile for queue {self._queue}. "
            "Review them before you apply them."
        )
        if len(set(values.values())) == 1 and not self._port_options:
            self._notes.append(
                "They change default-global, which is the profile of every port that names no other. --port NAME makes "
                "a profile for some ports."
                if self._system == "cumulus"
                else "It goes on a placeholder port. Name yours with --port."
            )
            return [Step((), (self._queue,), next(iter(values.values())))]
        names = free_names(self._system, Egress())
        return [replace(step, name=next(names)) for step in self._named_steps(values)]

    def _file_steps(self, file: ImportedPorts, values: dict[str, Values]) -> list[Step]:
        names = free_names(self._system, file.egress)
        is_attached = any(port.marking and port.marking.ports for port in file.ports.values())
        if self._port_options and not is_attached:
            unplaced, steps = values, []
        else:
            found = file.assign(values)
            unplaced = {port: each for port, each in found.unplaced.items() if each.wanted}
            steps = list(steps_in(file, found.values, self._system, self._scales, names))
            unnamed = {port: each for port, each in values.items() if each.wanted and file.is_unnamed(port)}
            if unnamed and any(step.egress and ALL_PORTS in step.ports for step in steps):
                # The switch-wide profile must stay as it is for other ports, so the user has to name these.
                unplaced |= {port: each for port, each in unnamed.items() if each == found.values[ALL_PORTS]}
                steps = [replace(step, ports=tuple(p for p in step.ports if p != ALL_PORTS)) for step in steps]
                steps = [step for step in steps if step.ports]
            self._notes += _coverage(file, values, steps, found.followers)
        if self._port_options and not unplaced:
            raise InputError(f"--port: {file.name} already says which ports take these values: leave this out")
        for step in self._named_steps(unplaced):
            like = file.ports[file.source_of(step.stands_for[0])]
            step = replace(step, queues=like.queues, original=like.marking, egress=file.egress)
            # A switch that refuses a placeholder stays in the section that it was in, so these go before any port's.
            steps.insert(0, replace(step, name=next(names)))
        if not file.can_copy:
            steps = [replace(step, original=None, egress=None) if step.egress else step for step in steps]
        return steps

    def _named_steps(self, values: dict[str, Values]) -> Iterator[Step]:
        """For ports that only the user can name."""
        groups: dict[Values, list[str]] = defaultdict(list)
        for port, each in values.items():
            groups[each].append(port)
        named: dict[Values, list[str]] = defaultdict(list)
        for option in self._port_options:
            peers, _, name = option.rpartition("=")
            facing = nodes_matching(peers, list(dict.fromkeys(map(peer_of, values)))) if peers else None
            fitting = {each for port, each in values.items() if facing is None or peer_of(port) in facing}
            if len(fitting) != 1:
                example = peer_of(next(iter(values))) or "h1"
                problem = "the ports that it may be need different values" if fitting else f"no port faces {peers}"
                raise InputError(f"--port {option}: {problem}. Name what it faces, as in --port {example}={name}")
            named[fitting.pop()].append(name)
        placeholders = (self._writer.PORT_NAME.format(number) for number in count(_FIRST_PLACEHOLDER))
        for each, ports in groups.items():
            if each.wanted is None:
                continue
            if each not in named:
                named[each].append(next(placeholders))
                self._notes.append(
                    f"{_placeholder_notice(named[each][0], ports)} Or use --port {peer_of(ports[0])}=NAME."
                )
            yield Step(tuple(named[each]), (self._queue,), each, stands_for=tuple(ports))

    def _export(self, steps: list[tuple[Step, Ramp | None]]) -> Export:
        """A step without values is undone."""
        blocks, groups = [], []
        changes_some = not all(step.is_present for step, _ in steps)
        try:
            for step, ramp in steps:
                assert step.values.wanted is not None
                if ramp is None:
                    held = ramp_in(step.original, self._scales) if self._restores else None
                    lines = step.undoing_lines(self._system, self._scales, step.values.wanted, self._restores)
                    self._notes += ["The queue had no marking before, so these lines take it away."] * (held is None)
                else:
                    held = ramp if step.is_present else self._held(ramp)
                    lines = step.lines(self._system, self._scales, ramp)
                if ramp:
                    self._check_names(step, lines)
                if not (changes_some and step.is_in_force):
                    blocks.append([*self._comments(step), *lines])
                groups.append((step.ports, held))
        except ConfigError as error:
            raise InputError(f"cannot write these values for {SYSTEMS[self._system]}: {error}") from None
        if len(groups) > 1:
            self._notes += [f"{_titles(ports)}: {held or 'no marking'}." for ports, held in groups]
        lines = self._writer.join(blocks)
        is_new = any(ramp and not step.original for step, ramp in steps)
        return Export(lines, groups, list(dict.fromkeys([*self._notes, *self._system_notes(lines, is_new)])))

    def _check_names(self, step: Step, lines: list[str]) -> None:
        """A writer puts a placeholder for a port that its system cannot have, which would change the wrong one."""
        if not (step.stands_for or step.egress):
            return
        words = set(re.split(r"""[\s,|"']+""", " ".join(line for line in lines if not line.startswith(("!", "#")))))
        for port in step.ports:
            place = step.egress.binding(port).place if step.egress else port
            if place != ALL_PORTS and not set(re.split("[,|]", place)) <= words:
                raise ConfigError(
                    f"{port} is not a port's whole name there, such as {self._writer.PORT_NAME.format(1)}"
                )

    def _comments(self, step: Step) -> list[str]:
        is_placeholder = step.stands_for and not any(each.endswith(step.ports[0]) for each in self._port_options)
        if is_placeholder and self._writer.COMMENT:
            return [f"{self._writer.COMMENT} {_placeholder_notice(step.ports[0], step.stands_for)}"]
        return []

    def _held(self, ramp: Ramp) -> Ramp:
        """The lines are read back, so that the rounding that is reported is the one that was made."""
        lines = Step((), (self._queue,), Values(ramp)).lines(self._system, self._scales, ramp)
        config = system_named(self._system).read(lines)
        assert isinstance(config, SwitchConfig)
        held = ramp_in(next(each for each in config.markings if self._queue in each.queues), self._scales)
        assert held is not None
        rounding = f"{SYSTEMS[self._system]} would round {ramp} to {held}"
        allowed = [max(size * _MOST_ROUNDING, _NEGLIGIBLE_BYTES) for size in ramp[:2]] + [ramp.pmax * _MOST_ROUNDING]
        if any(abs(new - old) > most + 1e-9 for new, old, most in zip(held, ramp, allowed, strict=True)):
            size = format_size(self._scales.queue_bytes or 0)
            buffer = f" Its thresholds are whole percents of the queue's buffer, here {size}."
            raise InputError(
                f"{rounding}, which is more than a tenth away from what was run.{buffer * (self._system == 'junos')} "
                "Run or tune values that it can hold: with its file as --switch-config, `emu tune` tries only those"
            )
        if held != ramp:
            self._notes.append(f"As {SYSTEMS[self._system]} rounds them, {ramp} become {held}.")
        return held

    def _system_notes(self, lines: list[str], is_new: bool) -> Iterator[str]:
        if self._system == "cumulus" and not self._scales.cell_bytes:
            yield "Spectrum rounds thresholds in bytes up to 64 cells, or 6 to 12 KB. With --cell SIZE, so does emu."
        if self._system != "sonic":
            return
        if is_new:
            yield "wred_green_enable is false, so that nothing is dropped. If your ASIC marks only with it, set it."
        if (asics := list(writer.by_asic(lines))) != [HOST]:
            yield (
                f"`config load` takes a file for the host and one for each ASIC, and these lines hold those of "
                f"{listed(asics)}. Print each with --asic, as in --asic {asics[0]}; the host's is --asic {HOST}."
            )


def of_asic(export: Export, asic: str) -> Export:
    """One ASIC's part of a SONiC export. It is empty if nothing changes there."""
    if not (asic == HOST or (asic.startswith("asic") and asic[4:].isdigit())):
        raise InputError(f"--asic {asic}: name {HOST}, asic0, asic1 and so on")
    asics = writer.by_asic(export.lines)
    if list(asics) == [HOST]:
        raise InputError("--asic: no file of a switch with several ASICs was imported: leave this out")
    return replace(export, lines=json.dumps(asics.get(asic, {}), indent=4).split("\n"))


def _titles(ports: Sequence[str]) -> str:
    return listed([UNNAMED_PORTS if port == ALL_PORTS else port for port in ports])


def _placeholder_notice(name: str, ports: Sequence[str]) -> str:
    return f"{name} is a placeholder for {listed(ports)}: put each such port in its place."


def _coverage(file: ImportedPorts, values: dict[str, Values], steps: list[Step], followers: list[str]) -> Iterator[str]:
    """Which ports and queues change beyond those that were run, and which do not."""
    changing = [step for step in steps if not step.is_present]
    changed, meant = ({port for step in some for port in step.ports} for some in (changing, steps))
    if any(step.egress for step in changing) and not any(map(file.is_own, values)) and ALL_PORTS not in changed:
        yield f"No port of {file.name} is one of these switches' own, so check the ports' names."
    if also := [port for port in followers if port in changed]:
        yield f"Not in the run, but changed with the ports of the same profile, speed and role: {listed(also)}."
    if changing and (left := [name for name, port in file.ports.items() if port.marking and name not in meant]):
        yield f"Left as they are: {_titles(left)}."
    if others := sorted({queue for step in changing for queue in step.queues} - {file.queue}):
        yield f"Other lossless queues that share queue {file.queue}'s curve change with it: {ranges(others)}."
