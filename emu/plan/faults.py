"""The part of a Plan that describes timed faults."""

from dataclasses import dataclass

from emu.plan.enums import FaultKind


@dataclass(frozen=True)
class FaultPlan:
    kind: FaultKind
    ports: tuple[int, ...]  # both ends of each faulty link, or the port of each faulty host
    start_ps: int
    end_ps: int | None  # None if it is never repaired
    loss: float
    rate_bps: int  # how fast a slow receiver consumes data
    xoff_bytes: int  # how much a slow receiver buffers before it pauses
    detect_ps: int = 0  # how long routing takes to react to a link's failure or repair
