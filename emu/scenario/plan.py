"""The Plan: a scenario with every setting resolved per port and per connection. Engines follow it and decide nothing.

A port is one end of a link, and sends toward its peer. The two ends of a link are ports `i` and `i ^ 1`.
A flow is a row of the result, and has one connection or several. A connection's queue pairs are `2 * index` at its
source and that plus one at its destination.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from emu.core import roce
from emu.core.time import wire_time_ps
from emu.nic.congestion.base import Controller
from emu.nic.settings import QueuePairSettings


@dataclass(frozen=True)
class EcnPlan:
    kmin_bytes: int
    kmax_bytes: int
    pmax: float
    at_enqueue: bool


@dataclass(frozen=True)
class PfcPlan:
    alpha: float | None  # a dynamic threshold, or else
    xoff_bytes: int | None  # a static one
    resume_gap_bytes: int  # XON lies this far below XOFF
    headroom_bytes: int
    needed_headroom_bytes: int  # the most that can arrive after XOFF from a peer that stops at once


@dataclass(frozen=True)
class SwitchPlan:
    name: str
    buffer_bytes: int
    pool_bytes: tuple[int, ...]  # per slice: its part of the buffer, less its ports' headroom
    cell_bytes: int
    latency_ps: int


@dataclass(frozen=True)
class PortPlan:
    index: int
    node: str
    peer: str
    rate_bps: int
    delay_ps: int
    loss: float = 0.0
    parallel: int | None = None  # which of several links between the same nodes, from 1
    switch: SwitchPlan | None = None  # None on a host
    slice: int = 0
    lossy_alpha: float = 1.0
    ecn: EcnPlan | None = None
    pfc: PfcPlan | None = None

    @property
    def name(self) -> str:
        return port_name(self.node, self.peer, self.parallel)


def port_name(node: str, peer: str, parallel: int | None) -> str:
    return f"{node}>{peer}" if parallel is None else f"{node}>{peer}:{parallel}"


@dataclass(frozen=True, slots=True)
class ConnectionPlan:
    index: int
    flow: int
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


@dataclass(frozen=True)
class Plan:
    seed: int
    duration_ps: int | None
    warmup_ps: int
    hosts: tuple[str, ...]
    switches: tuple[SwitchPlan, ...]
    ports: tuple[PortPlan, ...]
    connections: tuple[ConnectionPlan, ...]
    vni: int | None  # set when NICs encapsulate in VXLAN
    notes: tuple[str, ...] = ()  # what the user should know of how their files were read

    @cached_property
    def flows(self) -> list[tuple[ConnectionPlan, ...]]:
        return [tuple(group) for _, group in groupby(self.connections, lambda connection: connection.flow)]

    @cached_property
    def first_start_ps(self) -> int:
        return min(connection.start_ps for connection in self.connections)

    @cached_property
    def last_start_ps(self) -> int:
        return max(connection.start_ps for connection in self.connections)

    @property
    def window_start_ps(self) -> int:
        """Where measurement begins: after the warm-up, and never before the first flow."""
        return max(self.warmup_ps, self.first_start_ps)

    @cached_property
    def largest_frame_bytes(self) -> int:
        return max(connection.nic.largest_frame_bytes for connection in self.connections)

    @cached_property
    def deadlock_ps(self) -> int:
        """With ports paused and no packet arriving for this long, none ever will: two whole pauses and a round trip."""
        pause_ps = roce.quanta_ps(roce.MAX_PAUSE_QUANTA, min(port.rate_bps for port in self.ports))
        return 2 * pause_ps + self.longest_rtt_ps

    @cached_property
    def longest_rtt_ps(self) -> int:
        return max(map(self.base_rtt_ps, self.connections))

    def make_controller(self, queue_pair: int) -> Controller:
        connection = self.connections[queue_pair >> 1]
        line_rate_bps = float(self.ports[self.path_of(queue_pair)[0]].rate_bps)
        return connection.nic.make_controller(line_rate_bps, self.base_rtt_ps(connection), self.longest_rtt_ps)

    def path_of(self, queue_pair: int) -> tuple[int, ...]:
        connection = self.connections[queue_pair >> 1]
        return connection.return_path if queue_pair & 1 else connection.path

    def transit_ps(self, path: tuple[int, ...], wire_bytes: int) -> int:
        """From a lone packet's first bit leaving to its last bit arriving, through store-and-forward switches."""
        total_ps = 0
        for index in path:
            port = self.ports[index]
            latency_ps = port.switch.latency_ps if port.switch else 0
            total_ps += latency_ps + wire_time_ps(wire_bytes, port.rate_bps) + port.delay_ps
        return total_ps

    def base_rtt_ps(self, connection: ConnectionPlan) -> int:
        ack_bytes = roce.wire_bytes(roce.ACKNOWLEDGE, 0, connection.nic.tunnel_bytes)
        there_ps = self.transit_ps(connection.path, connection.nic.full_wire_bytes)
        return there_ps + self.transit_ps(connection.return_path, ack_bytes)
