"""Computes a run's summary from its tables."""

from collections.abc import Iterable
from typing import TypeVar

from emu.core.time import MICROSECOND, NEVER
from emu.recording.model import Recording
from emu.result_schema.flows import FlowResult
from emu.result_schema.jobs import CollectiveResult, TrainingResult
from emu.result_schema.ports import PortResult
from emu.result_schema.summary import Summary
from emu.results.metrics.completion import completion_keys, is_unfinished
from emu.results.metrics.flows import latency_keys
from emu.results.metrics.jobs import job_summary_keys
from emu.results.metrics.statistics import jain_index

_Number = TypeVar("_Number", int, float)


def summarize(
    recording: Recording,
    flows: list[FlowResult],
    ports: list[PortResult],
    collectives: list[CollectiveResult],
    training: TrainingResult | None,
) -> Summary:
    rates_gbps = [flow.goodput_gbps for flow in flows if flow.goodput_gbps is not None]
    iops = [flow.iops for flow in flows if flow.iops is not None]
    stalls = recording.stalls
    return Summary(
        jain=jain_index(rates_gbps),
        goodput_gbps=sum(rates_gbps) if rates_gbps else None,
        utilization=_max_known(port.utilization for port in ports),
        queue_mean_bytes=_max_known(port.queue_mean_bytes for port in ports),
        queue_p99_bytes=_max_known(port.queue_p99_bytes for port in ports),
        pause_fraction=_max_known(port.pause_fraction for port in ports),
        drops=recording.accounting.dropped,
        ce_marks=sum(port.ce_marks for port in ports),
        cnps=recording.cnps,
        pause_frames=sum(port.pause_frames for port in ports),
        retransmits=sum(flow.retransmits for flow in flows),
        unfinished=sum(map(is_unfinished, flows)) or sum(job.end_ps is None for job in recording.jobs),
        resent_bytes=sum(flow.resent_bytes for flow in recording.flows),
        watchdog_trips=sum(record.watchdog_trips for port in recording.ports for record in port.priorities.values()),
        notification_us=_notification_us(recording),
        iops=sum(iops) if iops else None,
        out_of_order=sum(flow.out_of_order for flow in recording.flows),
        stalled_us=stalls.total_ps / MICROSECOND if stalls else None,
        recovery_us=stalls.longest_ps / MICROSECOND if stalls and stalls.all_ended else None,
        **completion_keys(flows),
        **latency_keys(flow.latencies for flow in recording.flows),
        **job_summary_keys(recording, collectives, training),
    )


def _max_known(values: Iterable[_Number | None]) -> _Number | None:
    return max((value for value in values if value is not None), default=None)


def _notification_us(recording: Recording) -> float | None:
    over_kmin_ps = min(port.over_kmin_ps for port in recording.ports)
    first_cut_ps = min((flow.first_cut_ps for flow in recording.flows), default=NEVER)
    return (first_cut_ps - over_kmin_ps) / MICROSECOND if over_kmin_ps <= first_cut_ps < NEVER else None
