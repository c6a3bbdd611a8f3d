"""TCP segments and their sizes.

Segments carry the options that Linux sends: always timestamps, and selective acknowledgement (SACK) blocks when data
is missing. Positions are offsets in the byte stream, which start at 0 and never wrap.
"""

from typing import Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import Packet, Stage

HEADER_BYTES: Final = 66  # Ethernet, IPv4, TCP and the timestamp option
MAX_SACK_BLOCKS: Final = 3  # all that fit beside the timestamps
_SACK_OPTION_BYTES: Final = 4
_SACK_BLOCK_BYTES: Final = 8


def wire_bytes(payload_bytes: i64, sack_blocks: i64) -> i64:
    """One segment's size on the wire, with the frame check sequence, preamble and inter-frame gap."""
    size = HEADER_BYTES + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES + payload_bytes
    return size + _SACK_OPTION_BYTES + sack_blocks * _SACK_BLOCK_BYTES if sack_blocks else size


class Segment(Packet):
    def __init__(self, kind: i64, sender: i64, offset: i64, payload_bytes: i64, stage: Stage) -> None:
        super().__init__(kind, sender, payload_bytes, wire_bytes(payload_bytes, 0), stage)
        self.offset = offset  # of the segment's first byte; on an ACK, of the first byte that is missing
        self.cwr = False  # congestion window reduced
        self.ece = False  # ECN echo
        self.sacks: list[tuple[int, int]] | None = None  # start and end offsets, the latest block first
        self.timestamp_ps: i64 = 0
        self.echoed_timestamp_ps: i64 = 0

    def acknowledges(self, start: i64, end: i64) -> bool:
        if end <= self.offset:
            return True
        return self.sacks is not None and any(low <= start and end <= high for low, high in self.sacks)
