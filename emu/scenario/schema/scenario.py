"""The top-level keys of a scenario."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from emu.scenario import units
from emu.scenario.fields import (
    FieldError,
    Name,
    Period,
    SchemaModel,
    Text,
    Time,
    as_list,
    count,
)
from emu.scenario.patterns import PATTERNS
from emu.scenario.patterns.base import TrafficEntry
from emu.scenario.schema.fabric import TOPOLOGY_FILE_KEYS, Fabric
from emu.scenario.schema.faults import FAULT_KINDS, Fault
from emu.scenario.schema.nic import Nic
from emu.scenario.schema.server import Server
from emu.scenario.schema.switch import Switch
from emu.scenario.units import exact_time

SCENARIO_FORMAT = 1


def _parse_format(value: object) -> int:
    if units.parse_count(value) != SCENARIO_FORMAT:
        raise ValueError(f"this release reads format {SCENARIO_FORMAT}, not {value}: upgrade emu")
    return SCENARIO_FORMAT


class PublishedFigure(SchemaModel):
    """A figure that someone else has published. The report shows it beside emu's own, and it has no effect on the run.

    what: A title for the figure
    figure: The result to show beside it, named as in an expectation. It may be a ratio of two, such as
        `goodput_gbps / variants.ecmp.goodput_gbps`
    theirs: The published value, as free text
    source: Who published it
    """

    what: Text
    figure: Text
    theirs: Text
    source: Text


class Scenario(SchemaModel):
    """Only `fabric` and `traffic` are required.

    format: The version of the scenario format
    name: The scenario's name. Default: the file's name
    description: A text that `emu list` and the report show
    duration: How long the run lasts in the fabric's own time, such as `10ms`. Default: until all traffic has finished
    warmup: A time at the start that is left out when rates, queues and pauses are
        [measured](../reference/metrics.md#what-is-measured). Completion times normally leave out the `poisson`, `burst`
        and `trace` flows that start in it
    seed: The seed of every random choice, such as the paths of flows, random traffic and congestion marks
    fabric: The hosts, switches and links
    switch: The settings of every switch
    nic: The settings of every NIC
    server: The GPU servers that collectives and training run on
    overrides: Different `switch` or `nic` [settings for some nodes or ports](../guides/scenarios.md#overrides), such as
        `{where: spine, switch.buffer: 32MB}`
    traffic: The traffic to send: one entry, or a list of entries
    faults: What goes wrong during the run: one entry, or a list of entries
    expect: [Conditions](../guides/scenarios.md#expect) that the results must meet for the run to pass, such as
        `drops == 0`
    published: Figures from papers or other sources, which the report shows beside the run's own
    variants: Versions of the scenario to run and compare: a map from each variant's name to the dotted keys that it
        changes, such as `{pfc-only: {switch.ecn: off}}`
    """

    format: Annotated[int, BeforeValidator(_parse_format)] = SCENARIO_FORMAT
    name: Name
    description: Text = ""
    duration: Period | None = None
    warmup: Time = 0
    seed: Annotated[int, count(0, 2**63 - 1)] = 1
    fabric: Fabric
    switch: Switch = Switch()
    nic: Nic = Nic()
    server: Server = Server()
    overrides: Annotated[list[dict[str, Any]], BeforeValidator(as_list)] = Field(default_factory=list)
    traffic: Annotated[list[Annotated[TrafficEntry, PATTERNS]], BeforeValidator(as_list)]
    faults: Annotated[list[Annotated[Fault, FAULT_KINDS]], BeforeValidator(as_list)] = Field(default_factory=list)
    expect: Annotated[list[Text], BeforeValidator(as_list)] = Field(default_factory=list)
    published: Annotated[list[PublishedFigure], BeforeValidator(as_list)] = Field(default_factory=list)
    variants: None = None  # ScenarioSource removes it; it is listed so that a misspelling gets a hint

    @model_validator(mode="after")
    def _check_times(self) -> "Scenario":
        if self.duration is not None and self.warmup >= self.duration:
            raise FieldError(
                f"the warmup ({exact_time(self.warmup)}) leaves nothing of the duration ({exact_time(self.duration)}) "
                "to measure: shorten the warmup or lengthen the duration",
                ("warmup",),
                ("duration",),
            )
        return self

    def as_document(self) -> dict[str, Any]:
        """Every setting, as a scenario file would hold it."""
        document = self.model_dump(mode="json", by_alias=True)
        if self.fabric.file is not None:
            document["fabric"] |= dict.fromkeys(TOPOLOGY_FILE_KEYS)
        for entry in document["traffic"]:
            if entry["transport"] == "tcp":
                del entry["verb"]  # TCP refuses this key
        return _without_nulls(document)  # type: ignore[no-any-return]


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(child) for child in value] if isinstance(value, list) else value
