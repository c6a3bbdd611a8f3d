"""The explanation's sentences about the kernel's RED: how its marks differ from a switch's."""

from collections.abc import Iterator

from emu.core.time import wire_time_ps
from emu.plan.model import Plan
from emu.result_schema.result import Run
from emu.scenario.units import format_size, format_time


def red_sentences(plan: Plan, run: Run) -> Iterator[str]:
    """Of the queue in which RED marked most."""
    queues = [
        (row, port, marker)
        for port in plan.ports
        for row in run.ports[port.index].priorities
        if (marker := port.markers[row.priority]) and marker.red_weight_log and row.ce_marks
    ]
    if not queues:
        return
    row, port, marker = max(queues, key=lambda queue: queue[0].ce_marks)
    assert marker.red_weight_log is not None
    peak_bytes = run.ports[port.index].marking_peak_bytes
    yield (
        f"At {port.name} the kernel's RED marked, on an average of the queue over about {2**marker.red_weight_log:,} "
        f"arrivals, so it starts late and stops late. It marks on arrival, so the news also waits in that queue: up to "
        f"{format_time(int(wire_time_ps(peak_bytes, port.rate_bps)))}, at its peak of {format_size(peak_bytes)}."
    )
    depth_bytes, ramp_bytes = row.queue_mean_bytes or 0, marker.kmax_bytes - marker.kmin_bytes
    if not ramp_bytes:
        return
    # The port's depth is the marker's only if it has one slice.
    assert port.switch is not None
    if marker.kmin_bytes < depth_bytes < marker.kmax_bytes and len(port.switch.pool_bytes) == 1:
        where = f"at this queue's mean depth of {format_size(depth_bytes)}"
        chance = marker.pmax * (depth_bytes - marker.kmin_bytes) / ramp_bytes
    else:
        where, chance = "just below Kmax", marker.pmax
    yield (
        f"RED raises the chance of a mark with each packet since the last one, so {where} it marks about "
        f"{2 * chance / (1 + chance):.1%} of packets, where a switch marks {chance:.1%}."
    )
