"""The lines that put a stored result's thresholds into a switch, or take them out again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from emu.errors import InputError
from emu.results.model import Result
from emu.scenario.topology import nodes_matching, tier_of
from emu.scenario.units import format_size
from emu.tuning.records import Check, Sweep, Thresholds, Tuning
from emu.vendors.model import ALL_PORTS, ConfigError, Marking, Sourced, SwitchConfig, Threshold
from emu.vendors.reading import SYSTEMS, system_named, system_of, writer_named
from emu.vendors.switch import ImportedSwitch
from emu.vendors.units import Scales
from emu.wording import listed

BySwitch = dict[str, Thresholds | None]


@dataclass(frozen=True)
class Change:
    """What a stored result says should be, and what it says is."""

    wanted: BySwitch
    present: BySwitch | None  # None if only an imported file can tell
    imports: list[dict[str, Any]]
    priority: int
    pool_bytes: int
    notes: Sequence[str] = ()
    imports_are_present: bool = True  # or else they are the proposal's, and good only for their names


@dataclass(frozen=True)
class Export:
    lines: list[str]
    rounded: Thresholds | None  # what the switch will have
    notes: list[str]


def change_in(stored: Check | Sweep | Tuning | Result, variant: str | None) -> Change:
    if isinstance(stored, Sweep):
        raise InputError(
            "a sweep recommends no values: run the point that you chose with `emu run --set`, and export that"
        )
    if isinstance(stored, Result):
        return _change_of_a_run(stored, variant)
    if variant is not None:
        raise InputError("--variant chooses among the runs of `emu run`, and this folder holds no such result")
    if isinstance(stored, Check):
        if stored.deciding.scenario is None:
            raise InputError("this check found that no switch can be built so, and has no thresholds to export")
        notes = ["The check of these values failed."] * (stored.deciding.verdict == "fail")
        priority = next((each.figures["priority"] for each in stored.deciding.checks if each.name == "classes"), 3)
        pool_bytes = next(
            (each.figures["pool_bytes"] for each in stored.deciding.checks if "pool_bytes" in each.figures), 0
        )
        present = stored.thresholds if stored.proposed else None
        imports = stored.imports or (stored.proposed.imports if stored.proposed else [])
        return Change(stored.deciding.thresholds, present, imports, priority, pool_bytes, notes, bool(stored.imports))
    wanted: BySwitch = dict.fromkeys(stored.thresholds, stored.recommended) if stored.recommended else stored.thresholds
    notes = [] if stored.recommended else ["The tuning recommended no change, so these are the present values."]
    if nic := [f"{key}={value}" for key, value in stored.settings.items() if key.startswith("nic.")]:
        notes.append(f"These thresholds were tuned together with the NICs' {', '.join(nic)}: set those too.")
    return Change(wanted, stored.thresholds, stored.imports, stored.priority, stored.pool_bytes, notes)


def _change_of_a_run(result: Result, variant: str | None) -> Change:
    runs = [run for run in result.runs if variant in (None, run.variant)]
    if not runs:
        known = ", ".join(dict.fromkeys(run.variant for run in result.runs))
        raise InputError(f"--variant {variant}: this result has no such run: choose from {known}")
    run = runs[0]
    ecn = run.scenario["switch"].get("ecn")
    wanted: BySwitch = {
        port.node: None
        if port.kmin_bytes is None or port.kmax_bytes is None
        else Thresholds(
            kmin_bytes=port.kmin_bytes, kmax_bytes=port.kmax_bytes, pmax=ecn["pmax"] if port.pmax is None else port.pmax
        )
        for port in reversed(run.ports)
        if port.slice is not None
    }
    rows = [row for port in run.ports for row in port.priorities]
    priority = max(rows, key=lambda row: row.sent_bytes).priority if rows else 3
    several = len({each.variant for each in result.runs}) > 1 and variant is None
    notes = [f"These are the values of the variant {run.variant}. --variant chooses another."] * several
    notes += filter(None, [result.incomplete_notice])
    pool_bytes = min((min(switch.pool_bytes) for switch in run.switches), default=0)
    return Change(wanted, None, result.imports, priority, pool_bytes, notes)


class Exporter:
    def __init__(self, change: Change, system: str, tier: str | None, ports: Sequence[str], scales: Scales) -> None:
        self._change = change
        self._system = system
        self._notes = list(change.notes)
        self._switches = nodes_matching(tier, list(change.wanted)) if tier else list(change.wanted)
        if not self._switches:
            known = ", ".join(dict.fromkeys(map(tier_of, change.wanted))) or "none, for it has no switch"
            raise InputError(f"--tier {tier}: the fabric has no such switches: its tiers are {known}")
        covering = [each for each in change.imports if "roce" in each and set(self._switches) <= set(each["switches"])]
        self._file = min(covering, key=lambda each: len(each["switches"]), default=None)
        own = self._file["roce"] if self._file and system_of(self._file["format"]) == system else None
        self._original = TypeAdapter(Marking).validate_python(own["marking"]) if own and own["marking"] else None
        self._queue = own["queue"] if own else change.priority
        self._ports = tuple(ports or (name for name in (own["ports"] if own else ()) if name != ALL_PORTS))
        if ports and self._original is not None:
            if self._original.ports:
                raise InputError("--port: the imported profile is changed wherever it is attached: leave this out")
            self._original = None
        stored = Scales(**own["scales"]) if own else scales
        self._scales = replace(stored, **{k: v for k, v in vars(scales).items() if v != getattr(Scales(), k)})
        if self._original is None:
            placeholder = " on a placeholder port. Name yours with --port" * (not self._ports)
            self._notes.append(
                f"No {SYSTEMS[system]} profile for RoCE was imported, so these lines make one for queue {self._queue}"
                f"{placeholder}. Review them before you apply them."
            )
        if system == "junos" and self._scales.queue_bytes is None:
            if not change.pool_bytes:
                raise InputError("Junos takes thresholds in percent of the queue's buffer: give --queue-buffer SIZE")
            self._scales = replace(self._scales, queue_bytes=change.pool_bytes)
            self._notes.append(
                "Junos takes thresholds in percent of the queue's buffer, which is assumed to be the modelled pool, "
                f"{format_size(change.pool_bytes)}. Give the real size with --queue-buffer before you apply them."
            )

    def forward(self) -> Export:
        wanted = self._one_of(self._change.wanted)
        if wanted is None:
            raise InputError("ECN is off in this result, so it has no thresholds to export")
        return self._export(self._marking(wanted), wanted)

    def rollback(self) -> Export:
        if self._original is not None and self._change.imports_are_present:
            return self._export(self._original, None)
        present = self._one_of(self._change.present) if self._change.present else self._imported_thresholds()
        if present is not None:
            return self._export(self._marking(present), present)
        wanted = self._one_of(self._change.wanted)
        if wanted is None:
            raise InputError("ECN is off in this result, so there is nothing to roll back")
        note = "The queue had no marking before, so these lines take it away again."
        return Export(writer_named(self._system).withdraw(self._marking(wanted)), None, [note])

    def _imported_thresholds(self) -> Thresholds | None:
        if self._file is None:
            raise InputError(
                "this result does not know the values to go back to: run with --switch-config, or export what "
                "`emu tune` or `emu check --proposed` wrote"
            )
        found = [
            each for each in self._file["ecn"] if self._file["roce"]["queue"] in each["queues"] and each["applied_to"]
        ]
        if found and found[0]["kmin_bytes"] is None:
            raise InputError(f"the thresholds of {self._file['file']} are not in bytes: roll back with its own system")
        if not found:
            return None
        return Thresholds(
            kmin_bytes=found[0]["kmin_bytes"], kmax_bytes=found[0]["kmax_bytes"], pmax=found[0]["pmax"] or 1
        )

    def _one_of(self, by_switch: BySwitch) -> Thresholds | None:
        found = [by_switch.get(name) for name in self._switches]
        if any(each != found[0] for each in found):
            tiers = listed(list(dict.fromkeys(map(tier_of, self._switches))))
            raise InputError(f"the thresholds differ among the switches ({tiers}): choose some with --tier")
        return found[0]

    def _marking(self, thresholds: Thresholds) -> Marking:
        wanted = Marking(
            profile=None,
            queues=(self._queue,),
            kmin=Sourced(Threshold(thresholds.kmin_bytes, "bytes")),
            kmax=Sourced(Threshold(thresholds.kmax_bytes, "bytes")),
            pmax=Sourced(thresholds.pmax),
            marks=Sourced(True),
            drops=Sourced(False),
            ports=self._ports,
        )
        original = self._original
        if original is None:
            return wanted
        weight = Sourced(0) if original.weight else None  # emu marks on the present depth
        return replace(
            wanted,
            profile=original.profile,
            queues=original.queues,
            address=original.address,
            ports=original.ports,
            weight=weight,
        )

    def _export(self, marking: Marking, meant: Thresholds | None) -> Export:
        """The lines are read back, so that the rounding that is reported is the one that was made."""
        system = system_named(self._system)
        try:
            lines = writer_named(self._system).export(marking, self._scales)
            config = system.read(lines)
        except ConfigError as error:
            raise InputError(f"{SYSTEMS[self._system]} cannot take these values: {error}") from None
        assert isinstance(config, SwitchConfig)
        scales = ImportedSwitch("", config, self._scales).scales
        read = next((each for each in config.markings if set(each.queues) & set(marking.queues)), config.markings[0])
        kmin_bytes, kmax_bytes = scales.in_bytes(read.kmin.value), scales.in_bytes(read.kmax.value)
        if kmin_bytes is None or kmax_bytes is None:
            return Export(lines, None, self._notes)
        rounded = Thresholds(kmin_bytes=kmin_bytes, kmax_bytes=kmax_bytes, pmax=read.pmax.value or 1)
        notes = (
            [f"As {SYSTEMS[self._system]} rounds them, {_told(meant)} become {_told(rounded)}."]
            if meant and meant != rounded
            else []
        )
        return Export(lines, rounded, [*self._notes, *notes])


def _told(thresholds: Thresholds) -> str:
    return f"{thresholds.kmin_bytes:,} / {thresholds.kmax_bytes:,} bytes / {thresholds.pmax * 100:g}%"
