"""The sending side of a link: its wire, its marker, and the pause frames that it sends.

Pause frames go before all queues. A frame on the wire is always finished. A host's port queues nothing: its NIC sends
only when the wire is free.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import Packet, PacketQueue, Stage
from emu.core.rng import Rng
from emu.core.seeds import derive_seed
from emu.core.time import NEVER, wire_time_ps
from emu.datapath.microburst import MicroburstMonitor
from emu.datapath.nic.nic import Nic
from emu.datapath.pfc import PfcReceiver
from emu.datapath.switch.link_timing import Timing
from emu.datapath.switch.queue_monitor import QueueMonitor
from emu.datapath.switch.queues import ClassQueue, Scheduler
from emu.plan.ports import PortPlan

if TYPE_CHECKING:
    from emu.datapath.switch.buffer import PriorityGroup
    from emu.datapath.switch.fabric import SimFabric

_NONE_YET: Final = -1
_SEVERAL: Final = -2


class Egress(Stage):
    """A stage that puts packets into a port's queues, and is told when they leave them."""

    def depart(self, packet: Packet, queue: ClassQueue) -> None:
        raise NotImplementedError

    def discard(self, packet: Packet, queue: ClassQueue) -> None:
        raise NotImplementedError


class Port(PfcReceiver):
    def __init__(self, fabric: SimFabric, plan: PortPlan, far_end: PortPlan, seed: int, gauge: QueueMonitor) -> None:
        super().__init__(fabric.events, plan)
        pause_ps = wire_time_ps(roce.PAUSE_WIRE_BYTES, float(plan.rate_bps))
        pause_timing = fabric.lanes.timing(
            roce.PAUSE_WIRE_BYTES,
            pause_ps,
            pause_ps + plan.delay_ps + (0 if plan.pfc is None else plan.pfc.response_ps),
        )
        # What every packet touches comes first, so that compiled it takes few cache lines.
        self.busy = False
        self.tapped = False
        self._waiting_pause_frames = False
        self.free_ps: i64 = 0
        self.next_busy: Port | None = None
        self.nic: Nic | None = None
        self._long_timing = Timing(0, pause_timing.busy, pause_timing.arrival)
        self._short_timing = self._long_timing
        self.sent_bytes: i64 = 0
        self.loss = plan.loss
        self.down = False
        self.gauge = gauge
        self.scheduler = Scheduler(plan)
        self._sole_priority: i64 = _NONE_YET
        self.marking_peak_bytes: i64 = 0
        self.over_kmin_ps: i64 = NEVER
        self.microburst_monitor = (
            None if plan.microburst_monitor is None else MicroburstMonitor(plan.microburst_monitor)
        )
        self._dice = Rng(derive_seed(seed, "port", plan.name))
        self.fabric = fabric
        self.rate_bps = float(plan.rate_bps)
        self.ingresses: dict[int, PriorityGroup] = {}
        self._gauges: dict[int, QueueMonitor] = {}
        self._onward_ps = plan.delay_ps + (0 if far_end.switch is None else far_end.switch.latency_ps)
        self._cut_through_next = far_end.switch is not None and far_end.switch.cuts_through
        self._timings: dict[int, Timing] = {}
        self._pause_timing = pause_timing
        self._pause_frames = PacketQueue()
        self.sent_pause_frames: i64 = 0
        self.drops: dict[tuple[int, str], int] = {}

    def send_next(self) -> None:
        """The wire is free."""
        self.busy = False
        if self._waiting_pause_frames:
            self._transmit_pause()
            return
        if not self.gauge.depth_bytes:
            return
        queue = self.scheduler.pick(self.paused_mask)
        if queue is None:
            return
        packet = queue.pop()
        stage = packet.stage
        assert isinstance(stage, Egress)
        stage.depart(packet, queue)

    def transmit(self, packet: Packet, queue: ClassQueue, onward: Stage) -> None:
        wire_bytes = packet.wire_bytes
        timing = self._long_timing
        if timing.wire_bytes != wire_bytes:
            timing = self._short_timing
            if timing.wire_bytes != wire_bytes:
                timing = self._look_up_timing(packet)
        self.sent_bytes += wire_bytes
        queue.sent_bytes += wire_bytes
        if self.nic is None:
            self.busy = True
            timing.busy.add(self)
        if self.tapped:
            self.fabric.tap(self.plan.index, packet)
        if self.down or (self.loss != 0.0 and self._dice.uniform() < self.loss):
            self.drop(packet, queue.priority, "link_down" if self.down else "link_loss")
            return
        packet.stage = onward
        timing.arrival.add(packet)

    def change_depth(self, queue: ClassQueue, by_bytes: i64) -> None:
        queue.depth_bytes += by_bytes
        if queue.priority != self._sole_priority:
            gauge = queue.gauge
            if gauge is None:
                gauge = queue.gauge = self._own_gauge(int(queue.priority))
            if gauge is not None:
                gauge.change(self.events.now_ps, by_bytes)
        self.gauge.change(self.events.now_ps, by_bytes)

    def gauges_by_priority(self) -> dict[int, QueueMonitor]:
        return {int(self._sole_priority): self.gauge} if self._sole_priority >= 0 else self._gauges

    def chooses_to_mark(self, queue: ClassQueue) -> bool:
        depth_bytes = queue.depth_bytes
        if depth_bytes > self.marking_peak_bytes:
            self.marking_peak_bytes = depth_bytes
        if depth_bytes <= queue.kmin_bytes:
            return False
        if depth_bytes > queue.kmax_bytes:
            return True
        ramp = float(depth_bytes - queue.kmin_bytes) / float(queue.kmax_bytes - queue.kmin_bytes)
        return self._dice.uniform() < queue.pmax * ramp

    def drop(self, packet: Packet, priority: i64, cause: str) -> None:
        key = (int(priority), cause)
        self.drops[key] = self.drops.get(key, 0) + 1
        if self.fabric.on_drop is not None:
            self.fabric.on_drop(self.plan.index, packet, cause)

    def send_pause(self, priority: int, quanta: i64) -> None:
        """A pause frame is a Packet with no sender, whose `psn` holds the quanta."""
        frame = Packet(-1, 0, quanta, 0, _PauseArrival(self.fabric.ports[self.plan.peer_port]))
        frame.priority = priority
        self._pause_frames.append(frame)
        self._waiting_pause_frames = True
        if not self.busy:
            self._transmit_pause()

    def on_pause_change(self, priority: int, paused: bool, discarding: bool) -> None:
        if self.nic is not None:
            self.nic.set_paused(self.paused_mask)
            return
        if discarding:
            for queue in self.scheduler.queues.values():
                while queue.priority == priority and queue.head is not None:
                    packet = queue.pop()
                    stage = packet.stage
                    assert isinstance(stage, Egress)
                    stage.discard(packet, queue)
        if not self.busy:
            self.send_next()

    def _own_gauge(self, priority: int) -> QueueMonitor | None:
        """While one priority alone has ever queued here, the port's gauge is that priority's too."""
        if self._sole_priority == _NONE_YET:
            self._sole_priority = priority
            return None
        if self._sole_priority != _SEVERAL:
            self._gauges[int(self._sole_priority)] = self.gauge.copy()
            self._sole_priority = _SEVERAL
        if priority not in self._gauges:
            self._gauges[priority] = self.gauge.empty_twin()
        return self._gauges[priority]

    def _transmit_pause(self) -> None:
        frame = self._pause_frames.pop()
        self._waiting_pause_frames = self._pause_frames.head is not None
        self.sent_pause_frames += 1
        self.busy = True
        self._pause_timing.busy.add(self)
        self._pause_timing.arrival.add(frame)
        if self.tapped:
            self.fabric.tap(self.plan.index, frame)

    def _look_up_timing(self, packet: Packet) -> Timing:
        """Nearly all frames are full packets or ACKs, so the last of each kind is kept at hand."""
        wire_bytes = int(packet.wire_bytes)
        timing = self._timings.get(wire_bytes)
        if timing is None:
            sending_ps = int(wire_time_ps(wire_bytes, self.rate_bps))
            arriving_ps = self._onward_ps + (0 if self._cut_through_next else sending_ps)
            timing = self.fabric.lanes.timing(wire_bytes, sending_ps, arriving_ps)
            if packet.opcode >= roce.ACKNOWLEDGE or packet.opcode == roce.WRITE_MIDDLE:
                self._timings[wire_bytes] = timing
        if packet.payload_bytes:
            self._long_timing = timing
        else:
            self._short_timing = timing
        return timing


class _PauseArrival(Stage):
    def __init__(self, port: Port) -> None:
        self._port = port

    def accept(self, packet: Packet) -> None:
        self._port.receive_pause(int(packet.priority), packet.psn)
