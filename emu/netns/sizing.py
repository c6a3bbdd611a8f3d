"""Chooses a dilation from what a Plan asks for and what a packet costs on this machine."""

from math import ceil, floor, log10

from emu.core import roce
from emu.core.time import MICROSECOND, SECOND, wire_time_ps
from emu.errors import CannotRunError
from emu.netns.clock import SLACK_NS
from emu.scenario.demand import busy_time_ps, fair_rates_bps, top_rates_bps
from emu.scenario.plan import FlowPlan, Plan

MAX_NODES = 300
MAX_PORTS = 2000
MAX_FLOWS = 2000
MAX_HOPS = 60  # frames start with a TTL of 64
_STEADY_CORE_SHARE = 0.45
_COST_PER_FURTHER_SWITCH = 0.15  # of a packet's cost through one switch
_COST_IN_A_BURST = 0.3  # back-to-back packets share wake-ups, and only queue at their first hop
_SHORT_RUN_S = 1.0
_MOST_FOR_PRECISION = 20_000
_SHAPED_BYTES_PER_SECOND = (1_000, 1_000_000_000)
_BRIEF_FLOW_PACKETS = 64


def check_fits(plan: Plan) -> None:
    sizes = [
        ("nodes", len(plan.hosts) + len(plan.switches), MAX_NODES),
        ("links", len(plan.ports) // 2, MAX_PORTS // 2),
        ("flows", len(plan.flows), MAX_FLOWS),
        ("hops on a path", max(len(flow.path) for flow in plan.flows), MAX_HOPS),
    ]
    for what, count, limit in sizes:
        if count > limit:
            raise CannotRunError(f"the netns engine takes at most {limit:,} {what}, and this scenario has {count:,}")


def dilation_range(plan: Plan) -> tuple[int, int]:
    """The dilations at which HTB can shape every link."""
    rates = [port.rate_bps / 8 for port in plan.ports]
    slowest, fastest = _SHAPED_BYTES_PER_SECOND
    return ceil(max(rates) / fastest), floor(min(rates) / slowest)


def tolerated_lag_ps(plan: Plan) -> int:
    """Timers may be late by a few frames on the fastest link, within bounds that round trips set."""
    frame_ps = wire_time_ps(plan.largest_frame_bytes, max(port.rate_bps for port in plan.ports))
    return min(max(3 * frame_ps, MICROSECOND // 2), 2 * MICROSECOND)


def choose_dilation(plan: Plan, packet_cost_s: float) -> int:
    def core_share(rates_bps: list[float]) -> float:
        return packet_cost_s * sum(_load(flow, rate) for flow, rate in zip(plan.flows, rates_bps, strict=True))

    for_steady_load = core_share(fair_rates_bps(plan)) / _STEADY_CORE_SHARE
    for_bursts = core_share(top_rates_bps(plan)) * _COST_IN_A_BURST
    for_timers = 2 * SLACK_NS * 1000 / tolerated_lag_ps(plan)
    # A short run may as well be slow, and so more precise.
    for_precision = min(_SHORT_RUN_S * SECOND / busy_time_ps(plan), _MOST_FOR_PRECISION)
    wanted = max(for_steady_load, for_bursts, for_timers, for_precision)
    step = 10 ** max(floor(log10(wanted)) - 1, 0)
    lowest, highest = dilation_range(plan)
    return int(max(min(ceil(wanted / step) * step, highest), lowest))


def _load(flow: FlowPlan, rate_bps: float) -> float:
    """Packets a second, with their ACKs, in units of a packet through one switch."""
    nic = flow.nic
    brief = flow.size_bytes is not None and flow.size_bytes <= _BRIEF_FLOW_PACKETS * flow.message_bytes
    payload_bytes = nic.mtu_bytes if brief else min(nic.mtu_bytes, flow.message_bytes)
    packets_per_s = rate_bps / 8 / roce.wire_bytes(roce.SEND_MIDDLE, payload_bytes, nic.tunnel_bytes)
    acks = max(1 / nic.ack_every, payload_bytes / max(flow.message_bytes, payload_bytes))
    return packets_per_s * (1 + acks) * (1 + _COST_PER_FURTHER_SWITCH * max(len(flow.path) - 2, 0))
