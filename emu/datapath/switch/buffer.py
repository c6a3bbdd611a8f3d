"""A switch's buffer: the pool that a slice's ports share, and each ingress port's claim on it.

A lossless packet takes from the pool up to its port's threshold, and beyond that from the port's headroom, which pauses
the peer. It is given back, headroom first, when its transmission starts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Timer
from emu.core.packet import Packet
from emu.core.time import NEVER
from emu.plan.ports import PfcPlan

if TYPE_CHECKING:
    from emu.datapath.switch.port import Port


class Pool:
    def __init__(self, size_bytes: i64, shared_headroom_bytes: int | None) -> None:
        self.free_bytes = size_bytes
        self.free_headroom_bytes: i64 = NEVER if shared_headroom_bytes is None else shared_headroom_bytes
        self.pausing: list[PriorityGroup] = []
        self._turn: i64 = 0

    def give_back(self, size_bytes: i64) -> None:
        self.free_bytes += size_bytes
        # A dynamic threshold rises as the pool drains, also for a port whose own packets are stuck: visit each in turn.
        count: i64 = len(self.pausing)
        if count:
            self._turn = self._turn + 1 if self._turn + 1 < count else 0
            self.pausing[self._turn].resume_if_drained()


class PriorityGroup(Timer):
    """The account of one lossless priority of one port. As a timer, it repeats XOFF at half the pause's length."""

    def __init__(self, port: Port, pool: Pool, plan: PfcPlan, priority: int) -> None:
        super().__init__()
        self._priority = priority
        self._port = port
        self._pool = pool
        self._alpha = plan.alpha or 0.0
        self._xoff_bytes: i64 = plan.xoff_bytes or 0
        self._resume_gap_bytes: i64 = plan.resume_gap_bytes
        self._headroom_bytes: i64 = plan.headroom_bytes
        self._pool_used_bytes: i64 = 0
        self._headroom_used_bytes: i64 = 0
        self._pausing = False
        self.peak_bytes: i64 = 0
        self.xoff_at_peak_bytes: i64 = 0
        self.xoff_at_peak_bytes = self._xoff_level_bytes()

    def admit(self, packet: Packet, size_bytes: i64) -> bool:
        level_bytes = self._xoff_level_bytes()
        if self._pool_used_bytes + size_bytes <= level_bytes and size_bytes <= self._pool.free_bytes:
            self._pool_used_bytes += size_bytes
            self._pool.free_bytes -= size_bytes
        else:
            if not self._pausing:
                self._pausing = True
                self._pool.pausing.append(self)
                self._send_xoff()
            own_is_full = self._headroom_used_bytes + size_bytes > self._headroom_bytes
            if own_is_full or size_bytes > self._pool.free_headroom_bytes:
                self._port.drop(packet, self._priority, "headroom_full" if own_is_full else "headroom_pool_full")
                return False
            self._headroom_used_bytes += size_bytes
            self._pool.free_headroom_bytes -= size_bytes
        if self._pool_used_bytes + self._headroom_used_bytes > self.peak_bytes:
            self.peak_bytes = self._pool_used_bytes + self._headroom_used_bytes
            self.xoff_at_peak_bytes = level_bytes
        return True

    def release(self, size_bytes: i64) -> None:
        from_headroom = min(size_bytes, self._headroom_used_bytes)
        self._headroom_used_bytes -= from_headroom
        self._pool.free_headroom_bytes += from_headroom
        self._pool_used_bytes -= size_bytes - from_headroom
        self._pool.give_back(size_bytes - from_headroom)
        if self._pausing:
            self.resume_if_drained()

    def resume_if_drained(self) -> None:
        if self._headroom_used_bytes:
            return
        if not self._pool_used_bytes or self._pool_used_bytes + self._resume_gap_bytes <= self._xoff_level_bytes():
            self._pausing = False
            self._pool.pausing.remove(self)
            self._port.events.cancel(self)
            self._port.send_pause(self._priority, 0)

    def fire(self) -> None:
        self._port.fabric.end_if_stalled()
        self._send_xoff()
        self.resume_if_drained()

    def _send_xoff(self) -> None:
        port = self._port
        port.events.schedule(self, port.events.now_ps + roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, port.rate_bps) // 2)
        port.send_pause(self._priority, roce.MAX_PAUSE_QUANTA)

    def _xoff_level_bytes(self) -> i64:
        if self._alpha == 0.0:
            return self._xoff_bytes
        return int(self._alpha * float(self._pool.free_bytes))
