"""What check, sweep and tune store. The keys are a contract: add to them, with defaults, and rename nothing."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from emu.plan.model import Plan
from emu.result_schema.result import StoredResult
from emu.result_schema.stored_model import StoredModel
from emu.results.storage import RESULT_FILE, load_record, load_result
from emu.studies.connections import typical_connection

Grade = Literal["pass", "warn", "fail"]
Goal = Literal["any", "busbw", "step-time", "queue"]  # `queue` is in tunings of the first release only
Kind = Literal["own", "victim", "incast", "bursts", "alltoall", "poisson", "two-flows"]
GRADES: tuple[Grade, ...] = ("pass", "warn", "fail")


class Study(StoredModel):
    file: ClassVar[str]
    format: int = Field(default=1, ge=1)
    name: str
    created: str
    versions: dict[str, str]
    imports: list[dict[str, Any]] = Field(default_factory=list)


class Thresholds(StoredModel):
    kmin_bytes: int
    kmax_bytes: int
    pmax: float


def thresholds_by_port(plan: Plan) -> dict[str, Thresholds | None]:
    """Those that mark RoCE's class at each switch port, by the port's name, such as leaf1>h3."""
    nic = typical_connection(plan).nic
    markers = {port.name: port.marker_of(nic) for port in plan.ports if port.switch}
    return {
        name: Thresholds(kmin_bytes=each.kmin_bytes, kmax_bytes=each.kmax_bytes, pmax=each.pmax) if each else None
        for name, each in markers.items()
    }


def thresholds_by_switch(plan: Plan) -> dict[str, Thresholds | None]:
    """Those of each switch's first port."""
    by_port = thresholds_by_port(plan)
    return {port.node: by_port[port.name] for port in reversed(plan.ports) if port.switch}


class Evidence(StoredModel):
    header: list[str]
    rows: list[list[str]]


class Finding(StoredModel):
    name: str
    question: str
    by: Literal["formula", "experiment"]
    verdict: Grade
    finding: str
    remedy: str | None = None
    rests_on_assumed_buffer: bool = False
    figures: dict[str, Any] = Field(default_factory=dict)
    evidence: Evidence | None = None


class Measurement(StoredModel):
    """One figure that users feel. See `metrics.py` for the names."""

    part: str  # a traffic entry or a size; empty if the workload has only one part
    metric: str
    values: list[float]  # per seed


class Performance(StoredModel):
    """Of one workload, over several seeds: the mean, and the range."""

    scenario: str  # the workload's name
    kind: Kind = "own"
    engine: str
    seeds: list[int]
    measurements: list[Measurement] = Field(default_factory=list)
    goodput_gbps: float
    utilization: float
    utilization_range: tuple[float, float]
    queue_p99_bytes: float
    queue_p99_range_bytes: tuple[float, float]
    pause_fraction: float
    pause_frames: float
    drops: float
    unfinished: float
    jain: float | None
    busbw_gbytes_s: float | None = None
    step_time_us: float | None = None


class Difference(StoredModel):
    """One figure under two sets of values, as means over the same seeds."""

    workload: str
    kind: Kind
    part: str
    metric: str
    before: float
    after: float
    loss: float  # the relative change, positive if it is for the worse
    standard_error: float  # of the loss
    seeds: int


class Assessment(StoredModel):
    """Of one configuration."""

    verdict: Grade
    checks: list[Finding]
    notes: list[str]
    thresholds: dict[str, Thresholds | None]  # by switch
    port_thresholds: dict[str, Thresholds | None] = Field(default_factory=dict)  # by port; the first release had none
    scenario: dict[str, Any] | None  # None if no switch can be built as it says
    changed_keys: list[str] = Field(default_factory=list)  # those below `switch` that the variant or --set gave
    workloads: list[Performance] = Field(default_factory=list)


class Proposal(Assessment):
    imports: list[dict[str, Any]]
    differences: list[Difference] = Field(default_factory=list)  # from today


class Check(Study, Assessment):
    file: ClassVar[str] = "check.json"
    variant: str
    engine: str
    seeds: list[int]
    own_traffic_only: bool = False
    proposed: Proposal | None = None

    @property
    def deciding(self) -> Assessment:
        return self.proposed or self


class Sweep(Study):
    file: ClassVar[str] = "sweep.json"
    fingerprint: str  # of all that the points share
    variant: str
    keys: list[str]
    rows: list[dict[str, Any]]
    points: int = 0  # of the whole grid; the first release did not store it

    @property
    def incomplete_notice(self) -> str | None:
        if len(self.rows) >= self.points:
            return None
        return f"This sweep is incomplete: it holds {len(self.rows):,} of {self.points:,} points."


class Trial(StoredModel):
    settings: dict[str, str]  # as --set takes them
    performance: list[Performance]
    on_front: bool = False
    thresholds: dict[str, Thresholds] = Field(default_factory=dict)  # those that it changes, by tier and port speed
    published_as: str | None = None
    turns_ecn_off: bool = False
    rejected_because: str | None = None


class Confirmation(StoredModel):
    present: Performance
    candidate: Performance
    faults: list[str]


class Tuning(Study):
    file: ClassVar[str] = "tune.json"
    goal: Goal = "queue"
    own_traffic_only: bool = False
    outcome: Literal["better", "nothing-better", "not-confirmed"]
    conclusion: list[str]
    thresholds: dict[str, Thresholds | None]  # the present ones, by switch
    port_thresholds: dict[str, Thresholds | None] = Field(default_factory=dict)  # the present ones, by port
    recommended: Thresholds | None  # None too if ports are to have different values
    recommended_by_port: dict[str, Thresholds | None] = Field(default_factory=dict)  # for every port, changed or not
    settings: dict[str, str]  # all that is recommended, as --set takes it
    present: Trial
    trials: list[Trial]
    confirmations: list[Confirmation]
    differences: list[Difference] = Field(default_factory=list)  # of the last confirmation on sim
    cures: str | None = None  # the harm for which the recommended values may slow other workloads
    pool_bytes: int
    priority: int

    @property
    def ran_no_workloads(self) -> bool:
        """True of the first release's tunings, which sought a short queue on the scenario's own traffic."""
        return not self.port_thresholds


_STUDIES: tuple[type[Check | Sweep | Tuning], ...] = (Check, Sweep, Tuning)


def load_any(path: Path) -> Check | Sweep | Tuning | StoredResult:
    """Whatever a command stored in this folder, or in this file."""
    for study in _STUDIES:
        if path.name == study.file or (not (path / RESULT_FILE).exists() and (path / study.file).exists()):
            return load_record(study, path if path.name == study.file else path / study.file)
    return load_result(path)
