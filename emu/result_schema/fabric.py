"""A result's rows about ports, switches and tenants."""

from pydantic import Field

from emu.plan.ports import port_name
from emu.result_schema.stored_model import StoredModel


class DropCount(StoredModel):
    """`headroom_full` and `headroom_pool_full` are counted at the port that a packet came in by. `queue_limit`,
    `buffer_full`, `watchdog`, `link_loss` and `link_down` are counted at the one that it was to leave by.
    `mtu_exceeded` is counted at the first of the two whose MTU the packet exceeds.

    priority, cause, packets: How many were dropped, and why
    """

    priority: int
    cause: str
    packets: int


Histogram = tuple[tuple[int, float], ...]  # a depth, and the fraction of the time spent below it and not the last


class PriorityResult(StoredModel):
    """One priority of a port.

    priority, sent_bytes, queue_mean_bytes, queue_p99_bytes, queue_max_bytes, queue_histogram, pause_fraction, pauses,
        longest_pause_us, ce_marks: As for the port
    rate_gbps: On the wire
    watchdog_trips: A count
    drops: By cause
    """

    priority: int
    sent_bytes: int
    rate_gbps: float | None = None
    queue_mean_bytes: float | None = None
    queue_p99_bytes: int | None = None
    queue_max_bytes: int | None = None
    queue_histogram: Histogram = ()
    pause_fraction: float | None = None
    pauses: int
    longest_pause_us: float
    watchdog_trips: int
    ce_marks: int
    drops: dict[str, int]


class PortResult(StoredModel):
    """One per sending side of a link, hosts included. A host has no queue.

    node, peer, link, rate_gbps: `link` numbers parallel links, and shows in names as `leaf1>spine1:2`
    utilization, sent_bytes: Wire time and wire bytes, with 82 bytes of overhead a RoCE packet
    queue_mean_bytes, queue_p99_bytes, queue_max_bytes: All classes and slices, over time, without the frame being sent
    queue_histogram: Pairs of a depth (1 KiB and its doublings) and the fraction of the window spent below it and not
        below the one before. Empty if nothing queued. `sim` samples at least once a microsecond, and `netns` weighs
        each change by its length
    pause_fraction: The time that this side was held by its peer
    pauses, longest_pause_us: How often it was held, and for how long at most
    pause_frames: XOFF, renewals and XON that this side sent
    ce_marks: New marks only: a packet that arrives marked is not counted again
    drops, drop_causes, priorities: A count, and see below
    ingress_peak_bytes: The most bytes of one lossless priority ever held that came in by this port
    xoff_at_peak_bytes: The XOFF level at that moment
    marking_peak_bytes: The deepest queue that the marker saw in the whole run, whether ECN is on or not
    trigger_count: How often its queues passed `switch.queue_trigger`
    slice, kmin_bytes, kmax_bytes, pmax, headroom_bytes: As planned
    xoff_bytes, queue_at_xoff_bytes: The XOFF level if this port fills alone; and this queue's depth once every port
        that feeds it is at XOFF
    """

    node: str
    peer: str
    link: int | None
    rate_gbps: float
    utilization: float | None
    sent_bytes: int
    queue_mean_bytes: float | None
    queue_p99_bytes: int | None
    queue_max_bytes: int | None
    pause_fraction: float | None
    drops: int
    drop_causes: list[DropCount]
    ce_marks: int
    pause_frames: int
    ingress_peak_bytes: int | None
    slice: int | None
    kmin_bytes: int | None
    kmax_bytes: int | None
    pmax: float | None = None
    xoff_bytes: int | None
    headroom_bytes: int | None
    queue_at_xoff_bytes: int | None
    queue_histogram: Histogram = ()
    xoff_at_peak_bytes: int | None = None
    marking_peak_bytes: int = 0
    trigger_count: int = 0
    pauses: int = 0
    longest_pause_us: float = 0.0
    priorities: list[PriorityResult] = Field(default_factory=list)

    @property
    def name(self) -> str:
        return port_name(self.node, self.peer, self.link)


class LinkGroup(StoredModel):
    """The parallel links from one switch to another.

    name, links, rate_gbps, utilization, sent_bytes, queue_max_bytes, pauses, longest_pause_us, drop_causes: Of them
        together
    pause_fraction, queue_histogram: Their means
    """

    name: str
    links: int
    rate_gbps: float
    utilization: float | None = None
    sent_bytes: int
    queue_max_bytes: int | None = None
    queue_histogram: Histogram = ()
    pause_fraction: float | None = None
    pauses: int
    longest_pause_us: float
    drop_causes: list[DropCount]


class MicroburstEvent(StoredModel):
    """A time in which a port's queues were over `switch.queue_trigger`, until two frames below it. At most 100 a port,
    and 1,000 in all.

    port, start_us, duration_us, peak_bytes: Where, when and how deep
    ended: False if it outlasted the run
    flows: The bytes that each queued meanwhile, for at most 32
    """

    port: str
    start_us: float
    duration_us: float
    ended: bool
    peak_bytes: int
    flows: dict[str, int]


class PausedBranch(StoredModel):
    """A port that was held.

    port, waits_for, pause_fraction: It, the port that it waited for, and its pause time
    """

    port: str
    waits_for: str
    pause_fraction: float


class PauseTree(StoredModel):
    """Pauses in the window, followed back by way of each switch's deepest onward queue.

    root, priority, branches: Where they began, and the ports that they reached
    cause: `congestion`, `host`, `cycle` or `deadlock`
    culprits: The flows that cross the root, or two ports of a cycle in a row
    victims: Other flows that ran for half the window through a port that was held for over 10%, each with that port
    """

    root: str
    priority: int
    cause: str
    branches: list[PausedBranch]
    culprits: list[str]
    victims: dict[str, str]


class SwitchResult(StoredModel):
    """A switch's budget.

    name, buffer_bytes, headroom_bytes: All of its buffer, and all that is set aside
    pool_bytes: Per slice
    """

    name: str
    buffer_bytes: int
    pool_bytes: list[int]
    headroom_bytes: int | None = None


class EvpnRoute(StoredModel):
    """What BGP installed, as read from a leaf's kernel.

    leaf: That learnt it
    type: 2 for a host's MAC, 3 for a VTEP that has the VNI
    mac, host: `null` in type 3
    vtep, remote_leaf: The address of the VTEP that advertised it, and that leaf's name
    """

    leaf: str
    type: int
    mac: str | None
    host: str | None
    vtep: str
    remote_leaf: str


class TenantResult(StoredModel):
    """Under [EVPN](../background/evpn.md).

    name, vni, hosts, addresses: As planned
    routes: `null` on `sim`, which runs no BGP
    """

    name: str
    vni: int
    hosts: list[str]
    addresses: list[str]
    routes: list[EvpnRoute] | None
