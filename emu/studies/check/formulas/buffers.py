"""Whether each port's headroom is enough for its link, and whether all of it leaves a pool."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from emu.core.time import SECOND
from emu.plan.headroom import DEFAULT_PORT_MTU_BYTES, HeadroomModel, max_response_bytes
from emu.plan.ports import PfcPlan, PortPlan
from emu.planner.topology import METRES_PER_SECOND
from emu.scenario.units import format_rate, format_size, format_time
from emu.studies.check.formulas.design import Design
from emu.studies.check.formulas.findings import by_formula, doubted, resting_on
from emu.studies.schema.check import Finding
from emu.vendors.apply.roles import SURELY_ROCE, TO_HOSTS, TO_SWITCHES
from emu.wording import counted

_HEADROOM = "switch.pfc.headroom"
_CABLE_KEYS = ("fabric.cable", "fabric.delay", "fabric.per_link", "fabric.links", "fabric.file")


def check_headroom(design: Design) -> list[Finding]:
    kinds = {port.pfc: port for port in reversed(design.plan.ports) if port.pfc}
    findings = [_of_port(design, port, pfc) for pfc, port in kinds.items()]
    if kinds and _HEADROOM not in design.changed_keys:
        findings += _of_files(design, next(iter(kinds)).headroom_model)
    return sorted(findings, key=lambda each: each.figures["headroom_bytes"] / each.figures["needed_bytes"])


def _of_port(design: Design, port: PortPlan, pfc: PfcPlan) -> Finding:
    needed_bytes = max(pfc.headroom_model.safe_bytes, pfc.needed_headroom_bytes)
    finding = _headroom(design.title_of(port), port.name, pfc.headroom_bytes, needed_bytes, pfc.headroom_model)
    if finding.figures["headroom_bytes"] < pfc.headroom_model.bytes_in(2 * port.delay_ps) + max_response_bytes(
        port.rate_bps
    ):
        advice = " To see the drops, run with --set nic.cc=none --set switch.pfc.response_time=worst."
        finding = finding.model_copy(update={"remedy": f"{finding.remedy}{advice}"})
    assumed = {}
    if design.origins.assumes(port, _HEADROOM):
        assumed[_HEADROOM] = ("an assumed headroom", "SIZE")
    if finding.verdict == "pass" and design.origins.assumes(port, "switch.cell"):  # larger cells only need more
        assumed["switch.cell"] = (f"assumed cells of {pfc.headroom_model.cell_bytes} B", "SIZE")
    is_cable_to_blame = replace(pfc.headroom_model, delay_ps=0).safe_bytes <= pfc.headroom_bytes < needed_bytes
    if is_cable_to_blame and design.origins.assumes(port, *_CABLE_KEYS):
        finding = finding.model_copy(update={"verdict": "warn"})
        assumed["fabric.cable"] = (f"an assumed cable of {port.delay_ps * METRES_PER_SECOND / SECOND:.0f} m", "LENGTH")
    return resting_on(finding, assumed)


def _of_files(design: Design, usual: HeadroomModel) -> Iterator[Finding]:
    """Each port's headroom against the speed and cable that its file states. Only faults are told."""
    for port in design.file_ports:
        facts = port.facts
        if not (facts["lossless"] and facts["headroom_bytes"] is not None and facts["rate_bps"]):
            continue
        needs = replace(
            usual,
            rate_bps=facts["rate_bps"],
            delay_ps=round((facts["cable_m"] or 0) * SECOND / METRES_PER_SECOND),
            port_mtu_bytes=facts["mtu_bytes"] or DEFAULT_PORT_MTU_BYTES,
        )
        finding = _headroom(f"{port.name} in {port.file}", port.name, facts["headroom_bytes"], needs.safe_bytes, needs)
        if finding.verdict == "pass":
            continue
        if port.is_modelled or port.role in (*SURELY_ROCE, *TO_HOSTS, *TO_SWITCHES):
            yield finding
        else:
            unsure = finding.model_copy(update={"verdict": "warn"})
            yield doubted(unsure, "The file does not say whether RoCE goes there.", None)


def _headroom(title: str, name: str, headroom_bytes: int, needed_bytes: int, needs: HeadroomModel) -> Finding:
    response_bytes, cable_bytes = max_response_bytes(needs.rate_bps), round(needs.bytes_in(2 * needs.delay_ps))
    figures: dict[str, Any] = {
        "port": name,
        "headroom_bytes": headroom_bytes,
        "needed_bytes": needed_bytes,
        "needed_for_full_frames_bytes": needs.full_frames_bytes(response_bytes),
        "cable_bytes": cable_bytes,
        "peer_response_bytes": response_bytes,
        "port_mtu_bytes": needs.port_mtu_bytes,
        "cell_waste": needs.small_frame_factor,
    }
    waste = f", all times {needs.small_frame_factor} for small frames in {needs.cell_bytes} B cells" * (
        needs.cell_bytes > 1
    )
    finding = (
        f"{title} has {format_size(headroom_bytes)} of headroom, and needs {format_size(needed_bytes)} at "
        f"{format_rate(needs.rate_bps)}: {format_size(cable_bytes)} on the cable ({format_time(needs.delay_ps)} each "
        f"way), {format_size(response_bytes)} while the slowest allowed peer reacts, a frame of the port's MTU "
        f"({needs.port_mtu_bytes:,} B) and the switch's own delay{waste}."
    )
    if headroom_bytes >= needed_bytes:
        return by_formula("headroom", "pass", finding, **figures)
    if headroom_bytes >= cable_bytes + response_bytes:
        finding += " RoCE's full frames may just fit, but the worst mix of sizes overflows it, and is dropped."
    else:
        finding += " It overflows after a pause, and lossless packets are dropped."
    remedy = f"Give each such port at least {needed_bytes:,} bytes of headroom."
    return by_formula("headroom", "fail", finding, remedy, **figures)


