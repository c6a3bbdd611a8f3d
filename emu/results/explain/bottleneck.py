"""Finds a run's most loaded port, which several topics of the explanation refer to."""

from collections import defaultdict
from dataclasses import dataclass

from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.estimates.offered_load import top_rates_bps
from emu.result_schema.run import Run


@dataclass(frozen=True)
class Bottleneck:
    port: PortPlan
    connections: list[ConnectionPlan]  # those whose data may leave by the port
    is_oversubscribed: bool  # if not, no port was


def flows_are_concurrent(plan: Plan, run: Run) -> bool:
    """Whether all flows start together, or all send until the run ends."""
    return plan.first_start_ps == plan.last_start_ps or not any(flow.size_bytes for flow in run.flows)


def connections_by_port(plan: Plan) -> dict[int, list[ConnectionPlan]]:
    """For each port that carries data, the connections whose data may leave by it."""
    connections = defaultdict(list)
    for connection in plan.connections:
        for index in forwarding.possible_ports(plan, connection):
            connections[index].append(connection)
    return dict(connections)


def find_bottleneck(plan: Plan, run: Run) -> Bottleneck:
    connections = connections_by_port(plan)
    peak_bytes = [port.marking_peak_bytes for port in run.ports]
    # Offered rates add up only for flows that run together, steadily, on fixed paths. Otherwise go by the queues.
    if flows_are_concurrent(plan, run) and not plan.jobs and len(plan.routing.periods) == 1:
        loads = _offered_loads(plan)
        busiest = max(connections, key=lambda index: (round(loads[index], 3), peak_bytes[index]))
        is_oversubscribed = loads[busiest] > 1.001
    else:
        is_oversubscribed = max(peak_bytes) > 2 * plan.largest_frame_bytes
        busy_times = [port.sent_bytes / port.rate_gbps for port in run.ports]
        busiest = max(connections, key=lambda index: (peak_bytes[index] * is_oversubscribed, busy_times[index]))
    return Bottleneck(plan.ports[busiest], connections[busiest], is_oversubscribed)


def _offered_loads(plan: Plan) -> dict[int, float]:
    """By port, the traffic that senders would offer it without congestion, as a fraction of its rate."""
    loads: dict[int, float] = defaultdict(float)
    for connection, rate_bps in zip(plan.connections, top_rates_bps(plan, plan.connections), strict=True):
        for index, fraction in forwarding.load_shares(plan, connection).items():
            loads[index] += fraction * rate_bps / plan.ports[index].rate_bps
    return loads
