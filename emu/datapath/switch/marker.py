"""ECN markers: they decide which packets of an egress queue signal congestion.

Each queue has one marker, which is asked once for each packet that queues. A packet that finds its port idle never
queues, and so is never marked. The marker only chooses: the switch then sets CE or sends a CNP, and does neither for a
packet that is not ECN-capable.
"""

from typing import Final

from mypy_extensions import i64

from emu.core.packet import Packet
from emu.core.rng import Rng
from emu.core.time import NEVER
from emu.plan.ports import EcnPlan


class Marker:
    def __init__(self, kmin_bytes: i64, at_enqueue: bool, sends_cnps: bool) -> None:
        self.kmin_bytes = kmin_bytes  # the depth above which it may mark; the result says when that was first passed
        self.at_enqueue = at_enqueue  # whether it is asked as a packet joins the queue, or as the packet leaves
        self.sends_cnps = sends_cnps  # whether the switch sends the source a CNP instead of setting CE

    def should_mark(self, packet: Packet, depth_bytes: i64) -> bool:
        """`depth_bytes` is the queue's depth without this packet."""
        raise NotImplementedError


class NoMarker(Marker):
    """For a queue without ECN."""

    def __init__(self) -> None:
        super().__init__(NEVER, False, False)

    def should_mark(self, packet: Packet, depth_bytes: i64) -> bool:
        return False


class RampMarker(Marker):
    """RED on the instantaneous depth: the probability rises from 0 at Kmin to Pmax at Kmax, and is 1 above Kmax."""

    def __init__(self, plan: EcnPlan, rng: Rng) -> None:
        super().__init__(plan.kmin_bytes, plan.at_enqueue, plan.sends_cnps)
        self._kmax_bytes: i64 = plan.kmax_bytes
        self._pmax = plan.pmax
        self._rng = rng

    def should_mark(self, packet: Packet, depth_bytes: i64) -> bool:
        if depth_bytes <= self.kmin_bytes:
            return False
        if depth_bytes > self._kmax_bytes:
            return True
        ramp = float(depth_bytes - self.kmin_bytes) / float(self._kmax_bytes - self.kmin_bytes)
        return self._rng.uniform() < self._pmax * ramp


_NO_MARKER: Final = NoMarker()


def make_marker(plan: EcnPlan | None, rng: Rng) -> Marker:
    return _NO_MARKER if plan is None else RampMarker(plan, rng)
