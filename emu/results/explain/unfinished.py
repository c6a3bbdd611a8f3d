"""Sentences about flows that timed out, gave up or did not finish."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from emu.core.time import MICROSECOND
from emu.plan import forwarding
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.recording.model import Recording
from emu.result_schema.run import Run
from emu.results.explain.ordering import Cause, CauseKind, Sentence, cause_if
from emu.scenario.units import format_time
from emu.wording import counted, listed


def unfinished_path_ports(plan: Plan, run: Run) -> set[int]:
    """The ports on the paths of the flows that gave up or were cut off, or if there are none, that did not finish."""
    flows = list(zip(plan.flows, run.flows, strict=True))
    unfinished = [connections for connections, flow in flows if flow.failed or flow.cut_off] or [
        connections for connections, flow in flows if flow.size_bytes and flow.fct_us is None
    ]
    return {
        index
        for connections in unfinished
        for connection in connections
        for index in (*forwarding.possible_ports(plan, connection), *connection.return_path)
    }


def explain_unfinished_flows(plan: Plan, recording: Recording, run: Run) -> Iterator[Sentence]:
    yield from _explain_standstill(plan, recording, run)
    yield from _explain_closed_windows(recording, run)
    yield from _explain_timeouts(plan, run)
    yield from _explain_failed_flows(plan, run)
    if cut_off := [flow.name for flow in run.flows if flow.cut_off]:
        yield Cause(
            CauseKind.GAVE_UP,
            f"{_flows_as_subject(cut_off)} had no working path through the fabric when the run ended, and had not yet "
            "run out of retries.",
        )
    if late := [flow.name for flow in run.flows if flow.size_bytes and flow.fct_us is None and not flow.failed]:
        ending = "the run ended" if plan.duration_ps is None else "the run reached its `duration`"
        end = format_time(run.end_us * MICROSECOND)
        yield Cause(CauseKind.UNFINISHED, f"{_flows_as_subject(late)} had not finished when {ending}, at {end}.")


def _flows_as_subject(names: Sequence[str]) -> str:
    return f"The flow{'s' * (len(names) > 1)} {listed(names)}"


def _explain_standstill(plan: Plan, recording: Recording, run: Run) -> Iterator[Sentence]:
    if run.deadlock:
        yield Cause(
            CauseKind.DEADLOCK,
            f"A PFC deadlock occurred: the ports {', '.join(run.deadlock)} form a cycle in which each is "
            "paused until the next one sends, so none of them can ever send."
            + " The PFC watchdog had not yet tripped."
            * any(port.watchdog for port in plan.ports),
        )
    elif recording.ended_in_standstill:
        yield Cause(CauseKind.UNFINISHED, "Traffic stopped with frames still queued, behind a pause that never ended.")


def _explain_closed_windows(recording: Recording, run: Run) -> Iterator[Sentence]:
    flows = zip(run.flows, recording.flows, strict=True)
    if closed := [flow for flow, stats in flows if stats.window_closed and flow.fct_us is None]:
        yield Cause(
            CauseKind.CLOSED_WINDOW,
            f"Congestion control ({listed(sorted({flow.cc for flow in closed}))}) had set the window of "
            f"{listed([flow.name for flow in closed])} to zero, which stops a sender.",
        )


def _explain_failed_flows(plan: Plan, run: Run) -> Iterator[Sentence]:
    names_by_reason = defaultdict(list)
    for (connection, *_), flow in zip(plan.flows, run.flows, strict=True):
        if not flow.failed:
            continue
        timeout = f"nic.timeout ({format_time(connection.qp_settings.timeout_ps)})"
        attempts = counted(connection.qp_settings.retries + 1, "time")
        reasons = {
            Transport.ROCE: f"no acknowledgement arrived within {timeout}, {attempts} in a row",
            Transport.TCP: f"TCP's retransmission timer expired {attempts} in a row",
            Transport.RAW: f"no probe frame had arrived when {timeout} expired",
        }
        names_by_reason[reasons[connection.transport]].append(flow.name)
    for reason, names in names_by_reason.items():
        yield Cause(CauseKind.GAVE_UP, f"{_flows_as_subject(names)} gave up: {reason}.")


def _explain_timeouts(plan: Plan, run: Run) -> Iterator[Sentence]:
    """Explain the timeouts that no drop accounts for."""
    # Without drops, a round trip of most of the timeout is to blame too: it leaves no time for ordinary queueing.
    too_long_fraction = 1 if run.summary.drops else 0.9
    too_distant, delayed = [], []
    for (connection, *_), flow in zip(plan.flows, run.flows, strict=True):
        if not flow.timeouts:
            continue
        if (flow.base_rtt_us or 0) * MICROSECOND >= too_long_fraction * connection.qp_settings.timeout_ps:
            too_distant.append((flow, connection.qp_settings.timeout_ps))
        else:
            delayed.append(flow)
    if too_distant:
        flow, timeout_ps = max(too_distant, key=lambda pair: pair[0].base_rtt_us or 0)
        rtt_ps = (flow.base_rtt_us or 0) * MICROSECOND
        yield Cause(
            CauseKind.SHORT_TIMEOUT,
            f"The round trip of the flow {flow.name} takes {format_time(rtt_ps)} even in an empty fabric. That is "
            f"{'at least as long as' if rtt_ps >= timeout_ps else 'nearly as long as'} nic.timeout "
            f"({format_time(timeout_ps)}), so the flow timed out {counted(flow.timeouts, 'time')}. Raise nic.timeout.",
        )
    if delayed and not run.summary.drops:
        queued = run.summary.pause_frames or any(port.marking_peak_bytes for port in run.ports)
        yield cause_if(
            any(flow.failed for flow in delayed) or not run.summary.unfinished,
            CauseKind.LATE_ACKS,
            f"Nothing was dropped, yet senders timed out {counted(sum(flow.timeouts for flow in delayed), 'time')}: "
            f"{'queues or pauses' if queued else 'a slow sender or receiver'} delayed an acknowledgement for longer "
            "than nic.timeout.",
        )
