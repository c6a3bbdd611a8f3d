"""Computes the table of microbursts, which is stored as `events`."""

from collections import Counter

from emu.core.time import MICROSECOND, NEVER
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.recording.model import Microburst, Recording
from emu.result_schema.ports import MicroburstEvent

_MAX_MICROBURSTS = 1000
_MAX_FLOWS_PER_MICROBURST = 32


def list_microbursts(plan: Plan, recording: Recording) -> list[MicroburstEvent]:
    bursts = [(burst, port) for port in plan.ports for burst in recording.ports[port.index].microbursts]
    bursts.sort(key=lambda pair: pair[0].start_ps)
    return [_as_event(plan, burst, port, recording.samples[-1].time_ps) for burst, port in bursts[:_MAX_MICROBURSTS]]


def _as_event(plan: Plan, burst: Microburst, port: PortPlan, run_end_ps: int) -> MicroburstEvent:
    bytes_by_flow: Counter[str] = Counter()
    for connection, size_bytes in burst.bytes_by_connection.items():
        bytes_by_flow[plan.connections[connection].name] += size_bytes
    return MicroburstEvent(
        port=port.name,
        start_us=burst.start_ps / MICROSECOND,
        duration_us=(min(burst.end_ps, run_end_ps) - burst.start_ps) / MICROSECOND,
        ended=burst.end_ps != NEVER,
        peak_bytes=burst.peak_bytes,
        flows=dict(bytes_by_flow.most_common(_MAX_FLOWS_PER_MICROBURST)),
    )
