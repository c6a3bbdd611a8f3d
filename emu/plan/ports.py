"""The part of a Plan that describes switches and ports: buffers, classification, ECN marking and PFC."""

from dataclasses import dataclass

from emu.core import numbering, roce
from emu.plan.headroom import HeadroomModel
from emu.plan.queue_pair import QueuePairSettings

QUANTUM_BYTES = 1100  # what the queue with the lowest weight may send in one round of the scheduler
UNLIMITED_MTU_BYTES = 65_535
_PRIORITY_BY_TOP_DSCP_BITS = tuple(dscp >> 3 for dscp in range(64))


@dataclass(frozen=True)
class EcnPlan:
    """The marking probability rises from 0 at a queue depth of Kmin to Pmax at Kmax, and is 1 above that."""

    kmin_bytes: int
    kmax_bytes: int
    pmax: float
    at_enqueue: bool  # otherwise packets are marked as they leave the queue
    sends_cnps: bool  # the switch sends a CNP to the source instead of marking
    red_weight_log: int | None = None  # set if the kernel's RED does the marking: see red.weight_log


@dataclass(frozen=True)
class PfcPlan:
    """PFC at one ingress port. Each lossless priority has a byte count and a headroom of its own."""

    priorities: tuple[int, ...]
    alpha: float | None  # set if the XOFF threshold is dynamic
    xoff_bytes: int | None  # set if it is static
    resume_gap_bytes: int  # XON lies this far below XOFF
    headroom_bytes: int
    needed_headroom_bytes: int  # the most that can arrive from the modelled peer after XOFF
    response_ps: int  # how long the peer goes on sending after it gets a pause
    headroom_model: HeadroomModel


@dataclass(frozen=True)
class WatchdogPlan:
    detect_ps: int
    restore_ps: int


@dataclass(frozen=True)
class MicroburstMonitorPlan:
    """The queue depths at which a microburst starts and ends."""

    start_bytes: int
    end_bytes: int


@dataclass(frozen=True)
class IdlePortsPlan:
    """A group of identical ports that have no link, but still reserve headroom."""

    count: int
    pfc: PfcPlan | None


@dataclass(frozen=True)
class SwitchPlan:
    name: str
    buffer_bytes: int
    pool_bytes: tuple[int, ...]  # per buffer slice: its part of the buffer, less its headroom
    cell_bytes: int
    latency_ps: int
    cuts_through: bool
    shared_headroom_bytes: int | None  # per slice; None if each port has its own headroom
    headroom_bytes: int  # the total that is reserved
    idle_ports: int
    idle_groups: tuple[IdlePortsPlan, ...] = ()


@dataclass(frozen=True)
class PortPlan:
    """One end of a link. It belongs to `node`, and sends toward the node `peer`."""

    index: int
    node: str
    peer: str
    rate_bps: int
    delay_ps: int
    loss: float = 0.0
    link_member: int | None = None  # which of several parallel links between the same nodes, from 1
    switch: SwitchPlan | None = None  # None on a host
    slice: int = 0  # of the switch's buffer
    priority_map: tuple[int, ...] = _PRIORITY_BY_TOP_DSCP_BITS  # by DSCP
    vlan_priority_map: tuple[int, ...] | None = None  # set if the port classifies by the VLAN tag instead
    quanta_bytes: tuple[int, ...] = (QUANTUM_BYTES,) * roce.PRIORITIES  # by priority; 0 means strict priority
    lossy_alpha: float = 1.0
    queue_limit_bytes: int | None = None  # a fixed part of the pool, which replaces lossy_alpha
    ecn: EcnPlan | None = None  # the default for the priorities that are marked
    markers: tuple[EcnPlan | None, ...] = (None,) * roce.PRIORITIES  # by priority
    pfc: PfcPlan | None = None
    watchdog: WatchdogPlan | None = None
    microburst_monitor: MicroburstMonitorPlan | None = None
    mtu_bytes: int = UNLIMITED_MTU_BYTES  # the largest IP packet that the port receives or sends
    tunnel_bytes: int = 0  # what a VXLAN tunnel endpoint (VTEP) has added to each frame on this link

    @property
    def name(self) -> str:
        return port_name(self.node, self.peer, self.link_member)

    @property
    def peer_port(self) -> int:
        """The index of the port at the other end of the link."""
        return numbering.peer_port(self.index)

    @property
    def sends_cnps(self) -> bool:
        return self.ecn is not None and self.ecn.sends_cnps

    def is_strict(self, priority: int) -> bool:
        """Whether the scheduler serves this priority before all the weighted ones."""
        return not self.quanta_bytes[priority]

    def priorities_of(self, qp_settings: QueuePairSettings) -> tuple[int, int, int]:
        """The priorities that this port gives to a connection's data, ACKs and CNPs."""
        if self.vlan_priority_map is not None:
            data, cnps = (self.vlan_priority_map[tagged] for tagged in qp_settings.vlan_priorities or (0, 0))
            return data, data, cnps
        by_dscp, on_wire = self.priority_map, qp_settings.dscp_on_wire
        return (
            by_dscp[on_wire(qp_settings.dscp)],
            by_dscp[on_wire(qp_settings.ack_dscp)],
            by_dscp[on_wire(qp_settings.cnp_dscp)],
        )

    def is_lossless_for(self, qp_settings: QueuePairSettings) -> bool:
        """Whether PFC protects a connection's data as it comes in by this port."""
        return self.pfc is not None and self.priorities_of(qp_settings)[0] in self.pfc.priorities

    def marker_of(self, qp_settings: QueuePairSettings) -> EcnPlan | None:
        """The ECN settings for a connection's data as it leaves by this port."""
        return self.markers[self.priorities_of(qp_settings)[0]]


def port_name(node: str, peer: str, link_member: int | None) -> str:
    return f"{node}>{peer}" if link_member is None else f"{node}>{peer}:{link_member}"
