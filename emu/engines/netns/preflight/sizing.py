"""Chooses a dilation from what a Plan asks for and what a packet costs on this machine."""

from collections import Counter
from dataclasses import dataclass
from math import ceil, floor, log10

from emu.core import roce
from emu.core.time import MICROSECOND, SECOND, wire_time_ps
from emu.engines.netns.bpf.layout import MAX_NEXT_HOPS
from emu.engines.netns.dilation import DRIVER_SLACK_NS
from emu.errors import CannotRunError
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.planner.estimates.offered_load import (
    busy_time_ps,
    fair_rates_bps,
    limits_own_rate,
    peak_connections,
    top_rates_bps,
)
from emu.scenario.units import format_time

MAX_NODES = 300
MAX_PORTS = 2000
MAX_FLOWS = 2000
MAX_HOPS = 60  # frames start with a TTL of 64
_STEADY_CORE_SHARE = 0.45
_COST_PER_FURTHER_SWITCH = 0.1  # of a packet's cost through one switch
# The costs include wake-ups, which a driver that never sleeps is spared. But a burst that lasts until the buffer is
# full also has the kernel find megabytes of new memory.
_BRIEF_BURST_CORE_SHARE = 1.4
_LONG_BURST_CORE_SHARE = 0.75
_SHORT_RUN_S = 1.0
_MOST_FOR_PRECISION = 20_000
_FEWEST_BYTES_PER_SECOND = 1000
_FEW_MESSAGES = 64
_TCP_PACKET_COST = 2.0  # in RoCE packets: it also passes through two kernel stacks
_LONGEST_TCP_TIMEOUT_PS = 120 * SECOND  # of wall time


@dataclass(frozen=True)
class PacketCost:
    """The driver's CPU time for one packet through one switch."""

    steady_s: float
    queued_s: float  # of one that gets no further than the first queue


