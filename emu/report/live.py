"""What a running fabric did between two glimpses of it, as tables with bars."""

from collections.abc import Sequence

from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.recording.model import LiveSample, Snapshot
from emu.report.tables import Table
from emu.results.metrics import intervals
from emu.results.metrics.series import congestion_score
from emu.scenario.units import format_size


def bar(fraction: float, cells: int) -> str:
    filled = round(min(max(fraction, 0), 1) * cells) or int(fraction > 0.002)
    return "\N{FULL BLOCK}" * filled + "\N{MIDDLE DOT}" * (cells - filled)


def flow_rates_gbps(before: LiveSample, after: LiveSample) -> dict[int, float]:
    pairs = zip(after.flows, before.snapshot.delivered_bytes, after.snapshot.delivered_bytes, strict=True)
    return {flow: intervals.gbps(now - then, before.snapshot, after.snapshot) for flow, then, now in pairs}


def flow_table(plan: Plan, before: LiveSample, after: LiveSample, most: int, cells: int) -> Table:
    """Of those that are running. "Allowed" is the rate that congestion control has set."""
    rates = flow_rates_gbps(before, after)
    logs = dict(zip(after.flows, after.snapshot.controller_series, strict=True))
    rows = []
    for flow in [flow for flow in rates if rates[flow] or logs[flow]][:most]:
        first = plan.flows[flow][0]
        line_gbps = plan.ports[first.path[0]].rate_bps / 1e9
        allowed = f"{logs[flow]['rate_gbps']:.1f} Gb/s" if logs[flow] else "-"
        rows.append([first.name, bar(rates[flow] / line_gbps, cells), f"{rates[flow]:5.1f} Gb/s", f"{allowed:>10}"])
    return Table(["Flow", "", "Goodput", "Allowed"], rows)


def busiest_ports(plan: Plan, now: Snapshot, most: int) -> list[PortPlan]:
    """Those that have queued or been paused most so far, in the fabric's order, so that rows keep their places."""
    ranked = sorted(plan.ports, key=lambda port: congestion_score(now, port), reverse=True)
    return sorted((port for port in ranked[:most] if now.wire_bytes[port.index]), key=lambda port: port.index)


def port_table(ports: Sequence[PortPlan], before: Snapshot, after: Snapshot, full_bytes: int, cells: int) -> Table:
    """A queue of `full_bytes` fills its bar."""
    rows = []
    for port in ports:
        queue_bytes = intervals.queue_mean_bytes(before, after, port.index)
        paused = intervals.pause_fraction(before, after, port.index)
        busy = intervals.utilization(before, after, port)
        queue = [bar(queue_bytes / full_bytes, cells), f"{format_size(queue_bytes):>7}"] if port.switch else ["", ""]
        rows.append([port.name, f"{busy:4.0%}", *queue, bar(paused, cells), f"{paused:4.0%}"])
    return Table(["Port", "Busy", "", "Queue", "", "Paused"], rows)
