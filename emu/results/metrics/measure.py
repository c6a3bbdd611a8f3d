"""Every figure of a result, computed from a Recording in one way for all engines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from math import ceil
from typing import Any, TypeVar

from emu.core.numbering import peer_port
from emu.core.time import MICROSECOND, SECOND
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.estimates.ideal_time import IdealTimes
from emu.planner.experiment import Variant
from emu.recording.model import Recording
from emu.recording.traffic_stats import LatencyHistogram
from emu.result_schema.fabric import DropCount, PortResult, SwitchResult
from emu.result_schema.result import CaptureResult, FlowResult, PacketCounts, Run, Summary
from emu.results.metrics import jobs, series, telemetry
from emu.results.metrics.completion import completion_figures, slowdown_by_size
from emu.results.metrics.cut_off import mark_cut_off
from emu.results.metrics.pause_causes import PauseTracer
from emu.results.metrics.tenants import tenant_results

_Number = TypeVar("_Number", int, float)


def measure(variant: Variant, engine: str, recording: Recording, capture_file: str = "") -> Run:
    plan, end = variant.plan, recording.window_end
    jobs.refuse_scaled_recoveries(plan, recording)
    ideal_times = IdealTimes(plan)
    flows = [_flow_result(plan, flow, recording, ideal_times) for flow in plan.flows]
    total_gbps = sum(flow.goodput_gbps or 0 for flow in flows)
    for flow in flows:
        flow.share = (flow.goodput_gbps or 0) / total_gbps if total_gbps else None
    feeders = feeding_ports(plan)
    ports = [_port_result(port, [plan.ports[index] for index in feeders[port.index]], recording) for port in plan.ports]
    for index, rows in telemetry.priority_results(plan, recording).items():
        ports[index].priorities = rows
    tracer = PauseTracer(plan, recording, ports, flows)
    mark_cut_off(plan, recording, flows, tracer)
    collectives, training = jobs.collective_results(plan, recording), jobs.training_result(plan, recording)
    summary = _summary(flows, ports, recording).model_copy(
        update=jobs.summary_figures(collectives, training, recording)
    )
    summary.unfinished = summary.unfinished or sum(job.end_ps is None for job in recording.jobs)
    return Run(
        variant=variant.name,
        engine=engine,
        seed=plan.seed,
        valid=not recording.faults,
        faults=recording.faults,
        window_us=(min(plan.window_start_ps, end.time_ps) / MICROSECOND, end.time_ps / MICROSECOND),
        end_us=recording.samples[-1].time_ps / MICROSECOND,
        summary=summary,
        flows=flows,
        ports=ports,
        slowdown_by_size=slowdown_by_size(flows),
        switches=[
            SwitchResult(
                name=switch.name,
                buffer_bytes=switch.buffer_bytes,
                pool_bytes=list(switch.pool_bytes),
                headroom_bytes=switch.headroom_bytes,
            )
            for switch in plan.switches
        ],
        link_groups=telemetry.link_groups(ports),
        events=telemetry.events(plan, recording),
        pause_trees=tracer.trees(),
        deadlock=tracer.deadlock,
        collectives=collectives,
        training=training,
        tenants=tenant_results(plan, recording),
        packets=PacketCounts(**vars(recording.accounting)),
        fidelity=recording.fidelity or None,
        capture=_capture_result(recording, capture_file),
        scenario=variant.scenario.as_document(),
        series=series.make_series(plan, recording),
    )


def jain_index(rates: Sequence[float]) -> float | None:
    return sum(rates) ** 2 / (len(rates) * sum(rate * rate for rate in rates)) if any(rates) else None


def nearest_rank(values: Sequence[float], fraction: float) -> float:
    return sorted(values)[max(ceil(fraction * len(values)) - 1, 0)]


def feeding_ports(plan: Plan) -> dict[int, dict[int, int]]:
    """For each egress port, the ingress ports of its switch that data comes in by, and how many flows each brings."""
    counts: dict[int, Counter[int]] = defaultdict(Counter)
    for connection in plan.connections:
        for upstream, egress in forwarding.consecutive_ports(plan, connection):
            counts[egress][peer_port(upstream)] += 1
    return {port.index: counts[port.index] for port in plan.ports}


def xoff_level_bytes(port: PortPlan, filling_ports: int = 1) -> int | None:
    """Where an ingress port pauses its peer, when so many ports of its slice fill at once."""
    if port.pfc is None or port.switch is None:
        return None
    pool_bytes = port.switch.pool_bytes[port.slice]
    if port.pfc.alpha is None:
        return min(port.pfc.xoff_bytes or 0, pool_bytes // filling_ports)
    return int(port.pfc.alpha * pool_bytes / (1 + filling_ports * port.pfc.alpha))


def _flow_result(
    plan: Plan, flow: Sequence[ConnectionPlan], recording: Recording, ideal_times: IdealTimes
) -> FlowResult:
    first, start, end = flow[0], recording.window_start, recording.window_end
    tally = recording.flows[first.flow]
    fct_ps = None if tally.unfinished_connections else tally.last_end_ps - first.start_ps
    ideal_ps = ideal_times.fct_ps(flow, recording.samples[-1].time_ps if fct_ps is None else tally.last_end_ps)
    return FlowResult(
        name=first.name,
        src=first.src,
        dst=first.dst,
        entry=first.entry,
        path=[first.src, *(plan.ports[index].peer for index in first.path)],
        cc=first.nic.cc.name,
        qps=len(flow),
        size_bytes=sum(connection.size_bytes or 0 for connection in flow) or None,
        start_us=first.start_ps / MICROSECOND,
        goodput_gbps=series.gbps(recording.window_bytes[first.flow], start, end) if start else None,
        share=None,
        fct_us=fct_ps and fct_ps / MICROSECOND,
        ideal_fct_us=ideal_ps and ideal_ps / MICROSECOND,
        slowdown=fct_ps / ideal_ps if fct_ps and ideal_ps else None,
        delivered_bytes=tally.delivered_bytes,
        retransmits=tally.retransmits,
        resent_bytes=tally.resent_bytes,
        timeouts=tally.timeouts,
        out_of_order=tally.out_of_order,
        stalled_us=recording.stalls.by_flow_ps[first.flow] / MICROSECOND if recording.stalls else None,
        ce_received=tally.ce_received,
        cnps_received=tally.cnps_received,
        rate_cuts=tally.rate_cuts,
        naks=tally.naks,
        base_rtt_us=max(map(plan.base_rtt_ps, flow)) / MICROSECOND,
        failed=tally.failed,
        in_warmup=first.flow in plan.arrivals.warmup_flows,
        frame_bytes=first.message_bytes if first.transport is Transport.RAW else None,
        iops=tally.latencies.count * SECOND / (end.time_ps - start.time_ps)
        if first.storage and tally.latencies and start
        else None,
        **_latency_figures([tally.latencies]),
    )


def _latency_figures(parts: Sequence[LatencyHistogram | None]) -> dict[str, Any]:
    whole = reduce(LatencyHistogram.joined, filter(None, parts), LatencyHistogram()) if any(parts) else None
    if whole is None or not whole.count:
        return {}
    fractions = {"latency_p50_us": 0.5, "latency_p99_us": 0.99, "latency_p999_us": 0.999}
    percentiles = {key: whole.percentile_ps(fraction) / MICROSECOND for key, fraction in fractions.items()}
    return {"latency_us": whole.total_ps / whole.count / MICROSECOND, **percentiles}


def _port_result(port: PortPlan, feeders: list[PortPlan], recording: Recording) -> PortResult:
    record, start, end = recording.ports[port.index], recording.window_start, recording.window_end
    per_slice = Counter(feeder.slice for feeder in feeders)
    levels = [xoff_level_bytes(feeder, per_slice[feeder.slice]) for feeder in feeders if feeder.pfc]
    return PortResult(
        node=port.node,
        peer=port.peer,
        link=port.link_member,
        rate_gbps=port.rate_bps / 1e9,
        utilization=series.utilization(start, end, port) if start else None,
        sent_bytes=recording.samples[-1].wire_bytes[port.index],
        queue_mean_bytes=series.queue_mean_bytes(start, end, port.index) if start else None,
        queue_p99_bytes=record.queue.p99_bytes if start else None,
        queue_max_bytes=record.queue.max_bytes if start else None,
        pause_fraction=series.pause_fraction(start, end, port.index) if start else None,
        drops=sum(record.drops.values()),
        drop_causes=[DropCount(priority=key[0], cause=key[1], packets=count) for key, count in record.drops.items()],
        ce_marks=record.ce_marks,
        pause_frames=record.pause_frames,
        ingress_peak_bytes=record.ingress_peak_bytes if port.pfc else None,
        xoff_at_peak_bytes=record.xoff_at_peak_bytes if port.pfc else None,
        marking_peak_bytes=record.marking_peak_bytes,
        trigger_count=record.microburst_count,
        slice=port.slice + 1 if port.switch else None,
        kmin_bytes=port.ecn.kmin_bytes if port.ecn else None,
        kmax_bytes=port.ecn.kmax_bytes if port.ecn else None,
        pmax=port.ecn.pmax if port.ecn else None,
        xoff_bytes=xoff_level_bytes(port),
        headroom_bytes=port.pfc.headroom_bytes if port.pfc else None,
        queue_at_xoff_bytes=sum(level or 0 for level in levels) if levels else None,
        queue_histogram=record.queue.histogram if start else (),
        pauses=sum(own.pauses for own in record.priorities.values()),
        longest_pause_us=max((own.longest_pause_ps for own in record.priorities.values()), default=0) / MICROSECOND,
    )


def _summary(flows: list[FlowResult], ports: list[PortResult], recording: Recording) -> Summary:
    rates = [flow.goodput_gbps for flow in flows if flow.goodput_gbps is not None]
    iops = [flow.iops for flow in flows if flow.iops is not None]
    stalls = recording.stalls
    return Summary(
        jain=jain_index(rates),
        goodput_gbps=sum(rates) if rates else None,
        utilization=_greatest(port.utilization for port in ports),
        queue_mean_bytes=_greatest(port.queue_mean_bytes for port in ports),
        queue_p99_bytes=_greatest(port.queue_p99_bytes for port in ports),
        pause_fraction=_greatest(port.pause_fraction for port in ports),
        drops=recording.accounting.dropped,
        ce_marks=sum(port.ce_marks for port in ports),
        cnps=recording.cnps,
        pause_frames=sum(port.pause_frames for port in ports),
        retransmits=sum(flow.retransmits for flow in flows),
        resent_bytes=sum(flow.resent_bytes for flow in recording.flows),
        watchdog_trips=sum(own.watchdog_trips for port in recording.ports for own in port.priorities.values()),
        notification_us=telemetry.notification_us(recording),
        iops=sum(iops) if iops else None,
        out_of_order=sum(flow.out_of_order for flow in recording.flows),
        stalled_us=stalls.total_ps / MICROSECOND if stalls else None,
        recovery_us=stalls.longest_ps / MICROSECOND if stalls and stalls.all_ended else None,
        **completion_figures(flows),
        **_latency_figures([flow.latencies for flow in recording.flows]),
    )


def _greatest(values: Iterable[_Number | None]) -> _Number | None:
    return max((value for value in values if value is not None), default=None)


def _capture_result(recording: Recording, file: str) -> CaptureResult | None:
    capture = recording.capture
    if capture is None:
        return None
    return CaptureResult(
        file=file,
        ports=capture.ports,
        frames=capture.frames,
        cut_short_at_us=capture.end_ps / MICROSECOND if capture.cut_short else None,
        ce_frame=capture.ce_frame,
        cnp_frame=capture.cnp_frame,
        pause_frame=capture.pause_frame,
        pause_priority=capture.pause_priority,
        drops_only=capture.drops_only,
    )
