"""PFC headroom: how much a port must still be able to receive after it has decided to pause its peer."""

from dataclasses import dataclass
from math import ceil

from emu.core import roce
from emu.core.roce import round_up_to_cells
from emu.core.time import SECOND

# How long a peer may go on sending after a pause, in pause quanta, for links up to each speed in Gb/s. From SONiC.
_RESPONSE_QUANTA = {10: 67, 25: 80, 40: 118, 50: 147, 100: 394, 200: 453, 400: 905}
DEFAULT_PORT_MTU_BYTES = 9100  # SONiC's default
_MIN_FRAME_BYTES = 64
_KIB = 1024
_MAC_AND_PHY_BYTES = 0.8 * _KIB


def max_response_bytes(rate_bps: int) -> int:
    """What the slowest allowed peer sends between receiving a pause and obeying it."""
    speed = min((speed for speed in _RESPONSE_QUANTA if rate_bps <= speed * 10**9), default=max(_RESPONSE_QUANTA))
    return _RESPONSE_QUANTA[speed] * roce.PAUSE_QUANTUM_BYTES


@dataclass(frozen=True)
class HeadroomModel:
    """The properties of one port that decide its headroom. Each result is in bytes of buffer, in whole cells."""

    rate_bps: int
    delay_ps: int  # of the cable
    latency_ps: int  # of the switch
    cell_bytes: int
    port_mtu_bytes: int
    roce_mtu_bytes: int
    frame_bytes: int  # the largest frame that is sent

    def bytes_in(self, time_ps: int) -> float:
        """What the link carries in this time."""
        return time_ps * self.rate_bps / (8 * SECOND)

    def full_frames_bytes(self, response_bytes: float) -> int:
        """The headroom used by a peer that sends only its largest frames."""
        frames = ceil(self._in_flight_bytes(response_bytes) / (self.frame_bytes + int(roce.PREAMBLE_IFG_BYTES)))
        return frames * int(round_up_to_cells(self.frame_bytes, self.cell_bytes))

    def worst_case_bytes(self, response_bytes: float) -> int:
        """The most headroom that the model can use: every frame has the size that wastes the most of its cells."""
        cell_bytes, gap_bytes = self.cell_bytes, int(roce.PREAMBLE_IFG_BYTES)
        wasteful_sizes = (_MIN_FRAME_BYTES, int(round_up_to_cells(_MIN_FRAME_BYTES, cell_bytes)) + 1)
        waste = max(1.0, *(int(round_up_to_cells(size, cell_bytes)) / (size + gap_bytes) for size in wasteful_sizes))
        return round_up_to_cells(ceil(self._in_flight_bytes(response_bytes) * waste), cell_bytes)

    @property
    def small_frame_factor(self) -> int:
        """SONiC's ratio of the buffer that the smallest frames take to their size, rounded up."""
        cell_bytes = self.cell_bytes
        return ceil(cell_bytes / _MIN_FRAME_BYTES if cell_bytes > 128 else 2 * cell_bytes / (cell_bytes + 1))

    @property
    def safe_bytes(self) -> int:
        """Enough for the slowest peer and the smallest frames.

        This is SONiC's formula, except on very long cables, where the model's own worst case is larger.
        """
        response_bytes = max_response_bytes(self.rate_bps)
        cable_bytes = self.bytes_in(2 * self.delay_ps)
        pipeline_bytes = _MAC_AND_PHY_BYTES + self.bytes_in(self.latency_ps)
        flight_bytes = max(self.port_mtu_bytes, self.frame_bytes) + cable_bytes + pipeline_bytes + response_bytes
        formula_bytes = ceil((self.roce_mtu_bytes + flight_bytes * self.small_frame_factor) / _KIB) * _KIB
        return max(formula_bytes, self.worst_case_bytes(response_bytes))

    def _in_flight_bytes(self, response_bytes: float) -> float:
        """What arrives after XOFF, in bytes on the wire.

        Three whole frames count: the one that crossed the threshold, the one that the pause waits behind, and the one
        that the peer has begun.
        """
        frames_bytes = 3 * (self.frame_bytes + roce.PREAMBLE_IFG_BYTES) + roce.PAUSE_WIRE_BYTES
        return self.bytes_in(2 * self.delay_ps + self.latency_ps) + response_bytes + int(frames_bytes)
