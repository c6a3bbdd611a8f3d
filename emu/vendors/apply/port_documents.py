"""What a result keeps of an imported switch's ports, and of which port of the scenario each one is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from emu.planner.topology import is_host
from emu.vendors.apply.config_ports import PanelPort
from emu.vendors.apply.matching import Match
from emu.vendors.apply.overlay import SwitchFile
from emu.vendors.apply.switch import assumed_values, lossless_priority, marking_of
from emu.vendors.base.model import value_of
from emu.vendors.base.stored import to_stored
from emu.wording import MAX_LISTED, counted, listed

_BY = {"neighbour": "by neighbour", "description": "by description", "speed": "by speed", "order": "in order"}


def roce_document(file: SwitchFile, matches: dict[str, list[Match]], dscp: int, cell_bytes: int) -> dict[str, Any]:
    """What `emu check` examines, and what `emu export` needs to change this switch's marking and to change it back."""
    switch = file.switch
    if file.changes_marking_only and not marking_of(switch.typical, switch.typical.queue_of_dscp[dscp].value):
        dscp = dscp if switch.roce_dscp is None else switch.roce_dscp
    queue = switch.typical.queue_of_dscp[dscp].value
    marking = switch.typical.markings.get(queue)
    unit_sizes = switch.unit_sizes
    if cell_bytes > 1 and any(each.kmin.value.step_cells for each in switch.config.markings):
        unit_sizes = replace(
            unit_sizes, cell_bytes=unit_sizes.cell_bytes or cell_bytes
        )  # the run rounded to the scenario's cells
    unnamed = {match.source for own in matches.values() for match in own if match.matched_by == "default"}
    return {
        "dscp": dscp,
        "queue": queue,
        "ports": [name for name, port in switch.config.ports.items() if lossless_priority(port, queue) is not None],
        "marking": to_stored(marking),
        "egress": to_stored(switch.config.queuing),
        "scales": asdict(unit_sizes),
        "changes_marking_only": file.changes_marking_only,
        "interfaces": {port.name: _interface(port, dscp, queue) for port in (*file.panel, *unnamed)},
    }


def _interface(port: PanelPort, dscp: int, queue: int) -> dict[str, Any]:
    qos = port.qos
    marking = qos.markings.get(queue)
    return {
        "queue": queue,
        "rate_bps": port.rate_bps,
        "role": port.role.value,
        "marking": to_stored(marking),
        "marked_queues": [number for number, each in qos.markings.items() if each == marking],  # by that marking
        "lossless_queues": sorted({each.value for each in qos.lossless.values()}),
        "marks": marking_of(qos, queue) is not None,
        "assumed": assumed_values(marking) if marking and marking.marks.value else [],
        "lossless": lossless_priority(qos, queue) is not None,
        "ingress_queue": qos.queue_of_dscp[dscp].value,
        "trust": "vlan" if qos.trusts_vlan_priority else "dscp",
        "ignores_dscp": port.ignores_dscp,
        "mtu_bytes": value_of(qos.mtu_bytes),
        "doubtful_mtu_bytes": port.doubtful_mtu_bytes,
        "cable_m": port.cable_m,
        "headroom_bytes": value_of(qos.headroom_bytes),
    }


def mapping_document(matches: dict[str, list[Match]]) -> list[dict[str, Any]]:
    return [
        {
            "port": match.port.name,
            "interface": match.source.name if match.is_own else None,
            "matched_by": match.matched_by,
            "settings_of": match.source.name,
        }
        for own in matches.values()
        for match in own
    ]


def mapping_notes(file: str, matches: dict[str, list[Match]]) -> Iterator[str]:
    """A sentence for each group of switches that are matched alike."""
    groups: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)
    for switch, own in matches.items():
        if own[0].matched_by != "all":
            groups[tuple((match.source.name, match.matched_by) for match in own)].append(switch)
    for first, *others in list(groups.values())[:MAX_LISTED]:
        likewise = f", and likewise at {listed(others)}" if others else ""
        yield f"Ports of {file} at {first}{likewise}: {'; '.join(_stretches(matches[first]))}."
    if len(groups) > MAX_LISTED:
        rest = sum(map(len, list(groups.values())[MAX_LISTED:]))
        yield f"The report shows which ports of {file} the other switches have ({rest:,} more)."


def _stretches(matches: Sequence[Match]) -> Iterator[str]:
    alike: dict[tuple[object, ...], list[Match]] = defaultdict(list)
    for match in matches:
        source = match.source
        alike[match.matched_by, is_host(match.port.peer), source.role, source.kind].append(match)
    for own in list(alike.values())[: 2 * MAX_LISTED]:
        peers = _span([match.port.name.partition(">")[2] for match in own])
        if own[0].is_own:
            yield f"{peers} on {_span([match.source.name for match in own])} ({_BY[own[0].matched_by]})"
        elif own[0].matched_by == "default":
            yield f"{peers} with the settings of a port that the file does not name"
        else:
            yield f"{peers} with the settings of {own[0].source.name}"
    if len(alike) > 2 * MAX_LISTED:
        yield f"and {counted(sum(map(len, list(alike.values())[2 * MAX_LISTED :])), 'more port')} in the report"


def _span(names: Sequence[str]) -> str:
    return listed(names) if len(names) < 3 else f"{names[0]} ... {names[-1]} ({len(names)})"
