"""The Plan: a scenario with every setting resolved per port and per connection. Engines follow it and decide nothing.

A Plan is plain data: numbers, strings, enums, containers and frozen dataclasses of those. It can be compared, and
pickled for another process. Its properties and methods only derive figures from its fields. It holds no code:
`emu.plan.controller` says how an engine gets the classes of its congestion controllers.

Ports, connections and queue pairs are referred to by index. `emu.core.numbering` says how they are numbered.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from emu.core import roce
from emu.core.numbering import connection_index, is_at_destination, peer_port, source_queue_pair
from emu.core.time import wire_time_ps
from emu.plan.connections import ArrivalsPlan, ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.faults import FaultPlan
from emu.plan.jobs import JobPlan, ServerPlan
from emu.plan.ports import PortPlan, SwitchPlan
from emu.plan.routing import RoutingPlan


@dataclass(frozen=True)
class TenantPlan:
    name: str
    vni: int  # VXLAN network identifier
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    seed: int
    duration_ps: int | None  # None if the run lasts until its traffic ends
    warmup_ps: int
    hosts: tuple[str, ...]
    switches: tuple[SwitchPlan, ...]
    ports: tuple[PortPlan, ...]
    connections: tuple[ConnectionPlan, ...]  # empty if all traffic is jobs that stay inside their servers
    server: ServerPlan
    vni: int | None  # set when NICs encapsulate in VXLAN
    faults: tuple[FaultPlan, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know of how their files were read
    tenants: tuple[TenantPlan, ...] = ()  # set when leaves encapsulate in VXLAN
    routing: RoutingPlan = field(default_factory=RoutingPlan)
    jobs: tuple[JobPlan, ...] = ()
    reducers: frozenset[str] = frozenset()  # in-network reduction: nodes inside switches, which act as hosts
    max_samples: int = 500  # of each time series
    arrivals: ArrivalsPlan = field(default_factory=ArrivalsPlan)

    # Lookups

    @cached_property
    def host_ports(self) -> dict[str, PortPlan]:
        """The one port of each host or reducer."""
        return {port.node: port for port in self.ports if port.switch is None}

    @property
    def links(self) -> tuple[PortPlan, ...]:
        """Each link once, as the first of its two ports."""
        return self.ports[::2]

    @cached_property
    def tenant_of(self) -> dict[str, TenantPlan]:
        """By host."""
        return {host: tenant for tenant in self.tenants for host in tenant.hosts}

    @cached_property
    def flows(self) -> list[tuple[ConnectionPlan, ...]]:
        """The connections of each flow."""
        return [tuple(group) for _, group in groupby(self.connections, lambda connection: connection.flow)]

    @property
    def queue_pairs(self) -> range:
        """The index of every queue pair."""
        return range(source_queue_pair(len(self.connections)))

    def connection_of(self, queue_pair: int) -> ConnectionPlan:
        return self.connections[connection_index(queue_pair)]

    def hosts_of(self, queue_pair: int) -> tuple[str, str]:
        """The host that has the queue pair, and the host that it sends to."""
        connection = self.connection_of(queue_pair)
        return (connection.dst, connection.src) if is_at_destination(queue_pair) else (connection.src, connection.dst)

    def path_of(self, queue_pair: int, period: int = 0) -> tuple[int, ...]:
        """The egress ports that ECMP gives the queue pair's packets in a routing period."""
        if period and (changed := self.routing.periods[period].changed_paths.get(queue_pair)):
            return changed
        connection = self.connections[connection_index(queue_pair)]
        return connection.return_path if is_at_destination(queue_pair) else connection.path

    # What the run uses

    @cached_property
    def largest_frame_bytes(self) -> int:
        return max((connection.qp_settings.largest_frame_bytes for connection in self.connections), default=0)

    @cached_property
    def priorities(self) -> list[int]:
        """Every priority that some packet has at some port."""
        distinct_settings = {
            id(connection.qp_settings): connection.qp_settings for connection in self.connections
        }.values()
        ports = {(port.priority_map, port.vlan_priority_map): port for port in self.ports}.values()
        return sorted(
            {
                priority
                for port in ports
                for qp_settings in distinct_settings
                for priority in port.priorities_of(qp_settings)
            }
        )

    @cached_property
    def sim_only_feature(self) -> str | None:
        """Names a feature in use that has no real frames, so that it can neither run on `netns` nor be captured."""
        if any(connection.transport is Transport.RAW for connection in self.connections):
            return "the pattern probe"
        if self.reducers:
            return "reduction inside the switch"
        if not self.connections:
            return "a job that never leaves its server"
        is_tagged = any(connection.qp_settings.vlan_priorities for connection in self.connections)
        return "VLAN priorities" if is_tagged or any(port.vlan_priority_map for port in self.ports) else None

    @cached_property
    def has_faulty_links(self) -> bool:
        return any(port.loss for port in self.ports) or any(fault.kind.affects_links for fault in self.faults)

    def pause_sources(self) -> list[tuple[int, int]]:
        """Every (port, priority) that can send PFC pauses. A faulty host pauses the priorities that its switch does."""
        faulty_hosts = [index for fault in self.faults if not fault.kind.affects_links for index in fault.ports]
        settings = [(port.index, port.pfc) for port in self.ports]
        settings += [(index, self.ports[peer_port(index)].pfc) for index in faulty_hosts]
        return [(index, priority) for index, pfc in settings if pfc for priority in pfc.priorities]

    # The run's timeline

    @cached_property
    def first_start_ps(self) -> int:
        return min(self._starts_ps())

    @cached_property
    def last_start_ps(self) -> int:
        return max(self._starts_ps())

    def _starts_ps(self) -> list[int]:
        return [connection.start_ps for connection in self.connections] + [job.start_ps for job in self.jobs]

    @property
    def window_start_ps(self) -> int:
        """When measurement begins: after the warm-up, and never before the first flow."""
        return max(self.warmup_ps, self.first_start_ps)

    @cached_property
    def last_change_ps(self) -> int:
        """When the last flow or fault starts, or the last fault ends."""
        ends_ps = [(fault.end_ps or fault.start_ps) + fault.detect_ps for fault in self.faults]
        return max([self.last_start_ps, *ends_ps])

    @cached_property
    def deadlock_timeout_ps(self) -> int:
        """A pause is taken to be permanent once it has lasted this long with no packet delivered or consumed.

        The time is two full pauses and a round trip. With a PFC watchdog, it also allows for the watchdog's timers and
        for a sender to time out.
        """
        pause_ps = roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, min(port.rate_bps for port in self.ports))
        watchdogs_ps = [port.watchdog.detect_ps + port.watchdog.restore_ps for port in self.ports if port.watchdog]
        timeout_ps = max((connection.qp_settings.timeout_ps for connection in self.connections), default=0)
        recovery_ps = max(watchdogs_ps) + 2 * timeout_ps if watchdogs_ps else 0
        return 2 * pause_ps + self.longest_rtt_ps + recovery_ps

    # Delays in an empty fabric

    def cuts_through_at(self, path: tuple[int, ...], position: int) -> bool:
        """Whether the switch at the end of this link of the path starts to forward before the last bit has arrived."""
        if position + 1 == len(path):
            return False
        link, onward = self.ports[path[position]], self.ports[path[position + 1]]
        return onward.switch is not None and onward.switch.cuts_through and onward.rate_bps <= link.rate_bps

    def latency_ps(self, path: tuple[int, ...]) -> int:
        """The delay of the path's cables and switches, without serialization."""
        ports = (self.ports[index] for index in path)
        return sum(port.delay_ps + (port.switch.latency_ps if port.switch else 0) for port in ports)

    def transit_ps(self, path: tuple[int, ...], wire_bytes: int) -> int:
        """From a lone packet's first bit leaving to its last bit arriving. `wire_bytes` is its size at the host."""
        total_ps = self.latency_ps(path)
        for position, index in enumerate(path):
            port = self.ports[index]
            if not self.cuts_through_at(path, position):
                total_ps += wire_time_ps(wire_bytes + port.tunnel_bytes, port.rate_bps)
        return total_ps

    def base_rtt_ps(self, connection: ConnectionPlan) -> int:
        """The round-trip time of a full packet and its ACK."""
        ack_bytes = roce.wire_bytes(roce.ACKNOWLEDGE, 0, connection.qp_settings.tunnel_bytes)
        data_ps = self.transit_ps(connection.path, connection.qp_settings.full_wire_bytes)
        return data_ps + self.transit_ps(connection.return_path, ack_bytes)

    @cached_property
    def longest_rtt_ps(self) -> int:
        return max(map(self.base_rtt_ps, self.connections), default=0)
