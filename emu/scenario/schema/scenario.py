"""The keys of a scenario, with their defaults. Times are picoseconds, sizes bytes and rates bits a second."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from emu.core.time import MICROSECOND, MILLISECOND
from emu.scenario import fields, limits, units
from emu.scenario.algorithms import read_algorithm
from emu.scenario.fields import (
    Cable,
    Delay,
    Dscp,
    FieldError,
    LinkEnds,
    Name,
    NodeName,
    Period,
    Priority,
    Probability,
    Rate,
    SchemaModel,
    Text,
    Time,
    as_list,
    choice,
    count,
    parse_node_pair,
)
from emu.scenario.patterns import PATTERNS
from emu.scenario.patterns.base import TrafficEntry
from emu.scenario.patterns.transport import AlgorithmSetting
from emu.scenario.schema.faults import FAULT_KINDS, Fault
from emu.scenario.schema.server import Server
from emu.scenario.schema.switch import Switch
from emu.scenario.units import exact_time

SCENARIO_FORMAT = 1
DEFAULT_DSCP = 26
DEFAULT_CNP_DSCP = 48
_SET_BY_A_FILE = ("rate", "uplink_rate", "oversubscription", "delay", "cable", "loss")
_MTUS = (256, 512, 1024, 2048, 4096)


def _read_mtu(value: object) -> int:
    mtu_bytes = units.parse_size(value)
    if mtu_bytes not in _MTUS:
        fitting = fields.nearest(mtu_bytes, _MTUS)
        raise ValueError(f"this is RoCE's payload size, one of {', '.join(map(str, _MTUS))}: did you mean {fitting}?")
    return mtu_bytes


def _read_format(value: object) -> int:
    if units.parse_count(value) != SCENARIO_FORMAT:
        raise ValueError(f"this release reads format {SCENARIO_FORMAT}, not {value}: upgrade emu")
    return SCENARIO_FORMAT


_INHERIT = fields.or_word("inherit")


class Vxlan(SchemaModel):
    """The tunnel from NIC to NIC.

    vni: Of every frame
    outer_dscp: A number hides the packet's own DSCP from the switches
    """

    vni: Annotated[int, count(1, 2**24 - 1)] = 100
    outer_dscp: Annotated[Dscp | None, _INHERIT[0], _INHERIT[1]] = None


class Tenant(SchemaModel):
    """Traffic between two tenants is refused.

    hosts: Names and ranges. The Nth listed is 198.18.128.N, with MAC 02:01:00:00:00:NN, in every tenant
    vni: The lowest free one from 100 unless given
    """

    hosts: Any
    vni: Annotated[int, count(1, 2**24 - 1)] | None = None


class LinkSettings(SchemaModel):
    """In `fabric.links`, a pair of nodes may be followed by a map of these.

    between: Two ends, each a node, a range, a tier or a pattern: `[leaf1, "spine*"]`
    rate: As for the fabric
    delay: As for the fabric
    cable: As for the fabric
    loss: As for the fabric
    """

    between: LinkEnds
    rate: Rate | None = None
    delay: Delay | None = None
    cable: Cable | None = None
    loss: Probability | None = None

    @model_validator(mode="after")
    def _check_length(self) -> "LinkSettings":
        fields.refuse_both(self, "delay", "cable")
        return self


class ListedLink(LinkSettings):
    """`[h1, s1]`, or with settings of its own `[h1, s1, {rate: 25Gbps}]`."""

    between: Annotated[tuple[NodeName, NodeName], BeforeValidator(parse_node_pair)]

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, list) and len(data) == 3 and isinstance(data[2], dict):
            return data[2] | {"between": data[:2]}
        return data if isinstance(data, dict) else {"between": parse_node_pair(data)}


class Fabric(SchemaModel):
    """Give one of four shapes: a leaf-spine, `fat_tree`, `links` or `file`. A node named `hN` is a host, and has one
    link. Any other name is a switch.

    leaves: `leaf1` and on. One, or as many as `hosts_per_leaf` has numbers, unless given
    spines: `spine1` and on. One if there are several leaves, unless given
    hosts_per_leaf: One number, or one per leaf
    fat_tree: k of a three-tier tree: k^3/4 hosts under `edgeN`, `aggN` and `coreN`
    links: Any graph: `[[h1, s1], [s1, s2, {rate: 400G, delay: 2us, loss: 0.1%}]]`
    file: A topology file of the ns-3 RDMA model. Node N becomes `hN` or `sN`. Only `per_link` changes its links
    rate: Of the links to hosts
    uplink_rate: Of the links between switches: `rate` unless given
    oversubscription: Instead of that: `3` or `3:1` slows those links until an edge switch has this ratio
    parallel_links: Per pair of switches, each a choice of its own for routing
    delay: Per link, one way: 1us unless given
    cable: Instead of that, a length such as `30m`, at 5.05 ns a metre
    loss: The chance that a link loses a packet. Pause frames are spared
    per_link: Other settings for some links
    cabling: `rail` gives each leaf the same GPU of `hosts_per_leaf` servers, so leaves come in sets of `server.gpus`
    routing: How a switch [chooses](../background/routing.md) among shortest paths
    flowlet_gap: Unless under ECMP, a connection keeps its port at a switch until it has been silent there for so long
    overlay: Under `vxlan` the NIC encapsulates, and under [`evpn`](../background/evpn.md) the leaf
    vxlan: For `overlay: vxlan`
    tenants: For `overlay: evpn`, by name. Each host is in exactly one. Unless given, all are in `default`
    """

    leaves: Annotated[int, count(1, limits.MAX_NODES)] | None = None
    spines: Annotated[int, count(0, limits.MAX_NODES)] | None = None
    hosts_per_leaf: Annotated[list[Annotated[int, count(0, limits.MAX_NODES)]], BeforeValidator(as_list)] | None = None
    fat_tree: Annotated[int, count(2, limits.MAX_NODES)] | None = None
    links: list[ListedLink] | None = None
    file: Text | None = None
    rate: Rate = 100 * 10**9
    uplink_rate: Rate | None = None
    oversubscription: Annotated[float, fields.bounded(units.parse_ratio, 0.01, 1000)] | None = None
    parallel_links: Annotated[int, count(1, 256)] = 1
    delay: Delay | None = None
    cable: Cable | None = None
    loss: Probability = 0.0
    per_link: Annotated[list[LinkSettings], BeforeValidator(as_list)] = Field(default_factory=list)
    cabling: Annotated[str, choice("in-order", "rail")] = "in-order"
    routing: Annotated[str, choice("ecmp", "spray", "adaptive")] = "ecmp"
    flowlet_gap: Delay | None = None
    overlay: Annotated[str, choice("none", "vxlan", "evpn")] = "none"
    vxlan: Vxlan = Vxlan()
    tenants: dict[Name, Tenant] | None = None

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        if data.get("file") is None:
            return data | {"delay": "1us"} if data.get("delay") is None and data.get("cable") is None else data
        for key in _SET_BY_A_FILE:
            if data.get(key) is not None:
                message = 'the file gives each link its own: to change them, use per_link with between: ["*", "*"]'
                raise FieldError(message, (key,))
        return data

    @model_validator(mode="after")
    def _check_rivals(self) -> "Fabric":
        fields.refuse_both(self, "delay", "cable")
        fields.refuse_both(self, "uplink_rate", "oversubscription")
        if self.flowlet_gap is not None and self.routing == "ecmp":
            message = "under ECMP a connection keeps its path: set `routing: adaptive`"
            raise FieldError(message, ("flowlet_gap",), ("routing",))
        if self.overlay != "evpn" and self.tenants is not None:
            raise FieldError("tenants need leaves that are VTEPs: set `overlay: evpn`", ("tenants",), ("overlay",))
        if self.overlay == "evpn" and self.vxlan.outer_dscp is not None:
            raise FieldError("under `overlay: evpn` the DSCP is always inherited: remove this", ("vxlan", "outer_dscp"))
        if self.overlay == "evpn" and self.vxlan != Vxlan():
            raise FieldError("under `overlay: evpn` each tenant has a VNI: set it in `tenants`", ("vxlan", "vni"))
        if self.overlay != "vxlan" and self.vxlan != Vxlan():
            raise FieldError("this has no effect without a tunnel: set `overlay: vxlan`", ("vxlan",), ("overlay",))
        return self


class Nic(SchemaModel):
    """Both ends of a connection follow the settings of the host that sends its data.

    mtu: RoCE's payload bytes: 256, 512, 1024, 2048 or 4096
    ack_every: Packets per ACK request. Unless given 16, or 1 for a controller that needs telemetry, such as `hpcc`
    dscp: Of data. By default DSCP 24 to 31 is lossless and marked, 48 to 55 strict, and the rest lossy
    ack_dscp: `dscp` unless given
    cnp_dscp: Of CNPs
    timeout: Until a sender repeats what was not acknowledged
    retries: A connection fails after this many timeouts in a row, plus one
    window: A cap on the payload in flight per queue pair
    vlan_priority: With it, frames carry a tag of 4 bytes. `sim` only, with no capture
    cnp_vlan_priority: Of tagged CNPs
    recovery: What a receiver does [at a gap](../background/routing.md#packets-that-arrive-out-of-order).
        The last two refuse READs
    reorder_wait: Under `out-of-order`, a gap counts as a loss after one to two of these
    rate_limiter: `destination` gives a NIC's queue pairs to one host one DCQCN rate between them
    cc: A name, or `{name: ..., PARAMETER: ...}`: see [Congestion control](../guides/congestion-control.md)
    """

    mtu: Annotated[int, BeforeValidator(_read_mtu)] = 1024
    ack_every: Annotated[int, count(1, 65536)] | None = None
    dscp: Dscp = DEFAULT_DSCP
    ack_dscp: Dscp | None = None
    cnp_dscp: Dscp = DEFAULT_CNP_DSCP
    timeout: Period = MILLISECOND
    retries: Annotated[int, count(0, 1000)] = 7
    window: Annotated[int, fields.size(1, 10**12), fields.AS_SIZE] | None = None
    vlan_priority: Priority | None = None
    cnp_vlan_priority: Priority = 6
    recovery: Annotated[str, choice("go-back-n", "selective-repeat", "out-of-order")] = "go-back-n"
    reorder_wait: Period = 50 * MICROSECOND
    rate_limiter: Annotated[str, choice("qp", "destination")] = "qp"
    cc: AlgorithmSetting = read_algorithm("dcqcn", {})


class Published(SchemaModel):
    """Someone else's figure, to be shown beside ours. It has no effect on the run.

    what: Its title
    figure: Ours, as in an expectation, or one over another: `goodput_gbps / variants.ecmp.goodput_gbps`
    theirs: Any text
    source: Who published it
    """

    what: Text
    figure: Text
    theirs: Text
    source: Text


class Scenario(SchemaModel):
    """Only `fabric` and `traffic` are required.

    format: The file's version
    name: The file's name unless given
    description: Shown by `emu list` and in the report
    duration: In fabric time. Leave it out to run until all traffic has finished
    warmup: Rates, queues and pause time are [measured](../reference/metrics.md#what-is-measured) after this, and so are
        the completion times of flows that arrive over time
    seed: It fixes paths, random traffic and every draw
    fabric: Nodes and links
    switch: Every switch's settings
    nic: Every NIC's settings
    server: What collectives and training run on
    overrides: Other [settings](../guides/scenarios.md#overrides) for some nodes or ports
    traffic: One entry, or a list
    faults: One entry, or a list
    expect: What [must hold](../guides/scenarios.md#expect) for the run to pass
    published: Figures to show beside ours
    variants: A map from each variant's name to the dotted keys that it changes
    """

    format: Annotated[int, BeforeValidator(_read_format)] = SCENARIO_FORMAT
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
    published: Annotated[list[Published], BeforeValidator(as_list)] = Field(default_factory=list)
    variants: None = None  # taken out by the loader; named here so that a misspelling of it gets its hint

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
            document["fabric"] |= dict.fromkeys(_SET_BY_A_FILE)
        for entry in document["traffic"]:
            if entry["transport"] == "tcp":
                del entry["verb"]
        return _without_nulls(document)  # type: ignore[no-any-return]


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(child) for child in value] if isinstance(value, list) else value
