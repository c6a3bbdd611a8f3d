"""The sentence that sums up PFC: how much was paused, or why nothing was."""

from collections.abc import Iterator

from emu.plan.model import Plan
from emu.result_schema.run import Run
from emu.results.explain.bottleneck import Bottleneck
from emu.scenario.units import format_size
from emu.wording import counted, ranges


def explain_pauses(plan: Plan, run: Run, bottleneck: Bottleneck) -> Iterator[str]:
    paused_ports = [port for port in run.ports if port.pause_fraction]
    if not any(port.pfc for port in plan.ports):
        yield "Nothing was paused: priority flow control (PFC) is off on every switch."
    elif not run.summary.pause_frames:
        yield f"Nothing was paused: {_why_no_pause(plan, run, bottleneck)}."
    elif not paused_ports:
        frames = counted(run.summary.pause_frames, "PFC pause frame")
        yield f"No port was paused during the measurement window, although the whole run had {frames}."
    else:
        worst = max(paused_ports, key=lambda port: port.pause_fraction or 0)
        yield (
            f"Priority flow control (PFC) paused {counted(len(paused_ports), 'port')}. The most affected was the port "
            f"from {worst.node} to {worst.peer}, which was paused for {worst.pause_fraction:.1%} of the time."
        )


def _why_no_pause(plan: Plan, run: Run, bottleneck: Bottleneck) -> str:
    distinct_settings = {id(connection.qp_settings): connection.qp_settings for connection in plan.connections}.values()
    if not any(
        port.is_lossless_for(qp_settings) for port in plan.ports if port.pfc for qp_settings in distinct_settings
    ):
        lossless = {priority for port in plan.ports if port.pfc for priority in port.pfc.priorities}
        return f"PFC is enabled only for priority {ranges(lossless)}, which carries none of the data"
    if not any(port.ingress_peak_bytes for port in run.ports):
        return "no packet of a lossless priority had to wait in a switch"
    port = max(run.ports, key=lambda port: port.ingress_peak_bytes or 0)
    return (
        f"{port.node} buffered at most {format_size(port.ingress_peak_bytes or 0)} from {port.peer}, and PFC would "
        f"have paused that link at the XOFF threshold of {format_size(port.xoff_at_peak_bytes or 0)}. "
        f"{_why_below_xoff(plan, run, bottleneck)}"
    )


def _why_below_xoff(plan: Plan, run: Run, bottleneck: Bottleneck) -> str:
    if not bottleneck.is_oversubscribed:
        return "The buffer did not fill, because no link was oversubscribed"
    if any(flow.rate_cuts for flow in run.flows):
        return "Congestion control slowed the senders before the buffer filled that far"
    if any(connection.qp_settings.window_bytes for connection in plan.connections):
        return "The senders' window (nic.window) kept them from sending more"
    if run.summary.drops:
        return "Packets were dropped before the buffer filled that far"
    ended = "traffic" if all(flow.fct_us for flow in run.flows) else "run"
    return f"The {ended} ended before the buffer filled that far"
