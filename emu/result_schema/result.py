"""The stored result. scripts/reference makes the manual's page of its keys from the docstrings of its records."""

from typing import Any

from pydantic import Field, model_validator

from emu.result_schema.fabric import LinkGroup, MicroburstEvent, PauseTree, PortResult, SwitchResult, TenantResult
from emu.result_schema.jobs import CollectiveResult, NcclLog, TrainingResult
from emu.result_schema.stored_model import StoredModel

RESULT_FORMAT = 1


class Summary(StoredModel):
    """Each of these can stand in an expectation, and is a column of a sweep.

    jain: (sum x)^2 / (n sum x^2) over all flows' goodput. It says little when flows differ in size
    goodput_gbps: Total payload delivered in order
    utilization, queue_mean_bytes, queue_p99_bytes, pause_fraction: Each the maximum over ports
    drops, ce_marks, cnps, pause_frames, retransmits, resent_bytes, out_of_order, watchdog_trips: Totals
    unfinished: Flows that have a size and did not finish, and flows of any kind that gave up or were `cut_off`
    fct_mean_us, fct_p99_us, slowdown_mean, slowdown_p50, slowdown_p99: Over flows that have a size, but for those
        `in_warmup`. Percentiles are by nearest rank, and an unfinished flow ranks last. `null` if they would depend on
        the time of one
    notification_us: From when a queue first passed its Kmin, to the first cut of a rate or window
    iops, latency_us, latency_p50_us, latency_p99_us, latency_p999_us: As for a flow, over all of them
    stalled_us: Where links fail or lose packets, the time in which any connection was [stalled](../background/routing.md#failure)
    recovery_us: The longest stall. `null` if a connection gave up, or had stood for two round trips when the run ended
    collective_time_us, busbw_gbytes_s: Without training, the means over `collectives`. `null` if a job did not finish
    message_latency_us: The quickest that any message of a job went from one host's software to another's
    step_time_us, gpu_utilization, samples_per_s, job_hours: As in `training`
    """

    jain: float | None
    goodput_gbps: float | None
    utilization: float | None
    queue_mean_bytes: float | None
    queue_p99_bytes: int | None
    pause_fraction: float | None
    drops: int
    ce_marks: int
    cnps: int
    pause_frames: int
    retransmits: int
    unfinished: int
    fct_mean_us: float | None
    fct_p99_us: float | None
    slowdown_mean: float | None
    slowdown_p50: float | None
    slowdown_p99: float | None
    resent_bytes: int | None = None
    watchdog_trips: int = 0
    notification_us: float | None = None
    iops: float | None = None
    latency_us: float | None = None
    latency_p50_us: float | None = None
    latency_p99_us: float | None = None
    latency_p999_us: float | None = None
    out_of_order: int | None = None
    stalled_us: float | None = None
    recovery_us: float | None = None
    collective_time_us: float | None = None
    busbw_gbytes_s: float | None = None
    message_latency_us: float | None = None
    step_time_us: float | None = None
    gpu_utilization: float | None = None
    samples_per_s: float | None = None
    job_hours: float | None = None


