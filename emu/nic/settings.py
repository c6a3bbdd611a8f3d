"""What a queue pair is told when it is made."""

from collections.abc import Callable
from dataclasses import dataclass

from emu.core import roce
from emu.nic.congestion.base import Controller


@dataclass(frozen=True)
class QueuePairSettings:
    mtu_bytes: int
    ack_every: int
    dscp: int
    ack_dscp: int
    cnp_dscp: int
    timeout_ps: int
    retries: int
    make_controller: Callable[[float], Controller]  # takes the line rate in bits a second
    tunnel_bytes: int = 0
    outer_dscp: int | None = None  # set when a tunnel hides the packet's own DSCP

    @property
    def largest_frame_bytes(self) -> int:
        return roce.wire_bytes(roce.WRITE_FIRST, self.mtu_bytes, self.tunnel_bytes) - roce.GAP_BYTES

    @property
    def is_lossless(self) -> bool:
        """Whether its data travels in the class that switches mark and pause."""
        return roce.priority_of(self.dscp_on_wire(self.dscp)) == roce.LOSSLESS_PRIORITY

    def dscp_on_wire(self, dscp: int) -> int:
        return dscp if self.outer_dscp is None else self.outer_dscp
