"""The Plan: a scenario with every setting resolved per port and per connection. Engines follow it and decide nothing.

A port is one end of a link, and sends toward its peer. The two ends of a link are ports `i` and `i ^ 1`.
A flow is a row of the result, and has one connection or several. A connection's queue pairs are `2 * index` at its
source and that plus one at its destination.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from emu.cc.base import Controller
from emu.core import roce
from emu.core.time import wire_time_ps
from emu.plan.forwarding import Forwarding
from emu.plan.headroom import HeadroomModel
from emu.plan.jobs import JobPlan, ServerPlan
from emu.plan.queue_pair import QueuePairSettings

QUANTUM_BYTES = 1100  # what the queue with the least weight may send in its turn
UNLIMITED_MTU_BYTES = 65_535
_BY_TOP_BITS = tuple(dscp >> 3 for dscp in range(64))


@dataclass(frozen=True)
class EcnPlan:
    kmin_bytes: int
    kmax_bytes: int
    pmax: float
    at_enqueue: bool
    sends_cnps: bool  # to the source, instead of marking
    red_weight_log: int | None = None  # if the kernel's RED marks: see red.weight_log


@dataclass(frozen=True)
class PfcPlan:
    """Each of the priorities has an account and a headroom of its own."""

    priorities: tuple[int, ...]
    alpha: float | None  # a dynamic threshold, or else
    xoff_bytes: int | None  # a static one
    resume_gap_bytes: int  # XON lies this far below XOFF
    headroom_bytes: int
    needed_headroom_bytes: int  # the most that can arrive after XOFF from the modelled peer
    response_ps: int  # how long that peer goes on sending
    headroom_model: HeadroomModel


@dataclass(frozen=True)
class WatchdogPlan:
    detect_ps: int
    restore_ps: int


@dataclass(frozen=True)
class MicroburstMonitorPlan:
    start_bytes: int
    end_bytes: int


@dataclass(frozen=True)
class IdlePortsPlan:
    """Ports that are alike, and have no link."""

    count: int
    pfc: PfcPlan | None


@dataclass(frozen=True)
class SwitchPlan:
    name: str
    buffer_bytes: int
    pool_bytes: tuple[int, ...]  # per slice: its part of the buffer, less its headroom
    cell_bytes: int
    latency_ps: int
    cuts_through: bool
    shared_headroom_bytes: int | None  # per slice; None if each port has its own
    headroom_bytes: int  # all that is set aside
    idle_ports: int
    idle_groups: tuple[IdlePortsPlan, ...] = ()


@dataclass(frozen=True)
class PortPlan:
    index: int
    node: str
    peer: str
    rate_bps: int
    delay_ps: int
    loss: float = 0.0
    link_member: int | None = None  # which of several links between the same nodes, from 1
    switch: SwitchPlan | None = None  # None on a host
    slice: int = 0
    priority_map: tuple[int, ...] = _BY_TOP_BITS  # by DSCP
    vlan_priority_map: tuple[int, ...] | None = None  # if it trusts the tag instead
    quanta_bytes: tuple[int, ...] = (QUANTUM_BYTES,) * roce.PRIORITIES  # by priority; 0 if it is strict
    lossy_alpha: float = 1.0
    queue_limit_bytes: int | None = None  # a fixed part of the pool, instead of lossy_alpha
    ecn: EcnPlan | None = None
    markers: tuple[EcnPlan | None, ...] = (None,) * roce.PRIORITIES  # by priority
    pfc: PfcPlan | None = None
    watchdog: WatchdogPlan | None = None
    microburst_monitor: MicroburstMonitorPlan | None = None
    mtu_bytes: int = UNLIMITED_MTU_BYTES  # the largest IP packet that it takes in or sends
    tunnel_bytes: int = 0  # what a VTEP has added to each frame on this link

    @property
    def name(self) -> str:
        return port_name(self.node, self.peer, self.link_member)

    @property
    def sends_cnps(self) -> bool:
        return self.ecn is not None and self.ecn.sends_cnps

    def priorities_of(self, nic: QueuePairSettings) -> tuple[int, int, int]:
        """Those of a connection's data, ACKs and CNPs."""
        if self.vlan_priority_map is not None:
            data, cnps = (self.vlan_priority_map[each] for each in nic.vlan_priorities or (0, 0))
            return data, data, cnps
        by_dscp, on_wire = self.priority_map, nic.dscp_on_wire
        return by_dscp[on_wire(nic.dscp)], by_dscp[on_wire(nic.ack_dscp)], by_dscp[on_wire(nic.cnp_dscp)]

    def is_lossless_for(self, nic: QueuePairSettings) -> bool:
        """Whether it pauses rather than drops such a connection's data coming in."""
        return self.pfc is not None and self.priorities_of(nic)[0] in self.pfc.priorities

    def marker_of(self, nic: QueuePairSettings) -> EcnPlan | None:
        return self.markers[self.priorities_of(nic)[0]]


