"""What an engine hands back: raw counters and samples, in plain data. Metrics are derived from these alone."""

from dataclasses import dataclass, field

from emu.traffic.tally import Tally

DROP_CAUSES = ("headroom_full", "queue_limit", "buffer_full", "link_loss")


@dataclass
class Snapshot:
    """Running totals at one instant, by port or by followed flow."""

    time_ps: int
    wire_bytes: list[int]
    queue_byte_ps: list[float]  # the integral of the queue's depth over time
    queue_peak_bytes: list[int]  # no total: the deepest since the snapshot before
    paused_ps: list[int]
    delivered_bytes: list[int] = field(default_factory=list)
    controller_series: list[dict[str, float]] = field(default_factory=list)


@dataclass
class PortRecord:
    queue_p99_bytes: int = 0  # these two over the measured window
    queue_max_bytes: int = 0
    marking_peak_bytes: int = 0  # the deepest that the marker ever saw a queue
    ingress_peak_bytes: int = 0
    xoff_at_peak_bytes: int = 0
    pause_frames: int = 0  # XOFF, refresh and XON, sent by this port
    ce_marks: int = 0
    drops: dict[tuple[int, str], int] = field(default_factory=dict)  # by priority and cause


@dataclass
class Ledger:
    """Every packet that a NIC sent is delivered, dropped with a cause, or in flight at the end."""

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
    frames: int = 0
    end_ps: int = 0
    cut_short: bool = False
    ce_frame: int | None = None
    cnp_frame: int | None = None
    pause_frame: int | None = None


@dataclass
class Recording:
    window_start: Snapshot | None  # None if the run ended before its warm-up did
    samples: list[Snapshot]  # the last is the end of the run
    ports: list[PortRecord]
    flows: list[Tally]
    warmup_bytes: list[int]  # what each flow had delivered when the window opened
    followed_flows: list[int]  # those that snapshots cover
    cnps: int
    ledger: Ledger
    deadlocked: bool = False
    capture: CaptureRecord | None = None
    fidelity: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the run is invalid
