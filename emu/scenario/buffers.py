"""A switch's buffer budget: headroom per port, ports per slice, and the pool that remains."""

from math import ceil

from emu.core import roce
from emu.core.time import SECOND
from emu.scenario.document import SettingError
from emu.scenario.fields import read_nodes, suggest
from emu.scenario.plan import EcnPlan, PfcPlan, PortPlan, SwitchPlan
from emu.scenario.schema import Switch
from emu.scenario.topology import Topology
from emu.scenario.units import format_size

# The longest that a peer may go on sending after a pause, in quanta, up to each speed in Gb/s (SONiC's figures).
_RESPONSE_QUANTA = {10: 67, 25: 80, 40: 118, 50: 147, 100: 394, 200: 453, 400: 905}
_SMALLEST_FRAME_BYTES = 64


def in_cells(frame_bytes: int, cell_bytes: int) -> int:
    return -(-frame_bytes // cell_bytes) * cell_bytes


def worst_response_bytes(rate_bps: int) -> int:
    speed = min((speed for speed in _RESPONSE_QUANTA if rate_bps <= speed * 10**9), default=max(_RESPONSE_QUANTA))
    return _RESPONSE_QUANTA[speed] * roce.PAUSE_QUANTUM_BYTES


def needed_headroom_bytes(rate_bps: int, delay_ps: int, frame_bytes: int, cell_bytes: int, response_bytes: int) -> int:
    """What can still arrive once a port decides to pause, if it all comes in the frames that waste most cells.

    Three frames count besides the cable: the one that crossed the threshold, the one that the pause waits behind,
    and the one that the peer has begun.
    """
    cable_bytes = 2 * delay_ps * rate_bps / (8 * SECOND)
    wire_bytes = cable_bytes + response_bytes + 3 * (frame_bytes + roce.GAP_BYTES) + roce.PAUSE_WIRE_BYTES
    wasteful_sizes = (_SMALLEST_FRAME_BYTES, in_cells(_SMALLEST_FRAME_BYTES, cell_bytes) + 1)
    waste = max(1.0, *(in_cells(size, cell_bytes) / (size + roce.GAP_BYTES) for size in wasteful_sizes))
    return in_cells(ceil(wire_bytes * waste), cell_bytes)


def plan_ports(topology: Topology, settings: Switch, frame_bytes: int) -> tuple[list[SwitchPlan], list[PortPlan]]:
    """Every switch and port, for a fabric whose largest frame has this size."""
    ports = [
        PortPlan(2 * number + side, link.ends[side], link.ends[1 - side], link.rate_bps, link.delay_ps)
        for number, link in enumerate(topology.links)
        for side in (0, 1)
    ]
    ports_by_switch: dict[str, list[PortPlan]] = {name: [] for name in topology.switches}
    for port in ports:
        ports_by_switch.get(port.node, []).append(port)
    placed = _placed_peers(topology, settings)
    ecn = settings.ecn and EcnPlan(
        settings.ecn.kmin, settings.ecn.kmax, settings.ecn.pmax, settings.ecn.mark_at == "enqueue"
    )
    switches = []
    for name, own in ports_by_switch.items():
        slices = [placed.get(port.peer, position * settings.slices // len(own)) for position, port in enumerate(own)]
        pfcs = [_plan_pfc(port, settings, frame_bytes) for port in own]
        pools = tuple(
            _pool_bytes(name, settings, frame_bytes, [pfc for pfc, n in zip(pfcs, slices, strict=True) if n == number])
            for number in range(settings.slices)
        )
        switch = SwitchPlan(name, settings.buffer, pools, settings.cell, settings.latency, settings.lossy_alpha)
        switches.append(switch)
        for port, number, pfc in zip(own, slices, pfcs, strict=True):
            ports[port.index] = PortPlan(
                port.index, name, port.peer, port.rate_bps, port.delay_ps, switch, number, ecn, pfc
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
        response_bytes = worst_response_bytes(port.rate_bps)
        headroom_bytes = needed_headroom_bytes(port.rate_bps, port.delay_ps, frame_bytes, settings.cell, response_bytes)
    gap_bytes = 2 * in_cells(frame_bytes, settings.cell) if pfc.xoff is None or pfc.xon is None else pfc.xoff - pfc.xon
    return PfcPlan(pfc.alpha, pfc.xoff, gap_bytes, headroom_bytes)


def _pool_bytes(switch: str, settings: Switch, frame_bytes: int, pfcs: list[PfcPlan | None]) -> int:
    part_bytes = settings.buffer // settings.slices
    headroom_bytes = sum(pfc.headroom_bytes for pfc in pfcs if pfc is not None)
    least_bytes = headroom_bytes + in_cells(frame_bytes, settings.cell)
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
