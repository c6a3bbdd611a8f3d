"""The finer figures of a result: per priority, per group of parallel links, and the events that triggers recorded."""

from collections import Counter, defaultdict
from statistics import fmean

from emu.core.time import MICROSECOND, NEVER
from emu.plan.model import Plan
from emu.plan.ports import port_name
from emu.recording.model import PriorityRecord, PriorityTotals, Recording
from emu.result_schema.fabric import DropCount, LinkGroup, MicroburstEvent, PortResult, PriorityResult
from emu.results.metrics import series

_MOST_EVENTS = 1000
_MOST_FLOWS_IN_AN_EVENT = 32


def priority_results(plan: Plan, recording: Recording) -> dict[int, list[PriorityResult]]:
    """By port, for each priority that it sent, queued or dropped, or was paused in."""
    start, end, last = recording.window_start, recording.window_end, recording.samples[-1]
    dropping = {(index, priority) for index, port in enumerate(recording.ports) for priority, _ in port.drops}
    results = defaultdict(list)
    for key in sorted(dropping | last.priorities.keys()):
        index, priority = key
        record, totals = recording.ports[index], end.priorities.get(key, PriorityTotals())
        own = record.priorities.get(priority, PriorityRecord())
        result = PriorityResult(
            priority=priority,
            sent_bytes=last.priorities.get(key, PriorityTotals()).wire_bytes,
            pauses=own.pauses,
            longest_pause_us=own.longest_pause_ps / MICROSECOND,
            watchdog_trips=own.watchdog_trips,
            ce_marks=own.ce_marks,
            drops={cause: count for (its_priority, cause), count in record.drops.items() if its_priority == priority},
        )
        if start:
            before, span_ps = start.priorities.get(key, PriorityTotals()), end.time_ps - start.time_ps
            result.rate_gbps = series.gbps(totals.wire_bytes - before.wire_bytes, start, end)
            result.queue_mean_bytes = max(totals.queue_byte_ps - before.queue_byte_ps, 0) / span_ps
            result.queue_p99_bytes, result.queue_max_bytes = own.queue.p99_bytes, own.queue.max_bytes
            result.queue_histogram = own.queue.histogram
            result.pause_fraction = (totals.paused_ps - before.paused_ps) / span_ps
        results[index].append(result)
    return results


def link_groups(ports: list[PortResult]) -> list[LinkGroup]:
    members = defaultdict(list)
    for port in ports:
        if port.link is not None:
            members[port.node, port.peer].append(port)
    return [_link_group(links) for links in members.values()]


def _link_group(links: list[PortResult]) -> LinkGroup:
    drops: Counter[tuple[int, str]] = Counter()
    histogram: dict[int, float] = defaultdict(float)
    for link in links:
        drops.update({(drop.priority, drop.cause): drop.packets for drop in link.drop_causes})
        for below_bytes, fraction in link.queue_histogram or [(1024, 1.0)]:
            histogram[below_bytes] += fraction / len(links)
    rate_gbps = sum(link.rate_gbps for link in links)
    group = LinkGroup(
        name=port_name(links[0].node, links[0].peer, None),
        links=len(links),
        rate_gbps=rate_gbps,
        sent_bytes=sum(link.sent_bytes for link in links),
        pauses=sum(link.pauses for link in links),
        longest_pause_us=max(link.longest_pause_us for link in links),
        drop_causes=[
            DropCount(priority=priority, cause=cause, packets=count) for (priority, cause), count in drops.items()
        ],
    )
    if links[0].utilization is not None:
        group.utilization = sum((link.utilization or 0) * link.rate_gbps for link in links) / rate_gbps
        group.queue_max_bytes = max(link.queue_max_bytes or 0 for link in links)
        group.queue_histogram = tuple(sorted(histogram.items())) if group.queue_max_bytes else ()
        group.pause_fraction = fmean(link.pause_fraction or 0 for link in links)
    return group


def events(plan: Plan, recording: Recording) -> list[MicroburstEvent]:
    end_ps = recording.samples[-1].time_ps
    microbursts = [(burst, port) for port in plan.ports for burst in recording.ports[port.index].microbursts]
    found = []
    for burst, port in sorted(microbursts, key=lambda each: each[0].start_ps)[:_MOST_EVENTS]:
        flows: Counter[str] = Counter()
        for connection, size_bytes in burst.bytes_by_connection.items():
            flows[plan.connections[connection].name] += size_bytes
        found.append(
            MicroburstEvent(
                port=port.name,
                start_us=burst.start_ps / MICROSECOND,
                duration_us=(min(burst.end_ps, end_ps) - burst.start_ps) / MICROSECOND,
                ended=burst.end_ps != NEVER,
                peak_bytes=burst.peak_bytes,
                flows=dict(flows.most_common(_MOST_FLOWS_IN_AN_EVENT)),
            )
        )
    return found


def notification_us(recording: Recording) -> float | None:
    """From when a queue first passed its Kmin, to the first cut of any rate or window."""
    crossed_ps = min(port.over_kmin_ps for port in recording.ports)
    cut_ps = min((flow.first_cut_ps for flow in recording.flows), default=NEVER)
    return (cut_ps - crossed_ps) / MICROSECOND if crossed_ps <= cut_ps < NEVER else None
