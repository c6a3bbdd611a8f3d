"""The keys under `switch`, with their defaults."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from emu.core import roce
from emu.core.time import MILLISECOND, NANOSECOND
from emu.plan import red
from emu.scenario import fields, limits, units
from emu.scenario.fields import (
    Alpha,
    BufferSize,
    Delay,
    FieldError,
    Period,
    Priority,
    Probability,
    SchemaModel,
    choice,
    count,
)
from emu.scenario.units import exact_size

PROFILES: dict[str, dict[str, Any]] = {
    "shared": {"slices": 1},
    "sliced": {"slices": 2},
    "static": {"slices": 1, "sharing": "static"},
}
_DEFAULT_BUFFER = "16MB"
DEFAULT_ALPHA = 0.125
_DSCPS = 64
_RANGE = re.compile(r"(\d{1,9})\s*(?:\.\.|-)\s*(\d{1,9})", re.A)


def read_numbers(value: object, bound: int) -> list[int]:
    """`3`, `3, 4`, `24..31` or a list of those, each below the bound."""
    numbers: set[int] = set()
    for item in value if isinstance(value, list) else [] if value is None else [value]:
        for part in str(item).split(","):
            span = _RANGE.fullmatch(part.strip())
            first, last = (int(span[1]), int(span[2])) if span else (units.parse_count(part),) * 2
            if not first <= last < bound:
                raise ValueError(f"{part.strip()} is out of range: use 0 to {bound - 1}")
            numbers.update(range(first, last + 1))
    return sorted(numbers)


def _keyed_by_numbers(bound: int) -> Any:
    """A map whose keys are numbers or ranges. Where they overlap, the narrower one holds."""

    def validate(value: object) -> object:
        if not isinstance(value, dict):
            return {} if value in (None, "none") else value
        spans = []
        for key, child in value.items():
            try:
                spans.append((read_numbers(key, bound), child))
            except ValueError as error:
                raise FieldError(str(error), (key,)) from None
        spans.sort(key=lambda span: -len(span[0]))
        return dict(sorted({number: child for numbers, child in spans for number in numbers}.items()))

    return BeforeValidator(validate)


def _read_size_or_share(value: object) -> int | float:
    return units.parse_probability(value) if str(value).strip().endswith("%") else units.parse_size(value)


Priorities = Annotated[list[int], BeforeValidator(lambda value: read_numbers(value, roce.PRIORITIES))]
SizeOrShare = Annotated[
    Any,
    BeforeValidator(_read_size_or_share),
    PlainSerializer(lambda amount: f"{amount * 100:.10g}%" if isinstance(amount, float) else exact_size(amount)),
]
_BY_PRIORITY = _keyed_by_numbers(roce.PRIORITIES)
_BY_DSCP = _keyed_by_numbers(_DSCPS)
_AUTO = fields.or_word("auto")
_WORST = fields.or_word("worst")


class Ramp(SchemaModel):
    """Thresholds of one priority's own.

    kmin: No packet is marked at or below this depth
    kmax: Every packet is marked above it
    pmax: The chance of a mark at `kmax`
    """

    kmin: BufferSize = 100_000
    kmax: BufferSize = 400_000
    pmax: Probability = 0.2

    @model_validator(mode="after")
    def _check_order(self) -> "Ramp":
        if self.kmin > self.kmax:
            raise FieldError(
                f"kmin ({exact_size(self.kmin)}) is above kmax ({exact_size(self.kmax)}): lower kmin or raise kmax",
                ("kmin",),
                ("kmax",),
            )
        return self


class Ecn(Ramp):
    """Marking goes by the depth of a packet's outgoing queue.

    kmin: No packet is marked at or below this depth
    kmax: Every packet is marked above it
    pmax: The chance of a mark at `kmax`
    marker: `red` is [the kernel's own](../background/red.md), which marks on arrival and on an average. `netns` only
    mark_at: By the queue that a packet leaves behind, or the one that it finds
    notify: `switch` sends the CNP itself, at most one per the sender's `cnp_interval`, instead of marking. DCTCP and
        TCP, which need marks, are then refused
    priorities: Those that are marked so. Unless given, those of `pfc`
    per_priority: Others, by number or range: `{0: {kmin: 30KB, kmax: 30KB}}`
    """

    marker: Annotated[str, choice("switch", "red")] = "switch"
    mark_at: Annotated[str, choice("dequeue", "enqueue")] = "dequeue"
    notify: Annotated[str, choice("receiver", "switch")] = "receiver"
    priorities: Priorities = Field(default_factory=lambda: [3])
    per_priority: Annotated[dict[int, Ramp], _BY_PRIORITY] = Field(default_factory=dict)

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {"mark_at": "enqueue"} | data if str(data.get("marker")).lower() == "red" else data

    @model_validator(mode="after")
    def _check_red(self) -> "Ecn":
        if self.marker != "red":
            return self

        def refusal(problem: str, *path: str) -> FieldError:
            return FieldError(f"the kernel's RED {problem}, or use `marker: switch`", path, ("marker",))

        if self.mark_at == "dequeue":
            raise refusal("marks only on arrival: remove `mark_at: dequeue`", "mark_at")
        if self.notify == "switch":
            raise refusal("sends no CNPs: remove `notify: switch`", "notify")
        ramps = {(): self} | {("per_priority", str(priority)): ramp for priority, ramp in self.per_priority.items()}
        for path, ramp in ramps.items():
            if ramp.kmax > red.MAX_KMAX_BYTES:
                raise refusal("needs a kmax below 1GiB: lower it", *path, "kmax")
            if ramp.pmax < red.min_pmax(ramp.kmin, ramp.kmax):
                raise refusal("cannot make so flat a ramp: raise pmax, or raise kmin to kmax", *path, "pmax")
        return self


class Watchdog(SchemaModel):
    """A queue that stays paused drops its packets, and ignores pauses for a while.

    detect: How long it must have been paused
    restore: For how long no pause must come, before it obeys them again
    """

    detect: Period = 200 * MILLISECOND
    restore: Period = 200 * MILLISECOND


class Pfc(SchemaModel):
    """Pausing goes by what a switch holds from each incoming port.

    priorities: The lossless ones. Each has an account and a headroom of its own, per port
    alpha: The level at which to pause, as a multiple of the free pool: 0.125 unless `xoff` is given
    xoff: Instead of that, a fixed level
    xon: A fixed level at which to resume
    resume_gap: Instead of that, how far below the pause level: two frames unless given
    headroom: The room above the pause level. `auto` is [SONiC's formula](../background/model.md#switches)
    headroom_pool: A size or a percentage of the buffer, set aside once for all ports, each of which may take up to
        `headroom`
    response_time: How long the peer goes on sending. `worst` is the longest allowed at the link's speed
    watchdog: `on`, `off` or a map
    """

    priorities: Priorities = Field(default_factory=lambda: [3])
    alpha: Alpha | None = None
    xoff: BufferSize | None = None
    xon: BufferSize | None = None
    resume_gap: Annotated[BufferSize | None, _AUTO[0]] = None
    headroom: Annotated[BufferSize | None, _AUTO[0], _AUTO[1]] = None
    headroom_pool: SizeOrShare | None = None
    response_time: Annotated[Delay | None, _WORST[0], _WORST[1]] = 0
    watchdog: Annotated[Watchdog | None, fields.READ_SWITCHABLE, fields.WRITE_OFF] = None

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in data.items() if value is not None}
        return given if "xoff" in given else {"alpha": DEFAULT_ALPHA} | given

    @model_validator(mode="after")
    def _check_thresholds(self) -> "Pfc":
        fields.refuse_both(self, "xon", "resume_gap")
        if not self.priorities:
            raise FieldError("PFC needs a priority: name one, or write `pfc: off`", ("priorities",))
        if self.xoff is None:
            if self.xon is not None:
                raise FieldError("xon goes with a static threshold: set xoff too", ("xon",))
        elif self.alpha is not None:
            raise FieldError("a threshold is dynamic (alpha) or static (xoff): remove one", ("xoff",))
        elif self.xon is not None and self.xon > self.xoff:
            raise FieldError(
                f"xon ({exact_size(self.xon)}) is above xoff ({exact_size(self.xoff)}): lower xon or leave it out",
                ("xon",),
                ("xoff",),
            )
        return self


class Scheduler(SchemaModel):
    """The order in which a port serves its priorities.

    strict: These go first, the highest before the others
    weights: The rest share by these: `{3: 70, 0: 30}`. One that is not listed has the least
    """

    strict: Priorities = Field(default_factory=lambda: [6])
    weights: Annotated[dict[int, Annotated[int, count(1, 1000)]], _BY_PRIORITY] = Field(default_factory=dict)

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        weighted = isinstance(data.get("weights"), dict) and "6" in map(str, data["weights"])
        return {"strict": []} | data if weighted else data

    @model_validator(mode="after")
    def _check_overlap(self) -> "Scheduler":
        if both := sorted(self.weights.keys() & set(self.strict)):
            raise FieldError(f"priority {both[0]} is strict, and so takes no weight", ("weights",), ("strict",))
        return self


class IdlePorts(SchemaModel):
    """Ports that carry none of the scenario's traffic, and set headroom aside all the same.

    count: How many
    rate: The switch's most usual speed unless given
    cable: The fabric's unless given, or the switch's most usual if that is shorter
    priorities: The lossless ones. Those of `pfc` unless given
    headroom: For each of those. As `pfc` has it unless given
    """

    count: Annotated[int, fields.count(1, limits.MAX_LINKS)]
    rate: fields.Rate | None = None
    cable: fields.Cable | None = None
    priorities: Priorities | None = None
    headroom: BufferSize | None = None


class Switch(SchemaModel):
    """[What is modelled](../background/model.md#switches) has the mechanisms.

    profile: `sliced` makes the default two slices, and `static` makes `sharing` static
    buffer: Per switch, headroom included
    pool: Instead of `buffer` and `pool_share`: the shared part alone, with headroom on top
    pool_share: The part of what headroom leaves that traffic may use
    ports: Idle ones set headroom aside too, and take their part under static sharing. Those with a link unless given
    idle: Idle ports with a speed, cable or headroom of their own: `[{count: 8, cable: 300m}]`. They count toward
        `ports`
    sharing: `static` gives each port a fixed, equal part of the pool, as its queue limit and XOFF level
    slices: Ports are split, in order, into this many groups, each with an equal part of the buffer
    slice_of: Places the port that faces a peer: `{h1..h5: 1, spine1: 2}`
    lossy_alpha: A queue that PFC does not guard may take this many times the free buffer
    cell: Each frame takes whole cells
    port_mtu: The largest IP packet that a port takes in or sends, with VXLAN's headers and without Ethernet's. A larger
        one is dropped. `auto` lets all through. It also counts toward the headroom that a port needs, `auto` as 9,100
    latency: Per hop
    forwarding: Whether that counts from a frame's last bit or its first
    trust: `vlan` classifies by the tag's priority, 0 without one. `sim` only, with no capture
    vlan_priority_map: From a tag's priority to the switch's. Each to itself unless given
    dscp_map: From DSCPs to priorities: `{26: 3, 0..7: 1}`. The narrower range holds, and DSCP / 8 for the rest. A NIC
        follows its switch's map
    scheduler: Between priorities
    ecn: Marking, or `off`
    pfc: Pausing, or `off`
    queue_trigger: Each time that a port's queues pass it is recorded in the run's `events`
    """

    profile: Annotated[str, choice(*PROFILES)] = "shared"
    buffer: BufferSize | None = 16_000_000
    pool: BufferSize | None = None
    pool_share: Annotated[float, fields.bounded(units.parse_probability, 0.01, 1)] = 1.0
    ports: Annotated[int, count(1, limits.MAX_LINKS)] | None = None
    idle: Annotated[list[IdlePorts], BeforeValidator(fields.as_list)] | None = None
    sharing: Annotated[str, choice("dynamic", "static")] = "dynamic"
    slices: Annotated[int, count(1, limits.MAX_SLICES)] = 1
    slice_of: dict[str, Annotated[int, count(1, limits.MAX_SLICES)]] = Field(default_factory=dict)
    lossy_alpha: Alpha = 1.0
    cell: Annotated[int, fields.size(1, 4096)] = 1
    port_mtu: Annotated[Annotated[int, fields.size(64, 65535)] | None, _AUTO[0], _AUTO[1]] = None
    latency: Delay = 200 * NANOSECOND
    forwarding: Annotated[str, choice("store-and-forward", "cut-through")] = "store-and-forward"
    trust: Annotated[str, choice("dscp", "vlan")] = "dscp"
    vlan_priority_map: Annotated[dict[int, Priority], _BY_PRIORITY] = Field(default_factory=dict)
    dscp_map: Annotated[dict[int, Priority], _BY_DSCP] = Field(default_factory=dict)
    scheduler: Scheduler = Scheduler()
    ecn: Annotated[Ecn | None, fields.READ_SWITCHABLE, fields.WRITE_OFF] = Ecn()
    pfc: Annotated[Pfc | None, fields.READ_SWITCHABLE, fields.WRITE_OFF] = Pfc()
    queue_trigger: Annotated[int, fields.size(1, 10**10), fields.AS_SIZE] | None = None

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        if data.get("buffer") is None:
            data = data | {"buffer": _DEFAULT_BUFFER if data.get("pool") is None else None}
        pfc, ecn = data.get("pfc"), data.get("ecn", {})
        if isinstance(pfc, dict) and pfc.get("priorities") and (isinstance(ecn, dict) or ecn == "on"):
            data = data | {"ecn": {"priorities": pfc["priorities"]} | (ecn if isinstance(ecn, dict) else {})}
        return PROFILES.get(str(data.get("profile")).lower(), {}) | data

    @model_validator(mode="after")
    def _check_pool(self) -> "Switch":
        fields.refuse_both(self, "buffer", "pool")
        if self.pool is not None and self.pool_share != 1:
            raise FieldError("pool_share is a part of `buffer`: with `pool`, remove it", ("pool_share",), ("pool",))
        if self.vlan_priority_map and self.trust != "vlan":
            raise FieldError("this has no effect unless `trust` is vlan", ("vlan_priority_map",), ("trust",))
        return self

    @property
    def priority_map(self) -> tuple[int, ...]:
        return tuple(self.dscp_map.get(dscp, dscp >> 3) for dscp in range(_DSCPS))
