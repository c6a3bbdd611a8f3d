"""A switch's buffer budget: headroom per port, ports per slice, and the pool that remains."""

from collections import Counter
from dataclasses import replace
from math import ceil

from emu.core import roce
from emu.core.roce import in_cells
from emu.core.time import SECOND
from emu.scenario.document import SettingError
from emu.scenario.fields import read_nodes, suggest
from emu.scenario.overrides import Overrides
from emu.scenario.plan import EcnPlan, PfcPlan, PortPlan, SwitchPlan
from emu.scenario.schema import Switch
from emu.scenario.topology import Topology
from emu.scenario.units import format_size

# The longest that a peer may go on sending after a pause, in quanta, up to each speed in Gb/s (SONiC's figures).
_RESPONSE_QUANTA = {10: 67, 25: 80, 40: 118, 50: 147, 100: 394, 200: 453, 400: 905}
_SMALLEST_FRAME_BYTES = 64


def worst_response_bytes(rate_bps: int) -> int:
    speed = min((speed for speed in _RESPONSE_QUANTA if rate_bps <= speed * 10**9), default=max(_RESPONSE_QUANTA))
    return _RESPONSE_QUANTA[speed] * roce.PAUSE_QUANTUM_BYTES


def needed_headroom_bytes(port: PortPlan, switch: Switch, frame_bytes: int, response_bytes: int) -> int:
    """What can still arrive once a port decides to pause, if it all comes in the frames that waste most cells.

    Three frames count besides the cable: the one that crossed the threshold, the one that the pause waits behind,
    and the one that the peer has begun.
    """
    cell_bytes = switch.cell
    cable_bytes = (2 * port.delay_ps + switch.latency) * port.rate_bps / (8 * SECOND)
    wire_bytes = cable_bytes + response_bytes + 3 * (frame_bytes + roce.GAP_BYTES) + roce.PAUSE_WIRE_BYTES
    wasteful_sizes = (_SMALLEST_FRAME_BYTES, in_cells(_SMALLEST_FRAME_BYTES, cell_bytes) + 1)
    waste = max(1.0, *(int(in_cells(size, cell_bytes)) / int(size + roce.GAP_BYTES) for size in wasteful_sizes))
    return in_cells(ceil(wire_bytes * waste), cell_bytes)


def plan_ports(topology: Topology, overrides: Overrides, frame_bytes: int) -> tuple[list[SwitchPlan], list[PortPlan]]:
    """Every switch and port, for a fabric whose largest frame has this size."""
    links_between, seen = Counter(frozenset(link.ends) for link in topology.links), Counter[frozenset[str]]()
    ports: list[PortPlan] = []
    for link in topology.links:
        pair = frozenset(link.ends)
        seen[pair] += 1
        parallel = seen[pair] if links_between[pair] > 1 else None
        for node, peer in (link.ends, link.ends[::-1]):
            ports.append(PortPlan(len(ports), node, peer, link.rate_bps, link.delay_ps, link.loss, parallel))
    ports_by_switch: dict[str, list[PortPlan]] = {name: [] for name in topology.switches}
    for port in ports:
        ports_by_switch.get(port.node, []).append(port)
    switches = []
    for name, own in ports_by_switch.items():
        settings = overrides.of_switch(name)
        placed = _placed_peers(topology, settings) if settings.slice_of else {}
        slices = [placed.get(port.peer, position * settings.slices // len(own)) for position, port in enumerate(own)]
        pfcs = [_plan_pfc(port, overrides.of_port(name, port.rate_bps), frame_bytes) for port in own]
        pools = tuple(
            _pool_bytes(name, settings, frame_bytes, [pfc for pfc, n in zip(pfcs, slices, strict=True) if n == number])
            for number in range(settings.slices)
        )
        switches.append(SwitchPlan(name, settings.buffer, pools, settings.cell, settings.latency))
        for port, number, pfc in zip(own, slices, pfcs, strict=True):
            own_settings = overrides.of_port(name, port.rate_bps)
            ecn = own_settings.ecn
            ports[port.index] = replace(
                port,
                switch=switches[-1],
                slice=number,
                lossy_alpha=own_settings.lossy_alpha,
                ecn=None if ecn is None else EcnPlan(ecn.kmin, ecn.kmax, ecn.pmax, ecn.mark_at == "enqueue"),
                pfc=pfc,
            )
    return switches, ports


def _placed_peers(topology: Topology, settings: Switch) -> dict[str, int]:
    nodes = dict.fromkeys(topology.hosts + topology.switches)
    placed = {}
    for key, number in settings.slice_of.items():
        path = ("switch", "slice_of", key)
        if number > settings.slices:
            raise SettingError(f"there is no slice {number}: set switch.slices to {number} or more", path)
        try:
            peers = read_nodes(key)
        except ValueError as error:
            raise SettingError(str(error), path) from None
        for peer in peers:
            if peer not in nodes:
                raise SettingError(f"the fabric has no node {peer}: {suggest(peer, nodes)}", path)
            placed[peer] = number - 1
    return placed


def _plan_pfc(port: PortPlan, settings: Switch, frame_bytes: int) -> PfcPlan | None:
    pfc = settings.pfc
    if pfc is None:
        return None
    headroom_bytes = pfc.headroom
    if headroom_bytes is None:
        headroom_bytes = needed_headroom_bytes(port, settings, frame_bytes, worst_response_bytes(port.rate_bps))
    gap_bytes = 2 * in_cells(frame_bytes, settings.cell) if pfc.xoff is None or pfc.xon is None else pfc.xoff - pfc.xon
    return PfcPlan(
        pfc.alpha, pfc.xoff, gap_bytes, headroom_bytes, needed_headroom_bytes(port, settings, frame_bytes, 0)
    )


def _pool_bytes(switch: str, settings: Switch, frame_bytes: int, pfcs: list[PfcPlan | None]) -> int:
    part_bytes = settings.buffer // settings.slices
    headroom_bytes = sum(pfc.headroom_bytes for pfc in pfcs if pfc is not None)
    least_bytes = headroom_bytes + int(in_cells(frame_bytes, settings.cell))
    if part_bytes < least_bytes:
        owner = switch if settings.slices == 1 else f"a slice of {switch}"
        needs = f"the headroom of its {len(pfcs)} ports ({format_size(headroom_bytes)}) and " if headroom_bytes else ""
        raise SettingError(
            f"the buffer of {owner} ({format_size(part_bytes)}) is smaller than {needs}one frame: raise switch.buffer "
            f"above {format_size(least_bytes * settings.slices)}" + (", or lower switch.pfc.headroom" if needs else ""),
            ("switch", "buffer"),
            ("switch", "pfc", "headroom"),
            ("switch", "slices"),
            ("fabric", "delay"),
        )
    return part_bytes - headroom_bytes