def check_budget(design: Design) -> list[Finding]:
    by_slice: dict[tuple[str, int], list[tuple[PortPlan, PfcPlan]]] = defaultdict(list)
    for port in design.plan.ports:
        if port.pfc:
            by_slice[port.node, port.slice].append((port, port.pfc))
    busy = {index for outlet in design.first_users for index in design.feeders[outlet]}
    findings = []
    for ports in by_slice.values():
        first, switch = ports[0][0], ports[0][0].switch
        takes_from_pool = (
            switch and switch.shared_headroom_bytes is None and design.origins.assumes(first, "switch.pool")
        )
        is_assumed = takes_from_pool and any(design.origins.assumes(port, _HEADROOM) for port, _ in ports)
        findings.append(
            resting_on(_budget(ports, busy), {_HEADROOM: ("an assumed headroom", "SIZE")} if is_assumed else {})
        )
    return sorted(findings, key=lambda finding: finding.figures["pool_bytes"])


def _budget(ports: list[tuple[PortPlan, PfcPlan]], all_busy: set[int]) -> Finding:
    first, first_pfc = ports[0]
    switch = first.switch
    assert switch is not None
    pool_bytes, slices = switch.pool_bytes[first.slice], len(switch.pool_bytes)
    count = len(ports) + switch.idle_ports // slices
    figures: dict[str, Any] = {
        "switch": switch.name,
        "buffer_bytes": switch.buffer_bytes,
        "headroom_bytes": switch.headroom_bytes,
        "pool_bytes": pool_bytes,
        "ports": count,
        "idle_ports": switch.idle_ports,
    }
    whose = counted(count * slices, "port") + f" ({switch.idle_ports} idle)" * bool(switch.idle_ports)
    shared = "shared " * (switch.shared_headroom_bytes is not None)
    finding = (
        f"Of the {format_size(switch.buffer_bytes)} of {switch.name}, {format_size(switch.headroom_bytes)} is "
        f"{shared}headroom for {whose}, and the pool has {format_size(pool_bytes)}{' per slice' * (slices > 1)}."
    )
    if switch.shared_headroom_bytes is not None:
        busy = [pfc for port, pfc in ports if port.index in all_busy]
        busy_bytes = sum(map(_taken_bytes, busy))
        idle_bytes = sum(
            each.count * len(each.pfc.priorities) * _taken_bytes(each.pfc) for each in switch.idle_groups if each.pfc
        )
        all_bytes = sum(len(pfc.priorities) * _taken_bytes(pfc) for _, pfc in ports) + idle_bytes // slices
        figures |= {"needed_by_busy_ports_bytes": busy_bytes, "needed_by_all_ports_bytes": all_bytes}
        if switch.shared_headroom_bytes < busy_bytes:
            finding += f" If the {counted(len(busy), 'busy port')} pause together, they need {format_size(busy_bytes)}."
            remedy = f"Raise the shared headroom to at least {busy_bytes * slices:,} bytes, or packets are dropped."
            return by_formula("buffer-budget", "fail", finding, remedy, **figures)
        if switch.shared_headroom_bytes < all_bytes:
            finding += f" It runs out if every port and lossless priority pauses at once ({format_size(all_bytes)})."
            remedy = "That is a common bet. Raise the shared headroom if one incast can span the whole switch."
            return by_formula("buffer-budget", "warn", finding, remedy, **figures)
    promised_bytes = sum(pfc.xoff_bytes or 0 for _, pfc in ports) + (first_pfc.xoff_bytes or 0) * (count - len(ports))
    if promised_bytes > pool_bytes:
        finding += f" Their static XOFF levels add up to {format_size(promised_bytes)}, so the pool runs out first."
        remedy = f"Lower XOFF to {pool_bytes // count:,} bytes, or use a dynamic threshold."
        return by_formula("buffer-budget", "warn", finding, remedy, **figures)
    if 2 * switch.headroom_bytes > switch.buffer_bytes:
        remedy = "Share the headroom among the ports, or turn PFC off on those that carry no RoCE."
        return by_formula("buffer-budget", "warn", f"{finding} That leaves less than half.", remedy, **figures)
    return by_formula("buffer-budget", "pass", finding, **figures)


def _taken_bytes(pfc: PfcPlan) -> int:
    """Of the shared headroom, by one priority of a port that pauses."""
    return pfc.headroom_model.full_frames_bytes(max_response_bytes(pfc.headroom_model.rate_bps))
