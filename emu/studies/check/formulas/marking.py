"""Checks that an imported ECN profile marks as emu models it, and that marking starts before PFC pauses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from emu.plan.ports import EcnPlan, PortPlan
from emu.planner.estimates.xoff import xoff_level_bytes
from emu.scenario.units import format_size
from emu.studies.check.formulas.findings import flag_assumptions, formula_finding, join_names
from emu.studies.check.formulas.inputs import FormulaInputs
from emu.studies.connections import reacts_to_ecn
from emu.studies.schema.check import CheckVerdict, Finding
from emu.vendors.apply.roles import WITHOUT_ROCE
from emu.vendors.base.model import ALL_PORTS, UNNAMED_PORTS
from emu.wording import counted

_TITLES = {"kmin": "Kmin", "kmax": "Kmax", "pmax": "Pmax"}

_LATE_MARKING_REMEDY = (
    "Either PFC must pause later (switch.pfc.xoff or switch.pfc.alpha), or ECN must mark earlier. Earlier marking can "
    "slow other traffic: `emu tune` tests whether it helps."
)


def check_profiles(inputs: FormulaInputs) -> Iterator[Finding]:
    """Yields only problems, so the report leaves this check out if there are none."""
    for document in inputs.imports:
        interfaces = document.get("roce", {}).get("interfaces", {})
        for name, properties in interfaces.items():
            if properties["marking"] and properties["role"] not in WITHOUT_ROCE:
                place = UNNAMED_PORTS if name == ALL_PORTS else name
                where = f" at {place}" * any(other["marking"] != properties["marking"] for other in interfaces.values())
                yield from _check_profile(inputs, document["file"], where, properties)
        for doubt in document.get("doubts", ()):
            yield formula_finding("profile", "warn", f"{document['file']}: {doubt}", "Check PFC's state on the switch.")
        rows = [row for row in document["unread"] if not row["is_minor"]]
        if rows:
            unread = join_names([f"`{row['keyword']}` (line {row['lines'][0]})" for row in rows])
            finding = (
                f"{document['file']} has QoS settings that emu did not apply, which may change the result: {unread}."
            )
            remedy = "Check those lines for mistakes, and judge their effect yourself."
            yield formula_finding("profile", "warn", finding, remedy)


def _check_profile(inputs: FormulaInputs, file: str, where: str, properties: dict[str, Any]) -> Iterator[Finding]:
    marking = properties["marking"]
    if marking["drops"]["value"]:
        finding = f"In {file}, the profile of RoCE's queue{where} drops packets, which emu does not model."
        yield formula_finding(
            "profile", "fail", finding, "Configure it to mark instead. `emu export` prints the lines for that."
        )
    if assumed := [key for key in properties["assumed"] if f"switch.ecn.{key}" not in inputs.changed_keys]:
        values = join_names([f"{_TITLES[key]} ({_assumed_value(marking[key])})" for key in assumed])
        finding = f"In {file}, RoCE's profile{where} sets only some of its values. These are assumed: {values}."
        remedy = "Check that the file is complete, and state every value in it."
        yield formula_finding("profile", "warn", finding, remedy, assumed=[f"switch.ecn.{key}" for key in assumed])
    if not marking["ports"]:
        finding = (
            f"{file} declares RoCE's ECN profile, but attaches it to no port. emu models it as if it were attached."
        )
        yield formula_finding(
            "profile", "warn", finding, "Attach the profile, or import the whole running configuration."
        )
    if marking["weight"] and marking["weight"]["value"]:
        finding = (
            f"In {file}, RoCE's profile{where} marks on the average queue length, so it marks later than emu's model "
            "does."
        )
        yield formula_finding("profile", "warn", finding, "Set the profile's averaging weight to 0.")


def _assumed_value(sourced: dict[str, Any]) -> str:
    value = sourced["value"]
    words = f"{value['amount']:,.0f} {value['unit']}" if isinstance(value, dict) else f"{value or 1:.0%}"
    return f"{words}, {sourced['default']}" if sourced["default"] else words


def check(inputs: FormulaInputs) -> list[Finding]:
    ports = inputs.plan.ports
    used = [ports[index] for index in inputs.first_connection_by_egress]
    congestible = [
        port for port in used if sum(ports[index].rate_bps for index in inputs.feeders[port.index]) > port.rate_bps
    ]
    findings = [finding for port in congestible or used if (finding := _check_port(inputs, port, bool(congestible)))]
    findings.sort(key=lambda finding: finding.figures["queue_at_xoff_bytes"] - finding.figures["kmax_bytes"])
    return inputs.flag_programmable_nics(findings)


def _check_port(inputs: FormulaInputs, port: PortPlan, can_congest: bool) -> Finding | None:
    qp_settings = inputs.first_connection_by_egress[port.index].qp_settings
    feeders = [
        feeder
        for index in inputs.feeders[port.index]
        if (feeder := inputs.plan.ports[index]).is_lossless_for(qp_settings)
    ]
    marker = port.markers[feeders[0].priorities_of(qp_settings)[0]] if feeders else None
    if marker is None or not reacts_to_ecn(qp_settings):
        return None
    per_slice, max_queue_by_slice = Counter(feeder.slice for feeder in feeders), defaultdict[int, int](int)
    for feeder in feeders:
        max_queue_by_slice[feeder.slice] += xoff_level_bytes(feeder, per_slice[feeder.slice]) or 0
    limiting_slice = min(max_queue_by_slice, key=max_queue_by_slice.__getitem__)
    max_queue_bytes = max_queue_by_slice[limiting_slice]
    alone_bytes = min(xoff_level_bytes(feeder) or 0 for feeder in feeders)
    figures: dict[str, Any] = {
        "port": port.name,
        "kmin_bytes": marker.kmin_bytes,
        "kmax_bytes": marker.kmax_bytes,
        "queue_at_xoff_bytes": max_queue_bytes,
        "xoff_alone_bytes": alone_bytes,
    }
    kmin, kmax = format_size(marker.kmin_bytes), format_size(marker.kmax_bytes)
    queue_at_pause = (
        f"the queue at {inputs.title_of(port)} holds {format_size(max_queue_bytes)} when PFC pauses the "
        f"{counted(per_slice[limiting_slice], 'port')} feeding it"
    )
    assumed = _assumed_values(inputs, port, marker, feeders)
    verdict: CheckVerdict = "warn"
    if marker.kmin_bytes >= max_queue_bytes:
        # Whatever the PFC alpha, a queue cannot grow beyond the pool.
        is_beyond_pool = port.switch is not None and marker.kmin_bytes >= port.switch.pool_bytes[limiting_slice]
        is_certain = "switch.ecn.kmin" not in assumed and (is_beyond_pool or "switch.pfc.alpha" not in assumed)
        verdict = "fail" if can_congest and is_certain else "warn"
        finding = (
            f"Kmin ({kmin}) is above what PFC lets the queue reach: {queue_at_pause}. Senders are paused before any "
            "packet is marked."
        )
        finding += " This traffic cannot fill that queue." * (not can_congest)
    elif marker.kmax_bytes > max_queue_bytes:
        finding = f"Marking starts at Kmin ({kmin}), but the queue never reaches Kmax ({kmax}): {queue_at_pause}."
    elif marker.kmin_bytes >= alone_bytes:
        alone = format_size(alone_bytes)
        finding = (
            f"Kmin ({kmin}) is above the {alone} at which PFC pauses a single sending port. With every sending port "
            f"active, {queue_at_pause}."
        )
    else:
        verdict = "pass"
        finding = (
            f"Yes: marking starts at Kmin ({kmin}) and covers every packet above Kmax ({kmax}), while {queue_at_pause}."
        )
    remedy = None if verdict == "pass" else _LATE_MARKING_REMEDY
    return flag_assumptions(formula_finding("marking-before-pause", verdict, finding, remedy, **figures), assumed)


def _assumed_values(
    inputs: FormulaInputs, port: PortPlan, marker: EcnPlan, feeders: list[PortPlan]
) -> dict[str, tuple[str, str]]:
    assumed = {}
    for key, size_bytes in (("kmin", marker.kmin_bytes), ("kmax", marker.kmax_bytes)):
        if inputs.sources.is_assumed(port, f"switch.ecn.{key}"):
            assumed[f"switch.ecn.{key}"] = (f"an assumed {_TITLES[key]} of {format_size(size_bytes)}", "SIZE")
    for feeder in feeders:
        if feeder.pfc and inputs.sources.is_assumed(feeder, "switch.pfc.alpha", "switch.pfc.xoff"):
            level = f"alpha of {feeder.pfc.alpha:g}" if feeder.pfc.alpha else "threshold"
            return assumed | {"switch.pfc.alpha": (f"an assumed PFC {level}", "ALPHA")}
    return assumed
