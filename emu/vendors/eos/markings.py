"""Reads the random-detect statements under EOS's transmit queues."""

from dataclasses import replace

from emu.vendors.base.model import Marking
from emu.vendors.base.warnings import Warnings
from emu.vendors.eos.grammar import UNITS
from emu.vendors.ios_like.sections import Section
from emu.vendors.ios_like.statements import Statement
from emu.vendors.ios_like.wred import has_same_ramp, read_ramp


class Markings:
    def __init__(self, top: Section, warnings: Warnings) -> None:
        self._top = top
        self._warnings = warnings
        self.declared: list[Marking] = []
        self._by_section: dict[int, dict[int, Marking]] = {}  # by the id of a profile or interface, and then by queue
        self._declare()

    def in_force(self, layers: list[Section]) -> dict[int, Marking]:
        """A port's marking for each queue. An earlier layer wins."""
        tables = (self._by_section.get(id(layer), {}) for layer in reversed(layers))
        return {queue: marking for by_queue in tables for queue, marking in by_queue.items()}

    def _declare(self) -> None:
        for kind in ("qos profile", "interface profile", "interface"):
            for parent in self._top.sections(kind).values():
                for marking in self._markings(parent, kind):
                    shared = self._merged(marking, parent.name) if kind == "interface" else marking
                    if shared is marking:
                        self.declared.append(marking)
                    by_queue = self._by_section.setdefault(id(parent), {})
                    by_queue.update(
                        {queue: shared for queue in shared.queues if shared.marks.value or queue not in by_queue}
                    )
        self.declared.sort(key=lambda marking: marking.kmin.line or 0)

    def _merged(self, marking: Marking, interface: str) -> Marking:
        """Interfaces that spell out the same values share one entry."""
        equal = (
            other
            for other in self.declared
            if has_same_ramp(other, marking)
            and other.queues == marking.queues
            and other.vendor_data.items() >= marking.vendor_data.items()
        )
        shared = next(equal, marking)
        shared.vendor_data["interfaces"] = f"{shared.vendor_data.get('interfaces', '')} {interface}".strip()
        return shared

    def _markings(self, parent: Section, kind: str) -> list[Marking]:
        markings: list[Marking] = []
        for queue, section in queue_sections(parent).items():
            ecn = section.get("ecn")
            # Of the ramps for several drop precedences, the lowest is the one for traffic that is not policed.
            drop = min(reversed(section.standing("drop")), key=_precedence, default=None)
            if ecn and drop:
                self._warnings.add(
                    f"queue {queue} has both an ECN ramp and a drop ramp (line {drop.line}). emu uses the ECN ramp"
                )
            for statement in filter(None, (ecn, drop)):
                marking = _marking(statement, None if kind == "interface" else parent.name, queue)
                marking.vendor_data.update(holder=kind, queue=section.opener.words[0])
                equal = [index for index, other in enumerate(markings) if replace(other, queues=(queue,)) == marking]
                if equal:
                    markings[equal[0]] = replace(markings[equal[0]], queues=(*markings[equal[0]].queues, queue))
                else:
                    markings.append(marking)
        return markings


def queue_sections(parent: Section) -> dict[int, Section]:
    return {queue.opener.number(queue.opener.words[0], 11): queue for queue in parent.sections("queue").values()}


def _precedence(statement: Statement) -> int:
    return statement.number("drop-precedence", 2) if "drop-precedence" in statement.words else 0


def _marking(statement: Statement, profile: str | None, queue: int) -> Marking:
    marks = statement.words[1] == "ecn"
    ramp = read_ramp(statement, UNITS, "max-mark-probability" if marks else "drop-probability", ())
    vendor_data = {"action": statement.words[1]}
    if "drop-precedence" in statement.words:
        vendor_data["precedence"] = f" drop-precedence {_precedence(statement)}"
    flags = statement.at_line(marks), statement.at_line(not marks)
    return Marking(profile, (queue,), *ramp, *flags, statement.optional_number("weight", 15), vendor_data=vendor_data)
