"""What an engine returns: raw counters and samples, as plain data. Every result is computed from these and the Plan.

The *window* is the measurement window: from the end of the warmup to the end of the run, or of its Poisson arrivals.
"""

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
    """Running totals of one priority at one port."""

    wire_bytes: int = 0
    queue_byte_ps: float = 0.0
    paused_ps: int = 0


@dataclass
class Snapshot:
    """Running totals at one instant. The lists are indexed by port, except the last two, which are by sampled flow."""

    time_ps: int
    wire_bytes: list[int]
    queue_byte_ps: list[float]  # the integral of the queue's depth over time
    queue_peak_bytes: list[int]  # not a total: the greatest depth since the previous snapshot
    paused_ps: list[int]
    # By port and priority. Only the snapshots at the window's two ends, and the last one, have these.
    priorities: dict[tuple[int, int], PriorityTotals] = field(default_factory=dict)
    delivered_bytes: list[int] = field(default_factory=list)
    controller_series: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class LiveSample:
    """A snapshot of a run that is still going, for the live view and the shell."""

    flows: list[int]  # the flows that the snapshot covers
    snapshot: Snapshot


@dataclass(frozen=True, slots=True)
class QueueRecord:
    """The depth of one queue during the window."""

    p99_bytes: int = 0
    max_bytes: int = 0
    # Pairs of a depth, and the fraction of the time spent below that depth and not below the previous one.
    histogram: tuple[tuple[int, float], ...] = ()

    @classmethod
    def from_histogram(cls, weights: Sequence[int], max_bytes: int) -> "QueueRecord":
        """`weights` holds the time spent in each bucket of `core.histogram`."""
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
    paused_since_ps: int = NEVER  # when its pause began, if the priority was still paused at the end
    watchdog_trips: int = 0


@dataclass
class Microburst:
    """A period in which a port's queues were deeper than `switch.queue_trigger`."""

    start_ps: int
    end_ps: int
    peak_bytes: int = 0
    bytes_by_connection: dict[int, int] = field(default_factory=dict)


@dataclass
class PortRecord:
    queue: QueueRecord = _EMPTY_QUEUE
    priorities: dict[int, PriorityRecord] = field(default_factory=dict)
    over_kmin_ps: int = NEVER  # when one of its queues first rose above Kmin
    microbursts: list[Microburst] = field(default_factory=list)
    microburst_count: int = 0  # including those that the list has no room for
    marking_peak_bytes: int = 0  # the greatest queue depth at a marking decision
    ingress_peak_bytes: int = 0  # the most that the switch buffered from this port, in one lossless priority
    xoff_at_peak_bytes: int = 0  # the XOFF threshold at that moment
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
        """The packets that are not accounted for. The run is invalid unless this is zero."""
        return self.sent - self.delivered - self.dropped - self.in_flight


@dataclass
class CaptureRecord:
    """What a capture file holds, and the numbers of a marked frame, its CNP and a pause frame in it."""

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
    """An EVPN route that BGP installed on a leaf."""

    leaf: str
    vni: int
    mac: str | None  # None if the route says only that the VTEP has this VNI
    vtep: str


@dataclass
class Recording:
    window_start: Snapshot | None  # None if the run, or its Poisson arrivals, ended during the warmup
    window_end: Snapshot  # the last sample, unless Poisson arrivals ended sooner
    samples: list[Snapshot]  # the last is the end of the run
    ports: list[PortRecord]
    flows: list[FlowStats]
    window_delivered_bytes: list[int]  # by flow
    sampled_flows: list[int]  # the flows that the snapshots cover
    cnps: int
    accounting: PacketAccounting
    jobs: list[JobStats] = field(default_factory=list)
    stalls: StallStats | None = None  # None unless links lose packets or fail
    ended_in_standstill: bool = False  # pauses had stopped all traffic for good
    capture: CaptureRecord | None = None
    learnt_routes: list[LearntRoute] | None = None  # None unless BGP ran
    fidelity: dict[str, float] = field(default_factory=dict)
    invalid_reasons: list[str] = field(default_factory=list)  # empty if the run is valid
