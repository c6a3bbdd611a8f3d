"""The explanation's sentences about paths: how traffic spread over uplinks, reordering, and links that failed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from emu.core import roce
from emu.core.numbering import peer_port
from emu.core.time import MICROSECOND
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import FaultKind, RoutingMode, Transport
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.result_schema.result import Run
from emu.results.explain.sentences import Rank, Sentence, cause_if
from emu.scenario.units import format_rate, format_time
from emu.wording import MAX_LISTED, counted, listed

_BUSY_LINK = 0.5
_MANY_RESENT = 0.2
_NOTICEABLY_RESENT = 0.01
_NAKS_THAT_A_DROP_EXPLAINS = 3


def routing_sentences(plan: Plan, run: Run, concurrent: bool, contended_port: int | None) -> Iterator[Sentence]:
    """`concurrent` says whether the flows ran together. `contended_port` is the bottleneck, if there was one."""
    if plan.routing.mode.is_multipath:
        yield from _spreading(plan, run)
        yield from _reordering(plan, run, sum(flow.naks or 0 for flow in run.flows))
    elif concurrent:
        yield from _hashing(plan, contended_port)
    if contended_port is not None:
        yield from _slow_link(plan, run, plan.ports[contended_port])
    yield from _failures(plan, run)


def _slow_link(plan: Plan, run: Run, bottleneck: PortPlan) -> Iterator[Sentence]:
    """One that is slower than all the other links of its kind at its switch, as after a bad negotiation."""

    def faces_host(port: PortPlan) -> bool:
        return plan.ports[port.peer_port].switch is None

    others_bps = [
        port.rate_bps
        for port in plan.ports
        if port.node == bottleneck.node and port is not bottleneck and faces_host(port) == faces_host(bottleneck)
    ]
    if others_bps and bottleneck.rate_bps < min(others_bps):
        yield cause_if(
            (run.ports[bottleneck.index].utilization or 0) > _BUSY_LINK,
            Rank.SLOW_LINK,
            f"The bottleneck {bottleneck.name} runs at only {format_rate(bottleneck.rate_bps)}, where the other links "
            f"of {bottleneck.node} to {'hosts' if faces_host(bottleneck) else 'switches'} have at least "
            f"{format_rate(min(others_bps))}.",
        )


def _uplinks(plan: Plan) -> dict[str, list[int]]:
    """Of each switch that has hosts."""
    edges = {port.node for port in plan.ports if plan.ports[port.peer_port].switch is None}
    uplinks = defaultdict(list)
    for port in plan.ports:
        if port.node in edges and plan.ports[port.peer_port].switch and port.peer not in edges:
            uplinks[port.node].append(port.index)
    return uplinks


def _hashing(plan: Plan, contended_port: int | None) -> Iterator[Sentence]:
    """ECMP hashes whole connections, so with few of them some uplinks carry several and others none."""
    users = Counter(index for connection in plan.connections for index in connection.path)
    loads = {node: [users[index] for index in ports] for node, ports in _uplinks(plan).items()}
    uneven = [(max(counts) - min(counts), node) for node, counts in loads.items() if max(counts) > 2 * min(counts) + 1]
    if uneven:
        counts = loads[node := max(uneven)[1]]
        idle = f" These collisions left {counts.count(0)} of them idle." * (0 in counts)
        between_switches = contended_port is not None and plan.ports[peer_port(contended_port)].switch
        yield cause_if(
            between_switches and plan.ports[contended_port or 0].switch,
            Rank.HASH_COLLISIONS,
            f"ECMP spread {node}'s connections unevenly over its {len(counts)} uplinks: from {min(counts)} to "
            f"{max(counts)} each.{idle} Another seed hashes them otherwise.",
        )


def _spreading(plan: Plan, run: Run) -> Iterator[str]:
    unit = "flowlet" if plan.routing.flowlet_gap_ps else "packet"
    rule = "the shortest queue" if plan.routing.mode is RoutingMode.ADAPTIVE else "a random one of the equal paths"
    loads = {
        node: [run.ports[index].utilization or 0 for index in ports]
        for node, ports in _uplinks(plan).items()
        if len(ports) > 1
    }
    if not loads:
        return
    node = max(loads, key=lambda node: max(loads[node]) - min(loads[node]))
    yield (
        f"Switches sent each {unit} to {rule}. The uplinks were least even at {node}, from {min(loads[node]):.0%} to "
        f"{max(loads[node]):.0%} busy."
    )


def _path_difference(plan: Plan, connection: ConnectionPlan) -> str:
    """Between the links that lie side by side on its ways."""
    sender = connection.src_qp
    by_hop = defaultdict(list)
    for index in forwarding.load_shares(plan, connection):
        by_hop[forwarding.switches_passed(plan, sender, index)].append(plan.ports[index])
    delays = any(len({port.delay_ps for port in ports}) > 1 for ports in by_hop.values())
    rates = any(len({port.rate_bps for port in ports}) > 1 for ports in by_hop.values())
    return listed([*["cable delays"] * delays, *["link rates"] * rates, "queues"])


def _reordering(plan: Plan, run: Run, naks: int) -> Iterator[Sentence]:
    summary = run.summary
    worst = max(plan.flows, key=lambda own: run.flows[own[0].flow].resent_bytes or 0)[0]
    nic = worst.nic
    if not summary.out_of_order or (summary.drops and naks <= _NAKS_THAT_A_DROP_EXPLAINS * summary.drops):
        return
    early = f"{counted(summary.out_of_order, 'packet')} arrived ahead of an earlier one"
    differ = f"Paths differ in their {_path_difference(plan, worst)}"
    if not summary.retransmits:
        yield f"{differ}, so {early}. Receivers kept them, and nothing was resent."
        return
    useful_bytes = sum(flow.delivered_bytes for flow in run.flows)
    waste = (summary.resent_bytes or 0) / ((summary.resent_bytes or 0) + useful_bytes or 1)
    if worst.transport is Transport.TCP:
        cause, remedy = "TCP takes that for a loss", "a fabric.flowlet_gap longer than any queue"
    elif worst.verb == roce.READ:
        cause = "the host that asked for a READ discards such a response, and asks again for all from the gap on"
        remedy = "fabric.routing to ecmp, or a fabric.flowlet_gap longer than any queue"
    elif nic.reorder_wait_ps:
        cause, remedy = f"some gaps outlasted {format_time(nic.reorder_wait_ps)}", "a longer nic.reorder_wait"
    elif nic.selective_repeat:
        cause, remedy = "selective repeat takes each gap for a loss", "nic.recovery to out-of-order"
    else:
        cause = "under go-back-N a receiver discards such a packet, and its sender repeats all from the gap on"
        remedy = "nic.recovery to out-of-order"
    # Repeats may fit into room that the flows could not have used anyway.
    is_quick = all(flow.slowdown and flow.slowdown < 1 / (1 - _MANY_RESENT) for flow in run.flows)
    collapse = ", and goodput collapsed" * (waste > _MANY_RESENT and not is_quick)
    dropped = f"Only {summary.drops:,} of the {naks:,} gaps were drops" if summary.drops else "Nothing was dropped"
    yield cause_if(
        waste > _NOTICEABLY_RESENT,
        Rank.COLLAPSE if collapse else Rank.REORDERING,
        f"{differ}, so {early}, and {cause}. {dropped}, yet {waste:.0%} of the data sent was a "
        f"repeat{collapse}. Set {remedy}.",
    )


def _failures(plan: Plan, run: Run) -> Iterator[Sentence]:
    for fault in [each for each in plan.faults if each.kind is FaultKind.LINK_DOWN][:MAX_LISTED]:
        end_ps = run.end_us * MICROSECOND
        names = listed([plan.ports[index].name for index in fault.ports[::2]])
        if fault.start_ps >= end_ps:
            yield f"The run was over before {names} was to fail, at {format_time(fault.start_ps)}."
            continue
        repaired = f", and came back at {format_time(fault.end_ps)}" if fault.end_ps and fault.end_ps < end_ps else ""
        yield cause_if(
            any(drop.cause == "link_down" for index in fault.ports for drop in run.ports[index].drop_causes),
            Rank.LINK_FAILURE,
            f"The link {names} went down at {format_time(fault.start_ps)}{repaired}. Routing takes "
            f"{format_time(fault.detect_ps)} to follow.",
            fault.ports,
        )
    if run.summary.stalled_us:
        stalled = [flow for flow in run.flows if flow.stalled_us]
        timeouts = sum(flow.timeouts for flow in stalled)
        waited = f" Where no later packet showed the loss, senders waited for {counted(timeouts, 'timeout')}."
        longest = run.summary.recovery_us
        slowest = "" if longest is None else f" The slowest recovery took {format_time(longest * MICROSECOND)}."
        yield (
            f"Gaps stalled {counted(len(stalled), 'flow')}: for {format_time(run.summary.stalled_us * MICROSECOND)} "
            f"in all, at least one delivered nothing.{slowest}{waited * bool(timeouts)}"
        )
