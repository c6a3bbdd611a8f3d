"""Rough estimates of the load that a Plan offers, for sizing a run and its progress bar. No result depends on them."""

from collections import Counter, defaultdict

from emu.core.time import wire_time_ps
from emu.scenario.ideal import ideal_fct_ps, packet_runs
from emu.scenario.plan import FlowPlan, Plan


def top_rates_bps(plan: Plan) -> list[float]:
    """What each flow sends before anything slows it: its host's link, shared among that host's flows."""
    flows_per_host = Counter(flow.src for flow in plan.flows)
    return [
        min(_cap_bps(plan, flow), plan.ports[flow.path[0]].rate_bps / flows_per_host[flow.src]) for flow in plan.flows
    ]


def fair_rates_bps(plan: Plan) -> list[float]:
    """Max-min fair rates with every flow active. With nothing to slow them, senders stay at their top rates."""
    port, flow = plan.ports[plan.flows[0].path[-1]], plan.flows[0]
    reacts = port.ecn is not None and flow.nic.make_controller(port.rate_bps).wants_cnps
    if not flow.nic.is_lossless or not (port.pfc or reacts):
        return top_rates_bps(plan)
    rates = [0.0] * len(plan.flows)
    spare_bps = {port.index: float(port.rate_bps) for port in plan.ports}
    rising = list(plan.flows)
    while rising:
        users = Counter(index for flow in rising for index in flow.path)
        step_bps = min(
            min(spare_bps[index] / count for index, count in users.items()),
            min(_cap_bps(plan, flow) - rates[flow.index] for flow in rising),
        )
        for index, count in users.items():
            spare_bps[index] -= step_bps * count
        for flow in rising:
            rates[flow.index] += step_bps
        rising = [
            flow
            for flow in rising
            if rates[flow.index] < _cap_bps(plan, flow) - 1 and all(spare_bps[index] > 1 for index in flow.path)
        ]
    return rates


def busy_time_ps(plan: Plan) -> int:
    """About how long packets will be moving: idle time between flows does not count."""
    span_ps = None if plan.duration_ps is None else plan.duration_ps - plan.first_start_ps
    link_free_ps: dict[int, int] = defaultdict(int)
    busy_ps = covered_ps = 0
    for flow in sorted(plan.flows, key=lambda flow: flow.start_ps):
        if flow.size_bytes is None:
            end_ps = plan.duration_ps or 0
        else:
            message_bytes = sum(size * count for size, count in packet_runs(flow, flow.message_bytes))
            wire_bytes = message_bytes * flow.size_bytes // flow.message_bytes
            for index in flow.path:
                start_ps = max(link_free_ps[index], flow.start_ps)
                link_free_ps[index] = start_ps + wire_time_ps(wire_bytes, plan.ports[index].rate_bps)
            end_ps = max(flow.start_ps + (ideal_fct_ps(plan, flow) or 0), *(link_free_ps[i] for i in flow.path))
        busy_ps += max(end_ps - max(covered_ps, flow.start_ps), 0)
        covered_ps = max(covered_ps, end_ps)
    return busy_ps if span_ps is None else min(busy_ps, span_ps)


def _cap_bps(plan: Plan, flow: FlowPlan) -> float:
    return flow.rate_bps or plan.ports[flow.path[0]].rate_bps
