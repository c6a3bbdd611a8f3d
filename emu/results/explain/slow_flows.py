"""The explanation's sentences about flows that went slowly although their paths had room."""

from collections.abc import Iterator

from emu.core.time import MICROSECOND
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.result_schema.result import FlowResult, Run
from emu.results.explain.sentences import Rank, Sentence, cause_if
from emu.scenario.units import format_rate, format_size, format_time
from emu.wording import counted

_FULL_LINK = 0.9
_NOTICEABLE_PAUSE = 0.01
_LASTING = 0.1  # of a flow's life
_LEADING = 0.25  # of the measured time


def pace_sentences(plan: Plan, run: Run) -> Iterator[Sentence]:
    yield from _small_window(plan, run)
    recoveries = [
        recovery
        for own, flow in zip(plan.flows, run.flows, strict=True)
        if flow.rate_cuts and not (flow.failed or flow.cut_off) and flow.name in run.series.flows
        if (recovery := _recovery(plan, run, own, flow))
    ]
    if recoveries:
        lasted_us, text = max(recoveries)
        yield cause_if(lasted_us >= _LEADING * (run.window_us[1] - run.window_us[0]), Rank.RECOVERING, text)


def _top_rate_bps(plan: Plan, own: tuple[ConnectionPlan, ...]) -> float:
    link_bps = min(plan.ports[index].rate_bps for index in own[0].path)
    return min(link_bps, sum(each.rate_bps or link_bps for each in own))


def _small_window(plan: Plan, run: Run) -> Iterator[Sentence]:
    for own, flow in zip(plan.flows, run.flows, strict=True):
        window_bytes, rtt_us = own[0].nic.window_bytes, flow.base_rtt_us
        if (
            not window_bytes
            or not rtt_us
            or (flow.size_bytes or 2 * window_bytes * len(own)) <= window_bytes * len(own)
        ):
            continue
        allowed_bps = len(own) * max(window_bytes, own[0].nic.mtu_bytes) * 8e6 / rtt_us
        has_room = all((run.ports[index].utilization or 0) < _FULL_LINK for index in own[0].path)
        if allowed_bps < _FULL_LINK * _top_rate_bps(plan, own) and has_room and not flow.rate_cuts:
            yield cause_if(
                not run.summary.pause_frames,
                Rank.SMALL_WINDOW,
                f"nic.window ({format_size(window_bytes)}) is too small to fill the path of {flow.name}, whose round "
                f"trip is {format_time(rtt_us * MICROSECOND)}.",
            )
            return


def _recovery(plan: Plan, run: Run, own: tuple[ConnectionPlan, ...], flow: FlowResult) -> tuple[float, str] | None:
    """For how long the flow had been climbing back on a path with room when it was last sampled, and the sentence."""
    series, times_us = run.series.flows[flow.name], run.series.time_us
    top_bps = _top_rate_bps(plan, own)
    ceilings = {"rate_gbps": top_bps / 1e9, "window_bytes": top_bps * (flow.base_rtt_us or 0) / 8e6}
    for key, ceiling in ceilings.items():
        samples = [(number, value) for number, value in enumerate(series.get(key, ())) if value]
        if not samples or samples[-1][1] >= _FULL_LINK * ceiling:
            continue
        first = len(samples) - 1
        while first and samples[first - 1][1] <= samples[first][1] and _has_room(plan, run, own, samples[first][0]):
            first -= 1
        last, value = samples[-1]
        lasted_us = times_us[last] - times_us[samples[first][0]]
        if value <= samples[first][1] or lasted_us < _LASTING * (times_us[last] - flow.start_us):
            continue
        what, reached = ("rate", format_rate(value * 1e9)) if key == "rate_gbps" else ("window", format_size(value))
        return lasted_us, (
            f"The {what} of {flow.name} was still rising after its {counted(flow.rate_cuts, 'cut')}, while its path "
            f"had room: by {format_time(times_us[last] * MICROSECOND)} it had reached only {reached}."
        )
    return None


def _has_room(plan: Plan, run: Run, own: tuple[ConnectionPlan, ...], sample: int) -> bool:
    ports = [run.series.ports.get(plan.ports[index].name, {}) for index in own[0].path]
    limits = {"utilization": _FULL_LINK, "pause_fraction": _NOTICEABLE_PAUSE}
    return all(port[key][sample] < limit for port in ports for key, limit in limits.items() if key in port)
