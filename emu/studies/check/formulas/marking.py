"""Whether an imported profile marks as it is modelled, and whether marking starts before PFC pauses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from emu.plan.ports import EcnPlan, PortPlan
from emu.results.metrics.measure import xoff_level_bytes
from emu.scenario.units import format_size
from emu.studies.check.formulas.design import Design
from emu.studies.check.formulas.findings import by_formula, named, resting_on
from emu.studies.schema.check import CheckVerdict, Finding
from emu.vendors.apply.roles import WITHOUT_ROCE
from emu.vendors.base.model import ALL_PORTS, UNNAMED_PORTS
from emu.wording import counted

_DEAF_TO_MARKS = ("timely", "swift", "hpcc", "none")
_TITLES = {"kmin": "Kmin", "kmax": "Kmax", "pmax": "Pmax"}


def check_profiles(design: Design) -> Iterator[Finding]:
    """Listed only if at fault."""
    for document in design.imports:
        interfaces = document.get("roce", {}).get("interfaces", {})
        for name, facts in interfaces.items():
            if facts["marking"] and facts["role"] not in WITHOUT_ROCE:
                place = UNNAMED_PORTS if name == ALL_PORTS else name
                at = f" at {place}" * any(each["marking"] != facts["marking"] for each in interfaces.values())
                yield from _profile(design, document["file"], at, facts)
        for doubt in document.get("doubts", ()):
            yield by_formula("profile", "warn", f"{document['file']}: {doubt}", "Check PFC's state on the switch.")
        rows = [row for row in document["unread"] if not row["is_minor"]]
        if rows:
            unread = named([f"`{row['keyword']}` (line {row['lines'][0]})" for row in rows])
            finding = f"{document['file']} has QoS settings that emu left out, which may change the result: {unread}."
            remedy = "Check those lines for mistakes, and judge their effect yourself."
            yield by_formula("profile", "warn", finding, remedy)


def _profile(design: Design, file: str, at: str, facts: dict[str, Any]) -> Iterator[Finding]:
    marking = facts["marking"]
    if marking["drops"]["value"]:
        finding = f"In {file}, the profile of RoCE's queue{at} drops packets, which emu does not model."
        yield by_formula("profile", "fail", finding, "Have it mark instead: `emu export` writes the flags.")
    if assumed := [key for key in facts["assumed"] if f"switch.ecn.{key}" not in design.changed_keys]:
        values = named([f"{_TITLES[key]} ({_assumed_value(marking[key])})" for key in assumed])
        finding = f"In {file}, RoCE's profile{at} sets only some of its values. These are assumed: {values}."
        remedy = "Check that the file is whole, and state every value in it."
        yield by_formula("profile", "warn", finding, remedy, assumed=[f"switch.ecn.{key}" for key in assumed])
    if not marking["ports"]:
        finding = f"{file} declares RoCE's profile, and attaches it to no port. It is modelled as if it did."
        yield by_formula("profile", "warn", finding, "Attach it, or check the whole running configuration.")
    if marking["weight"] and marking["weight"]["value"]:
        finding = f"In {file}, RoCE's profile{at} marks on an average, and so later than is modelled."
        yield by_formula("profile", "warn", finding, "Set its weight to 0.")


def _assumed_value(sourced: dict[str, Any]) -> str:
    value = sourced["value"]
    words = f"{value['amount']:,.0f} {value['unit']}" if isinstance(value, dict) else f"{value or 1:.0%}"
    return f"{words}, {sourced['default']}" if sourced["default"] else words


def check(design: Design) -> list[Finding]:
    ports = design.plan.ports
    used = [ports[index] for index in design.first_users]
    congestible = [port for port in used if sum(ports[i].rate_bps for i in design.feeders[port.index]) > port.rate_bps]
    findings = [finding for port in congestible or used if (finding := _at(design, port, bool(congestible)))]
    findings.sort(key=lambda each: each.figures["queue_at_xoff_bytes"] - each.figures["kmax_bytes"])
    return design.for_known_nics(findings)


def _at(design: Design, port: PortPlan, can_congest: bool) -> Finding | None:
    nic = design.first_users[port.index].nic
    feeders = [
        feeder for index in design.feeders[port.index] if (feeder := design.plan.ports[index]).is_lossless_for(nic)
    ]
    marker = port.markers[feeders[0].priorities_of(nic)[0]] if feeders else None
    if marker is None or nic.algorithm in _DEAF_TO_MARKS:
        return None
    per_slice, reach = Counter(feeder.slice for feeder in feeders), defaultdict[int, int](int)
    for feeder in feeders:
        reach[feeder.slice] += xoff_level_bytes(feeder, per_slice[feeder.slice]) or 0
    lowest = min(reach, key=reach.__getitem__)
    reach_bytes, alone_bytes = reach[lowest], min(xoff_level_bytes(feeder) or 0 for feeder in feeders)
    figures: dict[str, Any] = {
        "port": port.name,
        "kmin_bytes": marker.kmin_bytes,
        "kmax_bytes": marker.kmax_bytes,
        "queue_at_xoff_bytes": reach_bytes,
        "xoff_alone_bytes": alone_bytes,
    }
    kmin, kmax = format_size(marker.kmin_bytes), format_size(marker.kmax_bytes)
    reached = (
        f"the queue at {design.title_of(port)} holds {format_size(reach_bytes)} when PFC pauses the "
        f"{counted(per_slice[lowest], 'port')} that it is fed by"
    )
    assumed = _assumed(design, port, marker, feeders)
    verdict: CheckVerdict = "warn"
    if marker.kmin_bytes >= reach_bytes:
        # No alpha lets a queue pass the pool.
        is_beyond_pool = port.switch is not None and marker.kmin_bytes >= port.switch.pool_bytes[lowest]
        is_certain = "switch.ecn.kmin" not in assumed and (is_beyond_pool or "switch.pfc.alpha" not in assumed)
        verdict = "fail" if can_congest and is_certain else "warn"
        finding = f"Kmin, {kmin}, is above what PFC lets the queue reach: {reached}. Pauses come instead of marks."
        finding += " This traffic cannot fill that queue." * (not can_congest)
    elif marker.kmax_bytes > reach_bytes:
        finding = f"Marking starts at Kmin, {kmin}, but never reaches Kmax, {kmax}: {reached}."
    elif marker.kmin_bytes >= alone_bytes:
        alone = format_size(alone_bytes)
        finding = f"Kmin, {kmin}, is above the {alone} at which one port alone is paused: {reached}."
    else:
        verdict = "pass"
        finding = f"Marking starts at Kmin, {kmin}, and is total at Kmax, {kmax}, while {reached}."
    remedy = None if verdict == "pass" else "`emu tune` finds out whether other thresholds do better, and which."
    return resting_on(by_formula("marking-before-pause", verdict, finding, remedy, **figures), assumed)


def _assumed(design: Design, port: PortPlan, marker: EcnPlan, feeders: list[PortPlan]) -> dict[str, tuple[str, str]]:
    assumed = {}
    for key, size_bytes in (("kmin", marker.kmin_bytes), ("kmax", marker.kmax_bytes)):
        if design.origins.assumes(port, f"switch.ecn.{key}"):
            assumed[f"switch.ecn.{key}"] = (f"an assumed {_TITLES[key]} of {format_size(size_bytes)}", "SIZE")
    for feeder in feeders:
        if feeder.pfc and design.origins.assumes(feeder, "switch.pfc.alpha", "switch.pfc.xoff"):
            level = f"alpha of {feeder.pfc.alpha:g}" if feeder.pfc.alpha else "level"
            return assumed | {"switch.pfc.alpha": (f"an assumed PFC {level}", "ALPHA")}
    return assumed
