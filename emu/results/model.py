"""The stored result. Its keys are a contract: add to them, with defaults, and rename nothing."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

RESULT_FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")  # keys that a later release added survive a round trip


class Summary(_Record):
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


class FlowResult(_Record):
    name: str
    src: str
    dst: str
    path: list[str]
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


class Drop(_Record):
    priority: int
    cause: str
    packets: int


class PortResult(_Record):
    node: str
    peer: str
    rate_gbps: float
    utilization: float | None
    sent_bytes: int
    queue_mean_bytes: float | None
    queue_p99_bytes: int | None
    queue_max_bytes: int | None
    pause_fraction: float | None
    drops: int
    drop_causes: list[Drop]
    ce_marks: int
    pause_frames: int
    ingress_peak_bytes: int | None
    slice: int | None
    kmin_bytes: int | None
    kmax_bytes: int | None
    xoff_bytes: int | None
    headroom_bytes: int | None
    queue_at_xoff_bytes: int | None

    @property
    def name(self) -> str:
        return f"{self.node}>{self.peer}"


class SwitchResult(_Record):
    name: str
    buffer_bytes: int
    pool_bytes: list[int]


class PacketCounts(_Record):
    sent: int
    delivered: int
    dropped: int
    in_flight: int


class Verdict(_Record):
    expect: str
    met: bool | None  # None if it speaks of a variant that was not run
    found: str


class CaptureResult(_Record):
    file: str
    ports: list[str]
    frames: int
    cut_short_at_us: float | None
    ce_frame: int | None
    cnp_frame: int | None
    pause_frame: int | None


class Series(_Record):
    """Each value covers the time since the one before. A series that is zero throughout is left out."""

    start_us: float
    time_us: list[float]
    flows: dict[str, dict[str, list[float | None]]]
    ports: dict[str, dict[str, list[float]]]


class Run(_Record):
    variant: str
    engine: str
    seed: int
    valid: bool
    faults: list[str]
    window_us: tuple[float, float]
    summary: Summary
    flows: list[FlowResult]
    ports: list[PortResult]
    switches: list[SwitchResult]
    packets: PacketCounts
    fidelity: dict[str, int | float] | None
    explanation: list[str] = Field(default_factory=list)
    expectations: list[Verdict] = Field(default_factory=list)
    passed: bool = True
    capture: CaptureResult | None = None
    scenario: dict[str, Any]
    series: Series


class Result(_Record):
    format: int = RESULT_FORMAT
    name: str
    description: str
    created: str
    versions: dict[str, str]
    complete: bool = False  # False while runs are still to come, as after Ctrl-C
    runs: list[Run]

    def brief(self) -> dict[str, Any]:
        """What `--json` prints."""
        runs = [run.model_dump(mode="json", exclude={"scenario", "series"}) for run in self.runs]
        return {"format": self.format, "runs": runs}

    def labels(self) -> list[str]:
        """A name for each run, with as much as tells it from the others."""
        engines, seeds = {run.engine for run in self.runs}, {(run.variant, run.seed) for run in self.runs}
        several_seeds = len(seeds) > len({run.variant for run in self.runs})
        return [
            " ".join([run.variant, *[run.engine] * (len(engines) > 1), *[f"seed {run.seed}"] * several_seeds])
            for run in self.runs
        ]
