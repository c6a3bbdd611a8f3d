"""What a queue pair is told when it is made."""

from collections.abc import Collection
from dataclasses import dataclass, field

from emu.cc.base import Context, Controller
from emu.core import roce


@dataclass(frozen=True)
class QueuePairSettings:
    mtu_bytes: int
    ack_every: int
    dscp: int
    ack_dscp: int
    cnp_dscp: int
    timeout_ps: int
    retries: int
    algorithm: str
    controller_type: type[Controller]
    parameters: dict[str, float] = field(default_factory=dict)
    window_bytes: int | None = None
    shares_rate_limiter: bool = False  # with the NIC's other queue pairs to the same host
    selective_repeat: bool = False
    reorder_wait_ps: int = 0  # if it places packets out of order: how long a gap may last before it counts as a loss
    vlan_priorities: tuple[int, int] | None = None  # of data and ACKs, and of CNPs, if frames are tagged
    tunnel_bytes: int = 0  # what a tunnel or a tag adds to each frame
    outer_dscp: int | None = None  # set when a tunnel hides the packet's own DSCP

    @property
    def largest_frame_bytes(self) -> int:
        return roce.wire_bytes(roce.WRITE_FIRST, self.mtu_bytes, self.tunnel_bytes) - roce.PREAMBLE_IFG_BYTES

    @property
    def full_wire_bytes(self) -> int:
        return roce.wire_bytes(roce.WRITE_MIDDLE, self.mtu_bytes, self.tunnel_bytes)

    @property
    def framing_bytes(self) -> int:
        """What a frame takes of a link beyond its outermost IP packet, which is all that counts toward an MTU."""
        tag_bytes = roce.VLAN_TAG_BYTES if self.vlan_priorities else 0
        return roce.ETHERNET_BYTES + tag_bytes + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES

    @property
    def uses_acks(self) -> bool:
        return self.controller_type.on_ack is not Controller.on_ack

    @property
    def signals(self) -> Collection[str]:
        """What its controller declares. If it declares nothing, all that its hooks could be told."""
        kind = self.controller_type
        by_hook = {"on_cnp": ("cnp",), "on_ack": ("ecn_echo", "rtt", "telemetry"), "on_loss": ("loss",)}
        return kind.needs or [
            signal
            for hook, signals in by_hook.items()
            if getattr(kind, hook) is not getattr(Controller, hook)
            for signal in signals
        ]

    @property
    def qos_markings(self) -> tuple[object, ...]:
        """All that a switch may classify its packets by."""
        return (*map(self.dscp_on_wire, (self.dscp, self.ack_dscp, self.cnp_dscp)), self.vlan_priorities)

    def dscp_on_wire(self, dscp: int) -> int:
        return dscp if self.outer_dscp is None else self.outer_dscp

    def make_controller(self, line_rate_bps: float, base_rtt_ps: int, longest_rtt_ps: int) -> Controller:
        context = Context(
            line_rate_bps, base_rtt_ps, longest_rtt_ps, self.mtu_bytes, self.full_wire_bytes, self.parameters
        )
        return self.controller_type(context)
