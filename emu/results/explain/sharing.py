"""Sentences about the bottleneck: how busy it was, and why flows shared it unevenly."""

from collections import Counter
from collections.abc import Iterator

from emu.core.numbering import peer_port
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.estimates.xoff import feeding_ports
from emu.result_schema.run import Run
from emu.results.explain.bottleneck import Bottleneck
from emu.results.explain.ordering import Cause, CauseKind, Sentence, cause_if
from emu.results.explain.tcp import explain_starvation
from emu.results.metrics.statistics import jain_index
from emu.wording import counted, listed

_FAIR_JAIN_INDEX = 0.95
_FULL_UTILIZATION = 0.95
_NOTICEABLE_PAUSE_FRACTION = 0.01


def explain_sharing(plan: Plan, run: Run, bottleneck: Bottleneck) -> Iterator[Sentence]:
    port = run.ports[bottleneck.port.index]
    flows = [run.flows[number] for number in dict.fromkeys(connection.flow for connection in bottleneck.connections)]
    if port.utilization is None:
        return
    busy = f"{port.utilization:.1%} busy"
    if not bottleneck.is_oversubscribed:
        yield f"No link was oversubscribed. The busiest port, {port.name}, was {busy}."
        return
    if any(flow.size_bytes for flow in flows):
        yield f"The most congested port, {port.name}, carried {counted(len(flows), 'flow')} and was {busy}."
        return
    rates_gbps = [flow.goodput_gbps or 0 for flow in flows]
    lowest, highest = f"{min(rates_gbps):.3g}", f"{max(rates_gbps):.3g}"
    yield (
        f"The bottleneck was the port {port.name}, which was {busy}. Its {counted(len(flows), 'flow')} got "
        f"{lowest if lowest == highest else f'{lowest} to {highest}'} Gb/s of goodput{' each' * (len(flows) > 1)}."
    )
    if (jain_index(rates_gbps) or 1) < _FAIR_JAIN_INDEX:
        for number, text in enumerate(_explain_unfairness(plan, run, bottleneck)):
            yield cause_if(number == 0, CauseKind.UNFAIR_SHARING, text)
    yield from _explain_idle_time(run, bottleneck, port.utilization)


def _explain_idle_time(run: Run, bottleneck: Bottleneck, utilization: float) -> Iterator[Sentence]:
    """Congestion control is to blame only if neither drops nor pauses stopped the senders."""
    was_disturbed = run.summary.drops or (run.summary.pause_fraction or 0) >= _NOTICEABLE_PAUSE_FRACTION
    if was_disturbed or utilization >= _FULL_UTILIZATION or not any(flow.rate_cuts for flow in run.flows):
        return
    yield Cause(
        CauseKind.OVERTHROTTLED,
        f"Congestion control slowed the senders so much that the bottleneck, {bottleneck.port.name}, was idle for "
        f"{1 - utilization:.0%} of the time.",
    )
    cc = bottleneck.connections[0].qp_settings.cc
    if bottleneck.port.rate_bps > cc.tuned_for_bps:
        subject = f"{cc.name.upper()}'s `{cc.profile}` profile" if cc.profile else cc.name.upper()
        yield (
            f"{subject} was tuned for {cc.tuned_for_bps / 1e9:g} Gb/s links, and raises its rate too slowly for "
            "faster ones."
        )


def _explain_unfairness(plan: Plan, run: Run, bottleneck: Bottleneck) -> Iterator[str]:
    port = bottleneck.port
    priorities = sorted({port.priorities_of(connection.qp_settings)[0] for connection in bottleneck.connections})
    if len(priorities) > 1:
        yield f"The flows through {port.name} are in different priorities, and {_scheduling_rule(port, priorities)}."
        return
    if starvation := list(explain_starvation(run, port, bottleneck.connections)):
        yield from starvation
        return
    count_by_ingress = feeding_ports(plan)[port.index]
    count_by_slice: Counter[int] = Counter()
    for ingress, count in count_by_ingress.items():
        count_by_slice[plan.ports[ingress].slice] += count
    noun = "flow" if len(plan.flows) == len(plan.connections) else "queue pair"
    all_were_paused = all(
        (run.ports[peer_port(ingress)].pause_fraction or 0) > _NOTICEABLE_PAUSE_FRACTION for ingress in count_by_ingress
    )
    if len(set(count_by_slice.values())) > 1:
        slices = [f"slice {number + 1} has {counted(count, noun)}" for number, count in sorted(count_by_slice.items())]
        yield (
            f"The port {port.name} has a queue in each buffer slice. It serves these queues in turn and marks each by "
            f"its own depth, so the link is shared equally among slices and not among flows: {listed(slices)}."
        )
    elif all_were_paused and len(set(count_by_ingress.values())) > 1:
        inputs = [f"{plan.ports[index].peer} ({counted(count, noun)})" for index, count in count_by_ingress.items()]
        yield (
            f"PFC pauses a whole port and not a single flow, so {port.name} is shared equally among the ingress ports "
            f"that feed it, however many flows each one carries. Here those are the ports from {listed(inputs)}."
        )


def _scheduling_rule(port: PortPlan, priorities: list[int]) -> str:
    quantum_bytes = {priority: port.quanta_bytes[priority] for priority in priorities}
    if strict := [priority for priority in priorities if not quantum_bytes[priority]]:
        return f"priority {strict[-1]} is strict, so it is served before all others"
    total_bytes = sum(quantum_bytes.values())
    shares = [
        f"{size_bytes / total_bytes:.0%} to priority {priority}" for priority, size_bytes in quantum_bytes.items()
    ]
    return f"the scheduler's weights give {listed(shares)}"
