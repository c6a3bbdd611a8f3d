"""tune.json: what `emu tune` stores."""

from typing import ClassVar, Literal

from pydantic import Field

from emu.result_schema.stored_model import StoredModel
from emu.studies.schema.performance import Difference, Performance
from emu.studies.schema.study import Study, Thresholds

TuneGoal = Literal["any", "busbw", "step-time", "queue"]  # `queue` is in tunings of the first release only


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


class TuneResult(Study):
    file: ClassVar[str] = "tune.json"
    goal: TuneGoal = "queue"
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