class FlowResult(StoredModel):
    """A row sums a flow's queue pairs. A job has a row per pair of ranks whose messages cross the fabric.

    name, src, dst, size_bytes, start_us, cc, qps: As planned
    entry: The position in `traffic` of the entry that made it, from 0
    path: The first queue pair's, as ECMP would give it
    goodput_gbps, share: Payload over the whole window, and its part of all goodput
    fct_us: From the start until the last ACK arrives, or a READ's last response
    ideal_fct_us, slowdown: The same [alone in the fabric](../reference/metrics.md#the-ideal-time), and `fct_us` over that
    delivered_bytes, retransmits, resent_bytes, timeouts, ce_received, cnps_received: Counts
    rate_cuts: Falls of the rate or the window
    out_of_order: Packets that came while an earlier one was missing
    naks: Gaps that the receiver reported, or for a READ asked for again
    base_rtt_us: The round trip of a full packet and its ACK, in an empty fabric
    stalled_us: The sum of its connections' stalls
    failed: It ran out of retries, or none of a `probe`'s frames arrived
    cut_off: It has no size, and was [dead at the end](../reference/metrics.md#unfinished-flows) with retries left
    in_warmup: It [arrived in the warmup](../reference/metrics.md#what-is-measured), and so is left out of the summary's times
    latency_us, latency_p50_us, latency_p99_us, latency_p999_us: The mean, and percentiles within 1%, in the window. For
        `storage`, from posting a command to its completion. For a `probe`, from first bit out to first bit in, cables
        included
    iops, frame_bytes: Of `storage`, and of a `probe`
    """

    name: str
    src: str
    dst: str
    path: list[str]
    cc: str
    qps: int
    size_bytes: int | None
    start_us: float
    goodput_gbps: float | None
    share: float | None
    fct_us: float | None
    ideal_fct_us: float | None
    slowdown: float | None
    delivered_bytes: int
    retransmits: int
    timeouts: int
    ce_received: int
    cnps_received: int
    rate_cuts: int
    failed: bool
    entry: int | None = None
    resent_bytes: int | None = None
    frame_bytes: int | None = None
    iops: float | None = None
    latency_us: float | None = None
    latency_p50_us: float | None = None
    latency_p99_us: float | None = None
    latency_p999_us: float | None = None
    out_of_order: int | None = None
    stalled_us: float | None = None
    in_warmup: bool = False
    cut_off: bool = False
    naks: int | None = None
    base_rtt_us: float | None = None


class PublishedComparison(StoredModel):
    """Someone else's published figure, and ours.

    what, figure, theirs, source: As in the scenario
    ours: The figure's value
    """

    what: str
    figure: str
    ours: float | None
    theirs: str
    source: str


class SizeClass(StoredModel):
    """The slowdown of flows by size, without those that arrived in the warmup.

    up_to_bytes, flows: Each row covers one decade: `up_to_bytes: 10000` holds flows of 1,001 to 10,000 bytes
    unfinished: How many of those did not finish
    p50, p95, p99: Percentiles. An unfinished flow ranks last, and one that falls on it is `null`
    """

    up_to_bytes: int
    flows: int
    p50: float | None
    p95: float | None
    p99: float | None
    unfinished: int = 0


class PacketCounts(StoredModel):
    """Each is counted on its own.

    sent, delivered, dropped, in_flight: The first is the sum of the others in a valid run
    """

    sent: int
    delivered: int
    dropped: int
    in_flight: int


class ExpectationResult(StoredModel):
    """One expectation.

    expect, found: Its text, and the values of its figures
    met: `null` if it speaks of a variant that was not run
    """

    expect: str
    met: bool | None
    found: str


class CaptureResult(StoredModel):
    """If the run was captured.

    file, ports, frames, drops_only: What it holds
    cut_short_at_us: When it reached its limit
    ce_frame, cnp_frame, pause_frame, pause_priority: The numbers of a marked frame, its CNP and a pause, and that one's
        priority
    """

    file: str
    ports: list[str]
    frames: int
    cut_short_at_us: float | None
    ce_frame: int | None
    cnp_frame: int | None
    pause_frame: int | None
    pause_priority: int = 3
    drops_only: bool = False


class Series(StoredModel):
    """Up to 500 samples. Each value covers the time since the one before, and a series that is zero throughout is left
    out.

    start_us, time_us: The start of the first sample, and the end of each
    flows, ports: By name and figure, for the 128 largest flows and the 256 most loaded ports
    """

    start_us: float
    time_us: list[float]
    flows: dict[str, dict[str, list[float | None]]]
    ports: dict[str, dict[str, list[float]]]


