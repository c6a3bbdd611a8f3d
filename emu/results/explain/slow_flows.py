"""Sentences about flows that were slow although their paths had spare capacity."""

from collections.abc import Iterator, Sequence

from emu.core.time import MICROSECOND
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.result_schema.flows import FlowResult
from emu.result_schema.run import Run
from emu.results.explain.ordering import CauseKind, Sentence, cause_if
from emu.scenario.units import format_rate, format_size, format_time
from emu.wording import counted

_FULL_UTILIZATION = 0.9
_NOTICEABLE_PAUSE_FRACTION = 0.01
_NOTICEABLE_RECOVERY_FRACTION = 0.1  # of the flow's lifetime
_DOMINANT_RECOVERY_FRACTION = 0.25  # of the measurement window


def explain_slow_flows(plan: Plan, run: Run) -> Iterator[Sentence]:
    yield from _explain_small_window(plan, run)
    recoveries = [
        recovery
        for connections, flow in zip(plan.flows, run.flows, strict=True)
        if flow.rate_cuts and not (flow.failed or flow.cut_off) and flow.name in run.series.flows
        if (recovery := _unfinished_rate_recovery(plan, run, connections, flow))
    ]
    if recoveries:
        duration_us, text = max(recoveries)
        is_dominant = duration_us >= _DOMINANT_RECOVERY_FRACTION * (run.window_us[1] - run.window_us[0])
        yield cause_if(is_dominant, CauseKind.SLOW_RATE_RECOVERY, text)


def _max_rate_bps(plan: Plan, connections: Sequence[ConnectionPlan]) -> float:
    link_bps = min(plan.ports[index].rate_bps for index in connections[0].path)
    return min(link_bps, sum(connection.rate_bps or link_bps for connection in connections))


def _explain_small_window(plan: Plan, run: Run) -> Iterator[Sentence]:
    """Name the first flow that nic.window alone keeps below its path's rate."""
    for connections, flow in zip(plan.flows, run.flows, strict=True):
        qp_settings, rtt_us = connections[0].qp_settings, flow.base_rtt_us
        if not qp_settings.window_bytes or not rtt_us or flow.rate_cuts:
            continue
        fits_in_window = flow.size_bytes and flow.size_bytes <= qp_settings.window_bytes * len(connections)
        allowed_bps = len(connections) * max(qp_settings.window_bytes, qp_settings.mtu_bytes) * 8e6 / rtt_us
        has_capacity = all((run.ports[index].utilization or 0) < _FULL_UTILIZATION for index in connections[0].path)
        if not fits_in_window and has_capacity and allowed_bps < _FULL_UTILIZATION * _max_rate_bps(plan, connections):
            yield cause_if(
                not run.summary.pause_frames,
                CauseKind.SMALL_WINDOW,
                f"The sender's window, nic.window ({format_size(qp_settings.window_bytes)}), is too small to fill "
                "the path of "
                f"the flow {flow.name}, whose round trip takes {format_time(rtt_us * MICROSECOND)}.",
            )
            return


def _unfinished_rate_recovery(
    plan: Plan, run: Run, connections: Sequence[ConnectionPlan], flow: FlowResult
) -> tuple[float, str] | None:
    """If the flow's rate or window was still rising at its last sample: for how many microseconds, and the sentence."""
    series, times_us = run.series.flows[flow.name], run.series.time_us
    max_bps = _max_rate_bps(plan, connections)
    ceilings = {"rate_gbps": max_bps / 1e9, "window_bytes": max_bps * (flow.base_rtt_us or 0) / 8e6}
    for key, ceiling in ceilings.items():
        samples = [(number, value) for number, value in enumerate(series.get(key, ())) if value]
        if not samples or samples[-1][1] >= _FULL_UTILIZATION * ceiling:
            continue
        first = len(samples) - 1
        while (
            first
            and samples[first - 1][1] <= samples[first][1]
            and _has_spare_capacity(plan, run, connections[0], samples[first][0])
        ):
            first -= 1
        last, value = samples[-1]
        duration_us = times_us[last] - times_us[samples[first][0]]
        if value <= samples[first][1] or duration_us < _NOTICEABLE_RECOVERY_FRACTION * (times_us[last] - flow.start_us):
            continue
        limit, reached = ("rate", format_rate(value * 1e9)) if key == "rate_gbps" else ("window", format_size(value))
        return duration_us, (
            f"The {limit} of the flow {flow.name} was still recovering from {counted(flow.rate_cuts, 'cut')} by "
            f"congestion control. Its path had spare capacity, but at {format_time(times_us[last] * MICROSECOND)} the "
            f"{limit} had reached only {reached}."
        )
    return None


def _has_spare_capacity(plan: Plan, run: Run, connection: ConnectionPlan, sample: int) -> bool:
    ports = [run.series.ports.get(plan.ports[index].name, {}) for index in connection.path]
    limits = {"utilization": _FULL_UTILIZATION, "pause_fraction": _NOTICEABLE_PAUSE_FRACTION}
    return all(port[key][sample] < limit for port in ports for key, limit in limits.items() if key in port)
