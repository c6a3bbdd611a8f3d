"""TCP segments and their sizes, with the options that Linux sends: timestamps always, and SACK blocks when due."""

from typing import Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import Packet, Stage

# Switches and NICs tell data from acknowledgements by RoCE's opcodes.
DATA: Final = roce.SEND_MIDDLE
ACK: Final = roce.ACKNOWLEDGE

HEADER_BYTES: Final = 66  # Ethernet, IPv4, TCP and the timestamp option
MAX_SACK_BLOCKS: Final = 3  # all that fit beside the timestamps
_SACK_OPTION_BYTES: Final = 4
_SACK_BLOCK_BYTES: Final = 8


def wire_bytes(payload_bytes: i64, sack_blocks: i64) -> i64:
    """The link time of one segment, in bytes."""
    size = HEADER_BYTES + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES + payload_bytes
    return size + _SACK_OPTION_BYTES + sack_blocks * _SACK_BLOCK_BYTES if sack_blocks else size


class Segment(Packet):
    def __init__(self, sender: i64, opcode: i64, offset: i64, payload_bytes: i64, stage: Stage) -> None:
        super().__init__(sender, opcode, 0, payload_bytes, stage)
        self.offset = offset  # in the stream: of its first byte, or on an ACK of the first that is missing
        self.cwr = False
        self.ece = False
        self.sacks: list[tuple[int, int]] | None = None  # from and up to, the latest first
        self.stamp_ps: i64 = 0
        self.echoed_stamp_ps: i64 = 0

    def acknowledges(self, start: i64, end: i64) -> bool:
        if end <= self.offset:
            return True
        return self.sacks is not None and any(low <= start and end <= high for low, high in self.sacks)
