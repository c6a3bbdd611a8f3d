"""What an engine hands back: raw counters and samples, in plain data. Metrics are derived from these alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from emu.core import histogram
from emu.core.time import NEVER
from emu.recording.traffic_stats import FlowStats, JobStats, StallStats

DROP_CAUSES = (
    "headroom_full",
    "queue_limit",
    "buffer_full",
    "link_loss",
    "headroom_pool_full",
    "watchdog",
    "link_down",
    "mtu_exceeded",
)


@dataclass(slots=True)
class PriorityTotals:
    wire_bytes: int = 0
    queue_byte_ps: float = 0.0
    paused_ps: int = 0


@dataclass
class Snapshot:
    """Running totals at one instant, by port or by followed flow."""

    time_ps: int
    wire_bytes: list[int]
    queue_byte_ps: list[float]  # the integral of the queue's depth over time
    queue_peak_bytes: list[int]  # no total: the deepest since the snapshot before
    paused_ps: list[int]
    # By port and priority. Only the snapshots at the window's two ends, and the last one, have these.
    priorities: dict[tuple[int, int], PriorityTotals] = field(default_factory=dict)
    delivered_bytes: list[int] = field(default_factory=list)
    controller_series: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class LiveSample:
    """Of a run that is still going."""

    flows: list[int]  # those that the snapshot covers
    snapshot: Snapshot


@dataclass(frozen=True, slots=True)
class QueueRecord:
    """Over the measured window."""

    p99_bytes: int = 0
    max_bytes: int = 0
    histogram: tuple[tuple[int, float], ...] = ()  # the fraction of the time spent below each size, and not the last

    @classmethod
    def of(cls, weights: Sequence[int], max_bytes: int) -> "QueueRecord":
        """From the weights of a fine histogram."""
        if not max_bytes:
            return _EMPTY_QUEUE
        return cls(min(histogram.percentile(weights, 0.99), max_bytes), max_bytes, histogram.power_of_two_bins(weights))


_EMPTY_QUEUE = QueueRecord()


@dataclass(slots=True)
class PriorityRecord:
    queue: QueueRecord = _EMPTY_QUEUE
    ce_marks: int = 0
    pauses: int = 0
    longest_pause_ps: int = 0
    paused_since_ps: int = NEVER  # if it was still paused at the end
    watchdog_trips: int = 0


@dataclass
class Microburst:
    """A time in which a port's queues were over their trigger."""

    start_ps: int
    end_ps: int
    peak_bytes: int = 0
    bytes_by_connection: dict[int, int] = field(default_factory=dict)


@dataclass
class PortRecord:
    queue: QueueRecord = _EMPTY_QUEUE
    priorities: dict[int, PriorityRecord] = field(default_factory=dict)
    over_kmin_ps: int = NEVER  # when a queue first was
    microbursts: list[Microburst] = field(default_factory=list)
    microburst_count: int = 0
    marking_peak_bytes: int = 0  # the deepest that the marker ever saw a queue
    ingress_peak_bytes: int = 0
    xoff_at_peak_bytes: int = 0
    pause_frames: int = 0  # XOFF, refresh and XON, sent by this port
    drops: dict[tuple[int, str], int] = field(default_factory=dict)  # by priority and cause

    @property
    def ce_marks(self) -> int:
        return sum(priority.ce_marks for priority in self.priorities.values())


@dataclass
class PacketAccounting:
    """Every packet that a NIC or a switch sent is delivered, dropped with a cause, or in flight at the end."""

    sent: int
    delivered: int
    dropped: int
    in_flight: int

    @property
    def lost(self) -> int:
        return self.sent - self.delivered - self.dropped - self.in_flight


@dataclass
class CaptureRecord:
    ports: list[str]
    drops_only: bool
    frames: int = 0
    end_ps: int = 0
    cut_short: bool = False
    ce_frame: int | None = None
    cnp_frame: int | None = None
    pause_frame: int | None = None
    pause_priority: int = 3


@dataclass(frozen=True)
class LearntRoute:
    leaf: str
    vni: int
    mac: str | None  # None if it says only that the VTEP has this VNI
    vtep: str


@dataclass
class Recording:
    window_start: Snapshot | None  # None if the run ended before its warm-up did, or its Poisson arrivals
    window_end: Snapshot  # the last sample, unless Poisson arrivals ended sooner
    samples: list[Snapshot]  # the last is the end of the run
    ports: list[PortRecord]
    flows: list[FlowStats]
    window_bytes: list[int]  # what each flow delivered in the window
    sampled_flows: list[int]  # those that snapshots cover
    cnps: int
    accounting: PacketAccounting
    jobs: list[JobStats] = field(default_factory=list)
    stalls: StallStats | None = None  # None unless links lose packets or fail
    stalled: bool = False  # nothing moved any more, for pauses
    capture: CaptureRecord | None = None
    learnt_routes: list[LearntRoute] | None = None  # None unless BGP ran
    fidelity: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the run is invalid