class Run(StoredModel):
    """Rates, queues and pause time cover `window_us`. Counts cover the whole run.

    variant, engine, seed: Which run it is
    valid, faults: False, with the reasons, if the machine fell behind or the emulator itself lost a packet
    passed, expectations: Whether all were met, and no traffic was left unfinished unless one speaks of that
    window_us: From the end of the warmup, or the first flow's start if that is later, to the end of the run or
        [of Poisson arrivals](../reference/metrics.md#what-is-measured)
    end_us: When the run ended
    explanation: Sentences derived from the counters
    summary, flows, ports, switches, link_groups, slowdown_by_size, collectives, training, tenants: See below
    packets, events, pause_trees, published, capture, series: See below
    deadlock: The ports of a cycle that were all stuck at the end
    fidelity: On `netns`: see [Validity](../background/model.md#validity)
    scenario: Every setting, as a scenario file would hold it
    """

    variant: str
    engine: str
    seed: int
    valid: bool
    faults: list[str]
    window_us: tuple[float, float]
    end_us: float = 0.0
    summary: Summary
    flows: list[FlowResult]
    ports: list[PortResult]
    slowdown_by_size: list[SizeClass]
    switches: list[SwitchResult]
    packets: PacketCounts
    fidelity: dict[str, int | float] | None
    link_groups: list[LinkGroup] = Field(default_factory=list)
    events: list[MicroburstEvent] = Field(default_factory=list)
    pause_trees: list[PauseTree] = Field(default_factory=list)
    deadlock: list[str] | None = None
    tenants: list[TenantResult] = Field(default_factory=list)
    collectives: list[CollectiveResult] = Field(default_factory=list)
    training: TrainingResult | None = None
    published: list[PublishedComparison] = Field(default_factory=list)
    explanation: list[str] = Field(default_factory=list)
    expectations: list[ExpectationResult] = Field(default_factory=list)
    passed: bool = True
    capture: CaptureResult | None = None
    scenario: dict[str, Any]
    series: Series

    @model_validator(mode="after")
    def _check_whole(self) -> "Run":
        self.end_us = self.end_us or self.window_us[1]  # a result that lacks the key was measured to its end
        nodes = {port.node for port in self.ports}
        switches = {port.node for port in self.ports if port.slice is not None}
        has_traffic = self.flows or self.collectives or self.training
        if (
            not has_traffic
            or nodes != {port.peer for port in self.ports}
            or switches != {s.name for s in self.switches}
        ):
            raise ValueError("its flows, ports and switches do not fit together")
        lengths = {len(values) for flow in self.series.flows.values() for values in flow.values()}
        lengths |= {len(values) for port in self.series.ports.values() for values in port.values()}
        if lengths - {len(self.series.time_us)}:
            raise ValueError("its series differ in length")
        return self


class RoceMarking(StoredModel):
    """What marks the first RoCE flow's class.

    priority: That class
    ports: For each switch port, Kmin and Kmax in bytes and Pmax, or `null` if it does not mark that class
    changed_keys: The keys below `switch` that the variant or `--set` gave
    """

    priority: int
    ports: dict[str, tuple[int, int, float] | None]
    changed_keys: list[str] = Field(default_factory=list)


class StoredResult(StoredModel):
    """What `--json` prints is less: `format`, `complete`, and `runs` without their `scenario` and `series`.

    format: 1
    name, description, created, versions: Of the scenario, the time in UTC, and of emu, Python, the kernel and libraries
    plugins: The source of each controller of your own
    imports: What was read from each [configuration file](../guides/import.md)
    nccl_log: What `emu nccl --against` read
    complete: False if the command was interrupted, killed or failed before its last run. A run with an expectation that
        was never checked has then not `passed`
    variants: Those that were to be run
    roce_marking: For each variant, what `emu export` writes
    runs: One per variant, engine and seed
    """

    format: int = Field(default=RESULT_FORMAT, ge=1)
    name: str
    description: str
    created: str
    versions: dict[str, str]
    plugins: dict[str, str] = Field(default_factory=dict)
    imports: list[dict[str, Any]] = Field(default_factory=list)
    nccl_log: NcclLog | None = None
    complete: bool = False
    variants: list[str] = Field(default_factory=list)
    roce_marking: dict[str, RoceMarking] = Field(default_factory=dict)
    runs: list[Run]

    def settled(self) -> "StoredResult":
        """As it stands if no more runs come."""
        if self.complete:
            return self
        runs = [
            run.model_copy(update={"passed": run.passed and all(each.met for each in run.expectations)})
            for run in self.runs
        ]
        return self.model_copy(update={"runs": runs})

    @property
    def incomplete_notice(self) -> str | None:
        if self.complete:
            return None
        missing = [name for name in self.variants if all(run.variant != name for run in self.runs)]
        return (
            "This result is incomplete: the command was stopped before its last run."
            + f" Not run: {', '.join(missing)}." * bool(missing)
            + " Expectations that were never checked are not met."
        )
