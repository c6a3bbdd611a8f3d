"""Whether RoCE's class is lossless and marked at every port that its data may cross.

A fabric with no marking at all, or whose NICs ignore marks, relies on PFC alone. That is a design, and no fault.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from emu.core.roce import PRIORITIES
from emu.plan.ports import PortPlan
from emu.planner.topology import tier_of
from emu.studies.check.formulas.design import MARK_DRIVEN, Crossing, Design
from emu.studies.check.formulas.findings import by_formula, has
from emu.studies.schema.check import CheckVerdict, Finding
from emu.wording import ranges


def check(design: Design) -> list[Finding]:
    crossings = [each for each in design.crossings if each.inlets]
    return design.for_known_nics(finding for each in crossings for finding in _Class(design, each).findings())


class _Class:
    def __init__(self, design: Design, crossing: Crossing) -> None:
        self._design = design
        self._nic = crossing.nic
        self._dscp = crossing.nic.dscp_on_wire(crossing.nic.dscp)
        self._inlets = [design.plan.ports[index] for index in crossing.inlets]
        self._outlets = [design.plan.ports[index] for index in crossing.outlets]
        self._priorities: dict[str, set[int]] = defaultdict(set)  # of the data, by switch
        for port in self._inlets:
            self._priorities[port.node].add(port.priorities_of(self._nic)[0])

    def findings(self) -> Iterator[Finding]:
        for document in self._design.imports:
            if "pfc_priorities" in document:
                yield from self._nic_file(document)
                yield from self._other_nics(document)
        yield from self._pausing()
        yield from self._marking()
        nic, first = self._nic, self._inlets[0]
        for port in self._inlets if nic.algorithm != "none" else ():
            if port.pfc and (cnps := port.priorities_of(nic)[2]) in port.pfc.priorities:
                finding = f"At {port.node}, CNPs have the lossless priority {cnps}, where a pause can hold them."
                yield self._at(port, "warn", finding, "Give CNPs a class of their own, without PFC.")
                break
        _, acks, cnps = first.priorities_of(nic)
        treatment = "lossless and marked" if all(map(self._is_marked, self._outlets)) else "lossless"
        finding = f"{self._where(first)}, {treatment}. ACKs have priority {acks}, and CNPs priority {cnps}."
        if nic.algorithm == "none":
            finding += " The NICs have no congestion control, so PFC alone slows them."
        yield self._at(first, "pass", finding)

    def _pausing(self) -> Iterator[Finding]:
        unguarded = [port for port in self._inlets if not port.is_lossless_for(self._nic)]
        for port in unguarded:
            if port.pfc:
                lossless = [dscp for dscp, priority in enumerate(port.priority_map) if priority in port.pfc.priorities]
                finding = (
                    f"{self._where(port)}, a lossy class: PFC guards priority {ranges(port.pfc.priorities)} only, "
                    f"at {self._design.title_of(port)}."
                )
                is_alone = len(unguarded) < len(self._inlets)  # another DSCP would then move the fault elsewhere
                remedy = f"Have the NICs send DSCP {ranges(lossless)}, or map" if lossless and not is_alone else "Map"
                yield self._at(port, "fail", finding, f"{remedy} this DSCP to a lossless class.")
                return
        # A whole tier's links without PFC are a choice, and a few among their like an oversight.
        guarded_kinds = {_kind(port) for port in self._inlets if port.is_lossless_for(self._nic)}
        odd = [port for port in unguarded if _kind(port) in guarded_kinds]
        if ports := odd or unguarded:
            unlike = ", unlike other such links" * bool(odd)
            titles = [self._design.title_of(port) for port in ports]
            subject = has(titles) if len(ports) < len(self._inlets) else "The fabric has"
            finding = f"{subject} no PFC{unlike}, so RoCE is dropped when a buffer fills."
            own = ports[0].priorities_of(self._nic)[0]
            usual = next(
                (port.priorities_of(self._nic)[0] for port in self._inlets if port.is_lossless_for(self._nic)), own
            )
            remedy = f"Turn PFC on for priority {usual}" + f", and map DSCP {self._dscp} to it" * (own != usual) + "."
            yield self._at(ports[0], "fail" if odd else "warn", finding, remedy)

    def _marking(self) -> Iterator[Finding]:
        unmarked = [port for port in self._outlets if not self._is_marked(port)]
        if not unmarked or self._nic.algorithm not in MARK_DRIVEN:
            return
        remedy = "an ECN profile to that queue, and enable it."
        if len(unmarked) < len(self._outlets):
            titles = [self._design.title_of(port) for port in unmarked]
            finding = f"{has(titles)} no marking in RoCE's class, unlike other links: a queue there brings no CNPs."
            yield self._at(unmarked[0], "fail", finding, f"Attach {remedy}")
        else:
            first = self._inlets[0]
            finding = (
                f"{self._where(first)}, which is lossless but not marked: senders get no CNPs, and PFC alone "
                "slows them."
            )
            yield self._at(first, "warn", finding, f"If the NICs are meant to slow down, attach {remedy}")

    def _nic_file(self, document: dict[str, Any]) -> Iterator[Finding]:
        file, priorities, port = document["file"], document["priority_of_dscp"], self._inlets[0]
        paused = document["ignores_pauses_for"]
        own = priorities[self._dscp] if priorities else port.priorities_of(self._nic)[0]
        if paused is not None and self._dscp == document["dscp"]:
            fault = f"send it as priority {own}" if own != paused else "have no PFC on that priority"
            finding = (
                f"The switches pause DSCP {self._dscp} as priority {paused}, but the NICs in {file} {fault}. "
                "They ignore the pauses, and RoCE is dropped."
            )
            flags = ",".join(str(int(priority == paused)) for priority in range(PRIORITIES))
            options = f"--trust dscp --dscp2prio set,{self._dscp},{paused} " * (own != paused) + f"--pfc {flags}"
            yield self._at(port, "fail", finding, f"On the hosts, run `mlnx_qos -i INTERFACE {options}`.")
        elif own in (off := document["priorities_without_dcqcn"]) and len(off) < PRIORITIES:
            finding = f"The NICs in {file} have DCQCN off for priority {own}, which is RoCE's, and on for others."
            yield self._at(port, "warn", finding, f"Unless PFC alone is meant to slow them, turn it on for {own}.")

    def _other_nics(self, document: dict[str, Any]) -> Iterator[Finding]:
        """A run gives every NIC the settings of the file's first."""
        file, port = document["file"], self._inlets[0]
        for device, dscp in document["other_dscps"].items():
            priority = port.priority_map[dscp]
            if priority != port.priority_map[self._dscp] and "nic.dscp" not in self._design.changed_keys:
                is_lossy = port.pfc is not None and priority not in port.pfc.priorities
                finding = (
                    f"In {file}, {device} sends DSCP {dscp} and not {self._dscp}. At {port.node} that is priority "
                    f"{priority}, {'a lossy class' if is_lossy else 'which was not checked'}."
                )
                yield self._at(port, "fail" if is_lossy else "warn", finding, "Give every NIC the same traffic class.")
        if odd := document["odd_interfaces"]:
            finding = (
                f"In {file}, {has(odd)} another trust, PFC or DSCP map than the first interface, which was checked."
            )
            yield self._at(port, "warn", finding, "Give every interface that carries RoCE the same settings.")

    def _is_marked(self, outlet: PortPlan) -> bool:
        return any(outlet.markers[priority] for priority in self._priorities[outlet.node])

    def _where(self, port: PortPlan) -> str:
        return f"At {port.node}, DSCP {self._dscp} is priority {port.priorities_of(self._nic)[0]}"

    def _at(self, port: PortPlan, verdict: CheckVerdict, finding: str, remedy: str | None = None) -> Finding:
        data, acks, cnps = port.priorities_of(self._nic)
        figures: dict[str, Any] = {"dscp": self._dscp, "priority": data, "ack_priority": acks, "cnp_priority": cnps}
        return by_formula("classes", verdict, finding, remedy, **figures)


def _kind(port: PortPlan) -> tuple[str, str]:
    return tier_of(port.node), tier_of(port.peer)