def check_fits(plan: Plan) -> None:
    if plan.sim_only_feature:
        raise CannotRunError(f"the netns engine cannot do {plan.sim_only_feature}")
    sizes = [
        ("nodes", len(plan.hosts) + len(plan.switches), MAX_NODES),
        ("links", len(plan.ports) // 2, MAX_PORTS // 2),
        ("flows (each queue pair counts)", len(plan.connections), MAX_FLOWS),
        ("hops on a path", max(len(connection.path) for connection in plan.connections), MAX_HOPS),
    ]
    if not plan.routing.is_static:
        _check_paths_are_alike(plan)
        trunks = Counter(port.node for port in plan.ports if plan.ports[port.peer_port].switch)
        sizes.append(
            ("links from one switch to others, if paths change", max(trunks.values(), default=0), MAX_NEXT_HOPS)
        )
    for what, count, limit in sizes:
        if count > limit:
            raise CannotRunError(f"the netns engine takes at most {limit:,} {what}, and this scenario has {count:,}")


def _check_paths_are_alike(plan: Plan) -> None:
    """A packet's delay is applied at its receiver, which cannot tell by which path it came."""
    periods = range(len(plan.routing.periods))
    for connection in plan.connections:
        sender = connection.src_qp
        planned_ps = [plan.latency_ps((index,)) for index in connection.path]
        if any(len(plan.path_of(sender, period)) != len(planned_ps) for period in periods) or any(
            plan.latency_ps((index,)) != planned_ps[forwarding.switches_passed(plan, sender, index)]
            for index in forwarding.possible_ports(plan, connection)
        ):
            raise CannotRunError(
                f"the netns engine cannot move {connection.name} between paths that differ in length or delay"
            )


def check_tcp_timeout(plan: Plan, dilation: int) -> None:
    timeout_ps = max((each.nic.timeout_ps for each in plan.connections if each.transport is Transport.TCP), default=0)
    if timeout_ps * dilation > _LONGEST_TCP_TIMEOUT_PS:
        raise CannotRunError(
            f"the kernel's TCP waits 120 s at most, and at dilation {dilation:,} a nic.timeout of "
            f"{format_time(timeout_ps)} is longer: use {format_time(_LONGEST_TCP_TIMEOUT_PS // dilation)} or less"
        )


def highest_dilation(plan: Plan) -> int:
    """Beyond this, the slowest link is too slow for HTB to shape."""
    return min(port.rate_bps for port in plan.ports) // 8 // _FEWEST_BYTES_PER_SECOND


def _fastest_frame_ps(plan: Plan) -> int:
    return wire_time_ps(plan.largest_frame_bytes, max(port.rate_bps for port in plan.ports))


def tolerated_lag_ps(plan: Plan) -> int:
    """Timers may be late by a few frames on the fastest link, within bounds that round trips set."""
    return min(max(3 * _fastest_frame_ps(plan), MICROSECOND // 2), 2 * MICROSECOND)


def repeat_grace_ps(plan: Plan) -> int:
    """A stall that is shorter than a frame then neither stops the clock nor costs a port any of its rate."""
    return min(_fastest_frame_ps(plan), MICROSECOND)


def choose_dilation(plan: Plan, cost: PacketCost, is_endless: bool = False) -> int:
    active = peak_connections(plan)
    fair_bps = fair_rates_bps(plan, active)
    steady_s = cost.steady_s * sum(map(_load, active, fair_bps))
    excess_per_s = sum(map(_packets_per_s, active, top_rates_bps(plan, active))) - sum(
        map(_packets_per_s, active, fair_bps)
    )
    for_steady_load = steady_s / _STEADY_CORE_SHARE
    # Senders start at their top rates, and so they resume after a pause. What the fabric cannot carry only queues.
    brief = all(limits_own_rate(plan, connection) for connection in active)
    for_bursts = (steady_s + cost.queued_s * excess_per_s) / (
        _BRIEF_BURST_CORE_SHARE if brief else _LONG_BURST_CORE_SHARE
    )
    for_timers = DRIVER_SLACK_NS * 1000 / tolerated_lag_ps(plan)
    # A short run may as well be slow, and so more precise. But a TCP timeout is waited out, and would make it long.
    has_tcp = any(connection.transport is Transport.TCP for connection in plan.connections)
    for_precision = 0 if has_tcp or is_endless else min(_SHORT_RUN_S * SECOND / busy_time_ps(plan), _MOST_FOR_PRECISION)
    wanted = max(for_steady_load, for_bursts, for_timers, for_precision)
    step = 10 ** max(floor(log10(wanted)) - 1, 0)
    dilation = int(min(ceil(wanted / step) * step, highest_dilation(plan)))
    check_tcp_timeout(plan, dilation)
    return dilation


def _payload_bytes(connection: ConnectionPlan) -> int:
    """A few short messages are over too soon to matter. A stream of them sets the packet rate."""
    few = connection.size_bytes is not None and connection.size_bytes <= _FEW_MESSAGES * connection.message_bytes
    return connection.nic.mtu_bytes if few else min(connection.nic.mtu_bytes, connection.message_bytes)


def _packets_per_s(connection: ConnectionPlan, rate_bps: float) -> float:
    return (
        rate_bps / 8 / int(roce.wire_bytes(roce.SEND_MIDDLE, _payload_bytes(connection), connection.nic.tunnel_bytes))
    )


def _load(connection: ConnectionPlan, rate_bps: float) -> float:
    """Packets a second, with their ACKs, in units of a packet through one switch."""
    acks = max(1 / connection.nic.ack_every, min(_payload_bytes(connection) / connection.message_bytes, 1))
    switches = max(len(connection.path) - 1, 1)
    cost = (_TCP_PACKET_COST if connection.transport is Transport.TCP else 1) + _COST_PER_FURTHER_SWITCH * (
        switches - 1
    )
    return _packets_per_s(connection, rate_bps) * (1 + acks) * cost


def set_up_s(plan: Plan) -> float:
    """Roughly what building the fabric and crafting its frames takes."""
    return 1.0 + 0.04 * len(plan.ports) + 0.012 * len(plan.connections)
