"""What the traffic counts: per flow, summed over its connections, and per job."""

from collections import Counter
from dataclasses import dataclass, field

from emu.core import histogram
from emu.core.time import NANOSECOND, NEVER


@dataclass
class LatencyHistogram:
    """Of the operations or frames that ended in the measured window, in memory that does not grow with their number."""

    count: int = 0
    total_ps: int = 0
    weights: Counter[int] = field(default_factory=Counter)  # by the histogram's bucket of nanoseconds

    def add(self, latency_ps: int) -> None:
        self.count += 1
        self.total_ps += latency_ps
        self.weights[histogram.bucket_of(latency_ps // NANOSECOND)] += 1

    def joined(self, other: "LatencyHistogram | None") -> "LatencyHistogram":
        other = other or LatencyHistogram()
        return LatencyHistogram(self.count + other.count, self.total_ps + other.total_ps, self.weights + other.weights)

    def percentile_ps(self, fraction: float) -> int:
        weights = [self.weights[bucket] for bucket in range(max(self.weights, default=0) + 1)]
        return histogram.percentile(weights, fraction) * NANOSECOND


@dataclass(slots=True)
class FlowStats:
    unfinished_connections: int
    last_end_ps: int = 0
    failed: bool = False
    window_closed: bool = False  # when one of its connections ended, or the run did
    delivered_bytes: int = 0
    retransmits: int = 0
    resent_bytes: int = 0
    timeouts: int = 0
    out_of_order: int = 0
    naks: int = 0
    ce_received: int = 0
    cnps_received: int = 0
    rate_cuts: int = 0
    first_cut_ps: int = NEVER
    latencies: LatencyHistogram | None = None


@dataclass
class StallStats:
    longest_ps: int = 0
    all_ended: bool = True  # else a connection gave up, or was still stalled at the end
    total_ps: int = 0  # in which any connection was stalled
    by_flow_ps: Counter[int] = field(default_factory=Counter)  # summed over its connections


@dataclass
class JobStats:
    end_ps: int | None  # None if it did not finish
    rounds: list[int]  # per collective: how often it was completed,
    total_ps: list[int]  # and the time that those took
    min_message_latency_ps: int | None  # of those that crossed the fabric
