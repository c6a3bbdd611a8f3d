"""Estimates the work that a Plan is for `sim`, in packet hops: one packet crossing one link."""

from emu.core.time import SECOND
from emu.plan.model import Plan

_HOPS_PER_PORT = 250  # setting up and reporting a port or a connection costs as much as so many packet hops
_HOPS_PER_CONNECTION = 400
_HOPS_PER_MESSAGE = 10
_PORTS_THAT_DOUBLE_THE_COST = 600  # as a fabric outgrows the processor's caches


def packet_hops(plan: Plan) -> float:
    connections = plan.connections
    for_jobs = _HOPS_PER_MESSAGE * sum(job.messages for job in plan.jobs)
    if not connections:
        return for_jobs + _HOPS_PER_PORT * len(plan.ports)
    per_byte = sum(len(each.path) * (1 + 1 / each.nic.ack_every) / each.nic.mtu_bytes for each in connections)
    offered_bytes = sum(each.size_bytes or float("inf") for each in connections)
    if plan.duration_ps is not None:
        ends = ({each.path[end] for each in connections} for end in (0, -1))
        rate_bps = min(sum(plan.ports[index].rate_bps for index in ports) for ports in ends)
        offered_bytes = min(offered_bytes, rate_bps / 8 * (plan.duration_ps - plan.first_start_ps) / SECOND)
    busy_ports = len({index for each in connections for index in each.path})
    slowdown = min(1 + busy_ports / _PORTS_THAT_DOUBLE_THE_COST, 3)
    set_up = _HOPS_PER_PORT * len(plan.ports) + _HOPS_PER_CONNECTION * len(connections)
    return offered_bytes * per_byte / len(connections) * slowdown + set_up + for_jobs
