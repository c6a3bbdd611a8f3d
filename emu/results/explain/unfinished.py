"""The explanation's sentences about flows that timed out, gave up or did not finish."""

from collections import defaultdict
from collections.abc import Iterator

from emu.core.time import MICROSECOND
from emu.plan import forwarding
from emu.plan.model import Plan
from emu.recording.model import Recording
from emu.result_schema.result import Run
from emu.results.explain.sentences import Cause, Rank, Sentence, cause_if
from emu.scenario.units import format_time
from emu.wording import counted, listed


def troubled_ports(plan: Plan, run: Run) -> set[int]:
    """On the ways of the flows that gave up or were cut off, or else of those that did not finish."""
    flows = list(zip(plan.flows, run.flows, strict=True))
    troubled = [own for own, flow in flows if flow.failed or flow.cut_off] or [
        own for own, flow in flows if flow.size_bytes and flow.fct_us is None
    ]
    return {
        index
        for own in troubled
        for each in own
        for index in (*forwarding.possible_ports(plan, each), *each.return_path)
    }


def ending_sentences(plan: Plan, recording: Recording, run: Run) -> Iterator[Sentence]:
    if run.deadlock:
        yield Cause(
            Rank.DEADLOCK,
            f"A PFC deadlock: the ports {', '.join(run.deadlock)} form a cycle in which each is paused until the next "
            "one sends, so none will." + " The watchdog had not yet tripped." * any(p.watchdog for p in plan.ports),
        )
    elif recording.stalled:
        yield Cause(Rank.UNFINISHED, "Traffic stopped with frames still queued, behind a pause that never ended.")
    tallies = zip(run.flows, recording.flows, strict=True)
    if closed := [flow for flow, tally in tallies if tally.window_closed and flow.fct_us is None]:
        controllers = listed(sorted({flow.cc for flow in closed}))
        text = f"{controllers} had closed the window of {listed([flow.name for flow in closed])}, which stops a sender."
        yield Cause(Rank.CLOSED_WINDOW, f"The controller {text}")
    yield from _timeouts(plan, run)
    yield from _giving_up(plan, run)
    if dead := [flow.name for flow in run.flows if flow.cut_off]:
        text = "had retries left when the run ended, but no way through the fabric any more"
        yield Cause(Rank.GAVE_UP, f"{listed(dead)} {text}.")
    if late := [flow.name for flow in run.flows if flow.size_bytes and flow.fct_us is None and not flow.failed]:
        how = "the run ended" if plan.duration_ps is None else "`duration` ended the run"
        end = format_time(run.end_us * MICROSECOND)
        yield Cause(Rank.UNFINISHED, f"{listed(late)} had not finished when {how}, at {end}.")


def _giving_up(plan: Plan, run: Run) -> Iterator[Sentence]:
    by_reason = defaultdict(list)
    for (first, *_), flow in zip(plan.flows, run.flows, strict=True):
        if not flow.failed:
            continue
        timeout, times = f"nic.timeout ({format_time(first.nic.timeout_ps)})", counted(first.nic.retries + 1, "time")
        reasons = {
            "roce": f"no answer came within {timeout}, {times} in a row",
            "tcp": f"TCP's retransmission timer ran out {times} in a row",
            "raw": f"no probe had arrived when {timeout} ran out",
        }
        by_reason[reasons[first.transport]].append(flow.name)
    for reason, names in by_reason.items():
        yield Cause(Rank.GAVE_UP, f"{listed(names)} gave up: {reason}.")


def _timeouts(plan: Plan, run: Run) -> Iterator[Sentence]:
    """Those that no drop explains."""
    timed_out = [
        (flow, own[0].nic.timeout_ps) for own, flow in zip(plan.flows, run.flows, strict=True) if flow.timeouts
    ]
    # A round trip of most of the timeout leaves no room for the queues of normal running.
    least_part = 1 if run.summary.drops else 0.9
    distant = [each for each in timed_out if (each[0].base_rtt_us or 0) * MICROSECOND >= least_part * each[1]]
    if distant:
        flow, timeout_ps = max(distant, key=lambda each: each[0].base_rtt_us or 0)
        rtt_ps = (flow.base_rtt_us or 0) * MICROSECOND
        yield Cause(
            Rank.SHORT_TIMEOUT,
            f"The round trip of {flow.name}, {format_time(rtt_ps)} in an empty fabric, "
            f"{'is no shorter than' if rtt_ps >= timeout_ps else 'takes nearly all of'} nic.timeout "
            f"({format_time(timeout_ps)}), so it timed out {counted(flow.timeouts, 'time')}. Raise nic.timeout.",
        )
    others = [each for each in timed_out if (each[0].base_rtt_us or 0) * MICROSECOND < least_part * each[1]]
    if others and not run.summary.drops:
        held = run.summary.pause_frames or any(port.marking_peak_bytes for port in run.ports)
        yield cause_if(
            any(flow.failed for flow, _ in others) or not run.summary.unfinished,
            Rank.LATE_ANSWERS,
            f"Nothing was dropped, yet senders timed out {counted(sum(flow.timeouts for flow, _ in others), 'time')}: "
            f"{'queues or pauses' if held else 'a slow sender or receiver'} delayed an answer beyond nic.timeout.",
        )