def port_name(node: str, peer: str, link_member: int | None) -> str:
    return f"{node}>{peer}" if link_member is None else f"{node}>{peer}:{link_member}"


@dataclass(frozen=True)
class StoragePlan:
    queue_depth: int
    service_ps: int


@dataclass(frozen=True, slots=True)
class ConnectionPlan:
    index: int
    flow: int
    entry: int  # its position in the scenario's traffic
    name: str  # its flow's
    src: str
    dst: str
    verb: int
    size_bytes: int | None  # None: sends until the end
    message_bytes: int
    start_ps: int
    rate_bps: int | None
    nic: QueuePairSettings
    first_psn: int
    udp_port: int
    path: tuple[int, ...]  # the ports that its data leaves by
    return_path: tuple[int, ...]
    transport: str = "roce"
    storage: StoragePlan | None = None  # its messages are then the blocks, and its verb is the target's
    has_explicit_route: bool = False  # its data then never leaves `path`
    channel: int | None = None  # set if it carries a job's messages


@dataclass(frozen=True)
class FaultPlan:
    kind: str
    ports: tuple[int, ...]
    start_ps: int
    end_ps: int | None
    loss: float
    rate_bps: int  # at which a slow receiver takes data,
    xoff_bytes: int  # and what it holds before it pauses
    detect_ps: int = 0  # how long routing takes to follow a link's failure or repair

    @property
    def affects_links(self) -> bool:
        return self.kind in ("loss", "link_down")


@dataclass(frozen=True)
class RoutingPeriod:
    """From its start until the next one's, routing avoids these ports."""

    start_ps: int
    down_ports: frozenset[int]


@dataclass(frozen=True)
class RoutingPlan:
    mode: str = "ecmp"
    flowlet_gap_ps: int = 0
    periods: tuple[RoutingPeriod, ...] = (RoutingPeriod(0, frozenset()),)


@dataclass(frozen=True)
class TenantPlan:
    name: str
    vni: int
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class ArrivalsPlan:
    warmup_flows: frozenset[int] = frozenset()  # left out of the figures of completion
    poisson_entries: frozenset[int] = frozenset()
    poisson_end_ps: int | None = None  # measurement ends here too, unless other traffic goes on


