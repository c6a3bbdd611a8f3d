"""The explanation's sentences about TCP: how it fared against RoCE in one queue, and what it resent."""

from collections.abc import Iterator, Sequence

from emu.core.time import MICROSECOND, wire_time_ps
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.result_schema.result import FlowResult, Run
from emu.scenario.units import format_size, format_time
from emu.wording import counted, listed

_STARVED = 0.6  # of the part that equal flows would give a kind


def starvation(plan: Plan, run: Run, port: int, users: Sequence[ConnectionPlan]) -> Iterator[str]:
    """Of connections that all have one priority at this port."""
    tcp, roce = (_flows(run, users, transport) for transport in ("tcp", "roce"))
    total_gbps = sum(flow.goodput_gbps or 0 for flow in tcp + roce)
    if not (tcp and roce and total_gbps):
        return
    priority = plan.ports[port].priorities_of(users[0].nic)[0]
    queues = [row.queue_mean_bytes or 0 for row in run.ports[port].priorities if row.priority == priority]
    queue_bytes, where = round(sum(queues)), plan.ports[port].name
    for name, flows in (("TCP", tcp), ("RoCE", roce)):
        share = sum(flow.goodput_gbps or 0 for flow in flows) / total_gbps
        if share >= _STARVED * len(flows) / len(tcp + roce):
            continue
        yield (
            f"{name} starved at {where}, with {share:.1%} of the goodput for {len(flows)} of {len(tcp + roce)} flows: "
            f"TCP and RoCE share the queue of priority {priority}, so no scheduler divides the link between them."
        )
        if flows is roce:
            yield _why_roce_yields(roce, where, queue_bytes)
        else:
            base_ps = round(min(flow.base_rtt_us or 0 for flow in tcp) * MICROSECOND)
            yield _why_tcp_yields(tcp, roce, where, base_ps, int(wire_time_ps(queue_bytes, plan.ports[port].rate_bps)))


def resending(plan: Plan, run: Run) -> Iterator[str]:
    tcp, roce = (_flows(run, plan.connections, transport) for transport in ("tcp", "roce"))
    if roce and (not tcp or _resent(roce)):
        selective = all(each.nic.selective_repeat for each in plan.connections if each.transport is Transport.ROCE)
        how = "Repeating only what was lost" if selective else "Going back N after each loss"
        yield f"{how}, senders resent {counted(_resent(roce), 'packet')}."
    if _resent(tcp):
        timeouts = sum(flow.timeouts for flow in tcp)
        waited = f", and waited for {counted(timeouts, 'timeout')}" if timeouts else ""
        spared = " RoCE resent nothing." if roce and not _resent(roce) else ""
        yield f"TCP resent {counted(_resent(tcp), 'segment')}{waited}.{spared}"


def _flows(run: Run, connections: Sequence[ConnectionPlan], transport: str) -> list[FlowResult]:
    numbers = dict.fromkeys(each.flow for each in connections if each.transport == transport)
    return [run.flows[number] for number in numbers]


def _resent(flows: list[FlowResult]) -> int:
    return sum(flow.retransmits for flow in flows)


def _why_tcp_yields(tcp: list[FlowResult], roce: list[FlowResult], port: str, base_rtt_ps: int, queue_ps: int) -> str:
    cuts = sum(flow.rate_cuts for flow in tcp)
    if not any(flow.rate_cuts for flow in roce):
        rival = "RoCE never slowed down"
    elif all(flow.cc == "dcqcn" for flow in roce):
        rival = "DCQCN raises its rate on a timer, however long the round trip"
    else:
        rival = f"RoCE, under {listed(sorted({flow.cc for flow in roce}))}, gave up less"
    return (
        f"TCP cut its window {counted(cuts, 'time')}, for {'losses' if _resent(tcp) else 'marks'}, and grows it once a "
        f"round trip, which the queue at {port} stretched from {format_time(base_rtt_ps)} to "
        f"{format_time(base_rtt_ps + queue_ps)}. {rival}."
    )


def _why_roce_yields(roce: list[FlowResult], port: str, queue_bytes: int) -> str:
    cuts = sum(flow.rate_cuts for flow in roce)
    resent = f" and resent {counted(_resent(roce), 'packet')}" if _resent(roce) else ""
    return (
        f"TCP fills a queue until it is marked or dropped, and the one at {port} averaged "
        f"{format_size(queue_bytes)}. Meanwhile RoCE slowed down {counted(cuts, 'time')}{resent}."
    )
