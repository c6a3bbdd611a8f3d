"""The NIC settings of a connection's two queue pairs.

The connections of one traffic entry that start at the same host share one `QueuePairSettings` object.
"""

from dataclasses import dataclass

from emu.core import roce
from emu.plan.controller import ControllerPlan


@dataclass(frozen=True)
class QueuePairSettings:
    mtu_bytes: int  # of payload
    ack_every: int  # an ACK is requested once in this many packets
    dscp: int
    ack_dscp: int
    cnp_dscp: int
    timeout_ps: int
    retries: int
    cc: ControllerPlan
    window_bytes: int | None = None
    shares_rate_limiter: bool = False  # with the NIC's other queue pairs to the same host
    selective_repeat: bool = False  # otherwise go-back-N
    reorder_wait_ps: int = 0  # set if packets may arrive out of order: how long a gap may last before it counts as loss
    vlan_priorities: tuple[int, int] | None = None  # set if frames are tagged: that of data and ACKs, and that of CNPs
    tunnel_bytes: int = 0  # what a tunnel or a tag adds to each frame
    outer_dscp: int | None = None  # set if a tunnel hides the packet's own DSCP

    @property
    def largest_frame_bytes(self) -> int:
        return roce.wire_bytes(roce.WRITE_FIRST, self.mtu_bytes, self.tunnel_bytes) - roce.PREAMBLE_IFG_BYTES

    @property
    def full_wire_bytes(self) -> int:
        """The size on the wire of a full packet in the middle of a message."""
        return roce.wire_bytes(roce.WRITE_MIDDLE, self.mtu_bytes, self.tunnel_bytes)

    @property
    def framing_bytes(self) -> int:
        """A frame's bytes on the wire outside its outermost IP packet. They do not count toward a port's MTU."""
        tag_bytes = roce.VLAN_TAG_BYTES if self.vlan_priorities else 0
        return roce.ETHERNET_BYTES + tag_bytes + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES

    @property
    def classification_fields(self) -> tuple[object, ...]:
        """Every header field by which a switch can classify the packets."""
        return (*map(self.dscp_on_wire, (self.dscp, self.ack_dscp, self.cnp_dscp)), self.vlan_priorities)

    def dscp_on_wire(self, dscp: int) -> int:
        return dscp if self.outer_dscp is None else self.outer_dscp
