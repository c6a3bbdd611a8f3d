"""A switch's buffer budget: headroom per port, ports per slice, and the pool that remains."""

from collections.abc import Sequence

from emu.core.roce import round_up_to_cells
from emu.errors import BufferBudgetError
from emu.plan.ports import IdlePortsPlan, PfcPlan, SwitchPlan
from emu.planner.topology import Topology
from emu.scenario.fields import parse_node_names, suggest
from emu.scenario.schema.switch import Switch
from emu.scenario.units import format_size
from emu.scenario.yaml_tree import SettingError
from emu.wording import counted


def slices_of(peers: Sequence[str], topology: Topology, settings: Switch) -> list[int]:
    """The slice of the port that faces each peer."""
    placed = _placed_peers(topology, settings) if settings.slice_of else {}
    return [placed.get(peer, position * settings.slices // len(peers)) for position, peer in enumerate(peers)]


def plan_switch(
    name: str,
    settings: Switch,
    frame_bytes: int,
    pfcs: Sequence[PfcPlan | None],
    slices: Sequence[int],
    idle: Sequence[IdlePortsPlan],
) -> SwitchPlan:
    """`pfcs` and `slices` are per port that has a link."""
    idle_ports = sum(each.count for each in idle)
    idle_bytes = sum(each.count * each.pfc.headroom_bytes * len(each.pfc.priorities) for each in idle if each.pfc)
    own_bytes = [0 if pfc is None else pfc.headroom_bytes * len(pfc.priorities) for pfc in pfcs]
    shared_bytes = _shared_headroom_bytes(settings) if any(pfcs) else None
    reserved_bytes = [
        sum(size for size, its_slice in zip(own_bytes, slices, strict=True) if its_slice == number)
        + idle_bytes // settings.slices
        if shared_bytes is None
        else shared_bytes
        for number in range(settings.slices)
    ]
    if settings.pool is None:
        buffer_bytes = settings.buffer or 0
        pools = [int((buffer_bytes // settings.slices - size) * settings.pool_share) for size in reserved_bytes]
    else:
        buffer_bytes = settings.pool + sum(reserved_bytes)
        pools = [settings.pool // settings.slices] * settings.slices
    frame_bytes = round_up_to_cells(frame_bytes, settings.cell)
    if min(pools) < frame_bytes:
        raise _too_small(name, settings, max(reserved_bytes), frame_bytes, len(pfcs), idle_ports)
    return SwitchPlan(
        name=name,
        buffer_bytes=buffer_bytes,
        pool_bytes=tuple(pools),
        cell_bytes=settings.cell,
        latency_ps=settings.latency,
        cuts_through=settings.forwarding == "cut-through",
        shared_headroom_bytes=shared_bytes,
        headroom_bytes=sum(reserved_bytes),
        idle_ports=idle_ports,
        idle_groups=tuple(idle),
    )


def _shared_headroom_bytes(settings: Switch) -> int | None:
    """Per slice."""
    amount = settings.pfc.headroom_pool if settings.pfc else None
    if isinstance(amount, float):
        if settings.buffer is None:
            message = "a percentage needs switch.buffer, and this switch has switch.pool: give a size"
            raise SettingError(message, ("switch", "pfc", "headroom_pool"), ("switch", "pool"))
        amount = int(amount * settings.buffer)
    return None if amount is None else amount // settings.slices


def _too_small(
    name: str, settings: Switch, headroom_bytes: int, frame_bytes: int, cabled_ports: int, idle_ports: int
) -> SettingError:
    if settings.buffer is None:
        return SettingError(f"the pool of {name} does not hold one frame: raise it", ("switch", "pool"))
    owner = name if settings.slices == 1 else f"a slice of {name}"
    shared = settings.pfc is not None and settings.pfc.headroom_pool is not None
    ports = counted((cabled_ports + idle_ports) // settings.slices, "port") + f", {idle_ports} idle" * bool(idle_ports)
    needs = "its shared headroom" if shared else f"the headroom of its {ports}"
    needs = f"{needs} ({format_size(headroom_bytes)}) and " if headroom_bytes else ""
    key = "headroom_pool" if shared else "headroom"
    least_bytes = (headroom_bytes + frame_bytes / settings.pool_share) * settings.slices
    return SettingError(
        f"the buffer of {owner} ({format_size(settings.buffer // settings.slices)}) is smaller than {needs}one frame: "
        f"raise switch.buffer above {format_size(least_bytes)}" + f", or lower switch.pfc.{key}" * bool(needs),
        ("switch", "buffer"),
        ("switch", "pfc", key),
        ("switch", "ports"),
        ("switch", "slices"),
        ("fabric", "delay"),
        reported_as=BufferBudgetError,
    )


def _placed_peers(topology: Topology, settings: Switch) -> dict[str, int]:
    nodes = dict.fromkeys(topology.hosts + topology.switches)
    placed = {}
    for key, number in settings.slice_of.items():
        path = ("switch", "slice_of", key)
        if number > settings.slices:
            raise SettingError(f"there is no slice {number}: set switch.slices to {number} or more", path)
        try:
            peers = parse_node_names(key)
        except ValueError as error:
            raise SettingError(str(error), path) from None
        for peer in peers:
            if peer not in nodes:
                raise SettingError(f"the fabric has no node {peer}: {suggest(peer, nodes)}", path)
            placed[peer] = number - 1
    return placed
