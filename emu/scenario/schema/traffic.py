"""The keys of a traffic entry and of a fault. Each kind takes some of them, and refuses the rest."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from emu.core import roce
from emu.scenario import fields, limits, units
from emu.scenario.fields import (
    Delay,
    Dscp,
    FieldError,
    Name,
    NodeName,
    Period,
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
from emu.scenario.schema.jobs import Model, Parallel, read_large_count
from emu.scenario.schema.switch import Priority
from emu.scenario.schema.transport import AlgorithmSetting, refuse_roce_keys_under_tcp

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "parameter_server")
JOB_PATTERNS = (*COLLECTIVES, "training")
_OF_ANY_JOB = ("ranks", "channels", "chunk")
_OF_TRAINING = ("parallel", "micro_batch", "micro_batches", "blocks", "overlap", "steps", "job_samples", "scale")
# Per pattern, the keys that it needs and those that it may have, besides the ones that all take.
_PATTERN_KEYS = {
    "flow": (("from", "to"), ("size",)),
    "incast": (("from", "to"), ("size",)),
    "permutation": ((), ("from", "to", "size")),
    "burst": (("from", "to", "size", "every"), ("repeat",)),
    "poisson": (("load",), ("from", "to", "size", "sizes", "fan_in", "until")),
    "trace": (("file",), ()),
    "probe": (("from", "to", "frames"), ("every", "repeat")),
    "storage": (("from", "to"), ("size", "operation", "block", "queue_depth", "service_time")),
    **dict.fromkeys(COLLECTIVES, (("size",), (*_OF_ANY_JOB, "repeat"))),
    "all_reduce": (("size",), (*_OF_ANY_JOB, "repeat", "algorithm")),
    "parameter_server": (("size", "to"), (*_OF_ANY_JOB, "repeat")),
    "training": (("model",), (*_OF_ANY_JOB, "algorithm", *_OF_TRAINING)),
}
_UNUSED_KEYS = {
    "probe": ("rate", "qps", "cc", "verb", "message_size", "first_psn", "transport"),
    "storage": ("verb", "message_size", "transport"),
    **dict.fromkeys(JOB_PATTERNS, ("verb", "message_size", "route")),
}
_FAULT_KEYS = {
    "pause_storm": (("host",), ()),
    "slow_receiver": (("host", "rate"), ("xoff",)),
    "loss": (("link", "loss"), ("member",)),
    "link_down": (("link",), ("member", "detect")),
}


def _check_keys_of_kind(
    entry: SchemaModel, noun: str, kind: str, table: Mapping[str, tuple[Sequence[str], ...]]
) -> None:
    needed, optional = table[kind]
    for key in dict.fromkeys(key for groups in table.values() for group in groups for key in group):
        if getattr(entry, {"from": "senders", "to": "receivers"}.get(key, key)) is None:
            if key in needed:
                raise FieldError(f"this key is required for the {noun} {kind}: add it", (key,))
        elif key not in (*needed, *optional):
            takers = " or ".join(other for other, groups in table.items() if any(key in group for group in groups))
            raise FieldError(f"this key belongs to the {noun} {takers}, not {kind}", (key,))


class Traffic(SchemaModel):
    """[Each pattern](../guides/scenarios.md#traffic) takes some of these, and refuses the rest.

    pattern: Which flows the entry makes
    name: A `flow`'s name, and for other patterns a prefix, as in `far-h1`. Unless given, `h1-h7` and then `h1-h7-2`
    from: `h1`, `h1..h6`, a list, or `all`
    to: Likewise
    size: Of each flow, or of a collective. A flow without one sends until the end, and is unfinished only if it
        gives up or is cut off
    start: For a trace, added to each row's
    every: Between bursts, or between probes (10us)
    repeat: Bursts (until the end), probes of each size (10), or rounds of a collective (1)
    load: Payload over the link rate of the senders, or of the receivers if that is less
    sizes: `rpc`, `storage`, `mixed` or a [CDF file](../reference/data-files.md)
    fan_in: Makes each arrival an incast
    until: When arrivals end. With no `duration`, every flow can then finish
    file: A [trace](../reference/data-files.md)
    frames: The sizes of probes, with FCS
    operation: For `read` (the default) `from` are the storage targets, and for `write` `to` are
    block: Of a storage command (128KiB)
    queue_depth: Commands outstanding per queue pair (8)
    service_time: That a drive takes for each (none)
    ranks: A job's hosts in the order of its rings, or a number for the first so many. All unless given
    algorithm: [Of an all-reduce](../guides/collectives.md), or of training's gradients (`ring`)
    channels: Each takes an equal part of a collective's data, on queue pairs of its own, and leaves a server by another
        NIC. For rings and trees across servers the fewest ranks in one, and else 1, unless given
    chunk: A job's largest message (512KiB). A rank sends one on while the next arrives
    model: What is trained
    parallel: How the model is split
    micro_batch: A data replica's samples per pass (1)
    micro_batches: Its passes per step (1)
    blocks: Each computes, then communicates for all its layers, and is a bucket of gradients. A stage's layers, at most
        8, unless given
    overlap: Whether a block's gradients leave while the next block computes (true)
    steps: Of training that are run (1)
    job_samples: What `job_hours` is for (1M)
    scale: [Shrinks](../guides/training.md#scaling-down) a step's data and computing alike, as in `1/128`
    rate: A cap on each flow's rate on the wire
    qps: Queue pairs, each hashed on its own. They split a flow's size and rate, or each of a job's messages
    transport: See [TCP](../background/tcp.md)
    cc: The NIC's unless given
    dscp: The NIC's unless given
    vlan_priority: The NIC's unless given
    verb: A `read` is issued by `to`. Data always goes from `from` to `to`
    route: The switches that its data crosses, each once: `[s1, s2, s3]`. ACKs take a shortest path
    message_size: The whole flow unless given, and 1MiB for one without a size
    first_psn: From the seed unless given
    """

    pattern: Annotated[str, choice(*_PATTERN_KEYS)] = "flow"
    name: Name | None = None
    senders: Annotated[Any, Field(alias="from")] = None
    receivers: Annotated[Any, Field(alias="to")] = None
    size: Annotated[int, fields.size(1, 10**13), fields.AS_SIZE] | None = None
    start: Time = 0
    every: Period | None = None
    repeat: Annotated[int, count(1, limits.MAX_FLOWS)] | None = None
    load: Annotated[float, fields.bounded(units.parse_probability, 1e-6, 1)] | None = None
    sizes: Text | None = None
    fan_in: Annotated[int, count(1, limits.MAX_NODES)] | None = None
    until: Period | None = None
    file: Text | None = None
    frames: Annotated[list[Annotated[int, fields.size(64, 9600)]], BeforeValidator(as_list)] | None = None
    operation: Annotated[str, choice("read", "write")] | None = None
    block: Annotated[int, fields.size(1, limits.MAX_MESSAGE_BYTES), fields.AS_SIZE] | None = None
    queue_depth: Annotated[int, count(1, 65535)] | None = None
    service_time: Delay | None = None
    ranks: Any = None
    algorithm: Annotated[str, choice("ring", "tree", "hierarchical", "in-network")] | None = None
    channels: Annotated[int, count(1, 64)] | None = None
    chunk: Annotated[int, fields.size(1, limits.MAX_MESSAGE_BYTES), fields.AS_SIZE] | None = None
    model: Model | None = None
    parallel: Parallel | None = None
    micro_batch: Annotated[int, count(1, 10**6)] | None = None
    micro_batches: Annotated[int, count(1, 10**4)] | None = None
    blocks: Annotated[int, count(1, 10**4)] | None = None
    overlap: Annotated[bool, BeforeValidator(fields.parse_flag)] | None = None
    steps: Annotated[int, count(1, 10**4)] | None = None
    job_samples: Annotated[int, BeforeValidator(read_large_count)] | None = None
    scale: Annotated[float, fields.bounded(units.parse_ratio, 1e-6, 1)] | None = None
    rate: Rate | None = None
    qps: Annotated[int, count(1, 1024)] = 1
    transport: Annotated[str, choice("roce", "tcp")] = "roce"  # before `cc`, which is read by it
    cc: AlgorithmSetting | None = None
    dscp: Dscp | None = None
    vlan_priority: Priority | None = None
    verb: Annotated[str, choice(*roce.VERBS)] = "write"
    route: Annotated[list[NodeName], BeforeValidator(as_list)] | None = None
    message_size: Annotated[int, fields.size(1, limits.MAX_MESSAGE_BYTES), fields.AS_SIZE] | None = None
    first_psn: Annotated[int, count(0, roce.PSN_MASK)] | None = None

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        refuse_roce_keys_under_tcp(data)
        return data

    @model_validator(mode="after")
    def _check_keys(self) -> "Traffic":
        if self.pattern in JOB_PATTERNS and self.senders is not None:
            raise FieldError(f"in {self.pattern} every host sends and receives: name them with `ranks`", ("from",))
        _check_keys_of_kind(self, "pattern", self.pattern, _PATTERN_KEYS)
        for key in _UNUSED_KEYS.get(self.pattern, ()):
            if getattr(self, key) != Traffic.model_fields[key].default:
                raise FieldError(f"this key has no meaning for the pattern {self.pattern}: remove it", (key,))
        return self


class Fault(SchemaModel):
    """[Each kind](../guides/scenarios.md#faults) takes some of these, and refuses the rest.

    kind: What goes wrong
    start: From when
    until: The end of the run unless given
    host: One or several
    link: Two nodes, tiers or patterns, as in `[leaf1, spine1]`. It strikes both ways
    rate: At which a slow receiver takes data
    xoff: What it holds before it pauses its link (100KB). It resumes at half of that
    loss: The chance for each packet
    member: Only this one of parallel links
    detect: Until routing follows a failure or a repair (100us)
    """

    kind: Annotated[str, choice(*_FAULT_KEYS)]
    start: Time = 0
    until: Period | None = None
    host: Any = None
    link: Annotated[tuple[Text, Text], BeforeValidator(parse_node_pair)] | None = None
    rate: Rate | None = None
    xoff: Annotated[int, fields.size(1, 10**9), fields.AS_SIZE] | None = None
    loss: Probability | None = None
    member: Annotated[int, count(1, 256)] | None = None
    detect: Delay | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> "Fault":
        _check_keys_of_kind(self, "fault", self.kind, _FAULT_KEYS)
        if self.until is not None and self.until <= self.start:
            raise FieldError("this must lie after `start`", ("until",))
        return self