@dataclass(frozen=True)
class Plan:
    seed: int
    duration_ps: int | None
    warmup_ps: int
    hosts: tuple[str, ...]
    switches: tuple[SwitchPlan, ...]
    ports: tuple[PortPlan, ...]
    connections: tuple[ConnectionPlan, ...]
    server: ServerPlan
    vni: int | None  # set when NICs encapsulate in VXLAN
    faults: tuple[FaultPlan, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know of how their files were read
    tenants: tuple[TenantPlan, ...] = ()  # set when leaves encapsulate
    routing: RoutingPlan = RoutingPlan()
    jobs: tuple[JobPlan, ...] = ()  # if they stay inside their servers, there may be no connection at all
    reducers: frozenset[str] = frozenset()  # nodes inside switches, which send and receive as hosts do
    max_samples: int = 500  # of each series
    arrivals: ArrivalsPlan = ArrivalsPlan()

    @cached_property
    def forwarding(self) -> Forwarding:
        return Forwarding(self)

    @cached_property
    def tenant_of(self) -> dict[str, TenantPlan]:
        return {host: tenant for tenant in self.tenants for host in tenant.hosts}

    @cached_property
    def flows(self) -> list[tuple[ConnectionPlan, ...]]:
        return [tuple(group) for _, group in groupby(self.connections, lambda connection: connection.flow)]

    @cached_property
    def first_start_ps(self) -> int:
        return min(self._starts_ps())

    @cached_property
    def last_start_ps(self) -> int:
        return max(self._starts_ps())

    def _starts_ps(self) -> list[int]:
        return [each.start_ps for each in self.connections] + [each.start_ps for each in self.jobs]

    @property
    def window_start_ps(self) -> int:
        """Where measurement begins: after the warm-up, and never before the first flow."""
        return max(self.warmup_ps, self.first_start_ps)

    @cached_property
    def largest_frame_bytes(self) -> int:
        return max((connection.nic.largest_frame_bytes for connection in self.connections), default=0)

    @cached_property
    def last_change_ps(self) -> int:
        """When the last flow or fault starts, or the last fault ends."""
        ends_ps = [(fault.end_ps or fault.start_ps) + fault.detect_ps for fault in self.faults]
        return max([self.last_start_ps, *ends_ps])

    @cached_property
    def deadlock_timeout_ps(self) -> int:
        """A pause that lasts this long, while no packet arrives and no host takes one in, never ends.

        That is two whole pauses and a round trip, and with a watchdog its timers and a sender's timeout.
        """
        pause_ps = roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, min(port.rate_bps for port in self.ports))
        cures_ps = [port.watchdog.detect_ps + port.watchdog.restore_ps for port in self.ports if port.watchdog]
        timeout_ps = max((each.nic.timeout_ps for each in self.connections), default=0)
        cure_ps = max(cures_ps) + 2 * timeout_ps if cures_ps else 0
        return 2 * pause_ps + self.longest_rtt_ps + cure_ps

    @cached_property
    def priorities(self) -> list[int]:
        """All that some packet has at some port."""
        nics = {id(connection.nic): connection.nic for connection in self.connections}.values()
        ports = {(port.priority_map, port.vlan_priority_map): port for port in self.ports}.values()
        return sorted({priority for port in ports for nic in nics for priority in port.priorities_of(nic)})

    @cached_property
    def longest_rtt_ps(self) -> int:
        return max(map(self.base_rtt_ps, self.connections), default=0)

    @cached_property
    def sim_only_feature(self) -> str | None:
        """What it uses that only `sim` models, and for which no real frame is made."""
        if any(connection.transport == "raw" for connection in self.connections):
            return "the pattern probe"
        if self.reducers:
            return "reduction inside the switch"
        if not self.connections:
            return "a job that never leaves its server"
        tagged = any(each.nic.vlan_priorities for each in self.connections)
        return "VLAN priorities" if tagged or any(port.vlan_priority_map for port in self.ports) else None

    @cached_property
    def has_faulty_links(self) -> bool:
        return any(port.loss for port in self.ports) or any(fault.affects_links for fault in self.faults)

    def pause_sources(self) -> list[tuple[int, int]]:
        """Each port that may send pauses, with each priority for which it may."""
        faulty_hosts = [index for fault in self.faults if not fault.affects_links for index in fault.ports]
        found = [(port.index, port.pfc) for port in self.ports] + [(i, self.ports[i ^ 1].pfc) for i in faulty_hosts]
        return [(index, priority) for index, pfc in found if pfc for priority in pfc.priorities]

    def make_controller(self, queue_pair: int) -> Controller:
        connection = self.connections[queue_pair >> 1]
        path = self.path_of(queue_pair)
        line_rate_bps = float(self.ports[path[self.ports[path[0]].node in self.reducers]].rate_bps)
        return connection.nic.make_controller(line_rate_bps, self.base_rtt_ps(connection), self.longest_rtt_ps)

    def path_of(self, queue_pair: int) -> tuple[int, ...]:
        connection = self.connections[queue_pair >> 1]
        return connection.return_path if queue_pair & 1 else connection.path

    def cuts_through_at(self, path: tuple[int, ...], position: int) -> bool:
        """Whether the switch at the end of this link of a path starts to forward before the last bit is in."""
        if position + 1 == len(path):
            return False
        link, onward = self.ports[path[position]], self.ports[path[position + 1]]
        return onward.switch is not None and onward.switch.cuts_through and onward.rate_bps <= link.rate_bps

    def latency_ps(self, path: tuple[int, ...]) -> int:
        """Of its cables and switches, with no time for sending."""
        ports = (self.ports[index] for index in path)
        return sum(port.delay_ps + (port.switch.latency_ps if port.switch else 0) for port in ports)

    def transit_ps(self, path: tuple[int, ...], wire_bytes: int) -> int:
        """From a lone packet's first bit leaving to its last bit arriving. Its size is that on its host's link."""
        total_ps = self.latency_ps(path)
        for position, index in enumerate(path):
            port = self.ports[index]
            if not self.cuts_through_at(path, position):
                total_ps += wire_time_ps(wire_bytes + port.tunnel_bytes, port.rate_bps)
        return total_ps

    def base_rtt_ps(self, connection: ConnectionPlan) -> int:
        ack_bytes = roce.wire_bytes(roce.ACKNOWLEDGE, 0, connection.nic.tunnel_bytes)
        there_ps = self.transit_ps(connection.path, connection.nic.full_wire_bytes)
        return there_ps + self.transit_ps(connection.return_path, ack_bytes)
