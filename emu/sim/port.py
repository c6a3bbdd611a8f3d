"""The sending side of a link: its queues and scheduler, its marker, and the pause that its peer can put on it.

Pause frames go first, then the strict class, then the other queues by deficit round robin. A frame on the wire is
always finished. A host's port has no queues: its NIC sends only when the wire is free.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.dice import Dice
from emu.core.events import Timer
from emu.core.packet import Packet, PacketQueue, Stage
from emu.core.seeds import derive
from emu.core.time import NEVER, wire_time_ps
from emu.nic.nic import Nic
from emu.scenario.plan import PortPlan
from emu.sim.gauge import Gauge
from emu.sim.lanes import Timing

if TYPE_CHECKING:
    from emu.sim.buffer import Ingress
    from emu.sim.fabric import Fabric

_QUANTUM_BYTES: Final = 1100


class ClassQueue(PacketQueue):
    """One class of one slice. A port's queues, the strict one aside, form a ring."""

    def __init__(self, pausable: bool) -> None:
        super().__init__()
        self.pausable = pausable
        self.depth_bytes: i64 = 0
        self.credit_bytes: i64 = _QUANTUM_BYTES
        self.following = self


class Egress(Stage):
    """A stage that puts packets into a port's queues, and is told when their turn has come."""

    def depart(self, packet: Packet, queue: ClassQueue) -> None:
        raise NotImplementedError


class Port(Timer):
    """As a timer, it is the expiry of its pause."""

    def __init__(self, fabric: Fabric, plan: PortPlan, onward_ps: int, seed: int, gauge: Gauge) -> None:
        super().__init__()
        pause_ps = wire_time_ps(roce.PAUSE_WIRE_BYTES, float(plan.rate_bps))
        pause_timing = fabric.lanes.timing(roce.PAUSE_WIRE_BYTES, pause_ps, plan.delay_ps)
        strict = ClassQueue(False)
        # What every packet touches comes first, so that compiled it takes few cache lines.
        self.busy = False
        self.paused = False
        self.tapped = False
        self.marks_at_enqueue = plan.ecn is not None and plan.ecn.at_enqueue
        self._waiting_pause_frames = False
        self.free_ps: i64 = 0
        self.next_busy: Port | None = None
        self.nic: Nic | None = None
        self._long_timing = Timing(0, pause_timing.busy, pause_timing.arrival)
        self._short_timing = self._long_timing
        self.sent_bytes: i64 = 0
        self._loss = plan.loss
        self.gauge = gauge
        self.events = fabric.events
        self.strict = strict
        self._turn = strict
        self.pausable_bytes: i64 = 0
        self.marking_peak_bytes: i64 = 0
        self._kmin_bytes: i64 = NEVER if plan.ecn is None else plan.ecn.kmin_bytes
        self._kmax_bytes: i64 = NEVER if plan.ecn is None else plan.ecn.kmax_bytes
        self._pmax = 0.0 if plan.ecn is None else plan.ecn.pmax
        self._dice = Dice(derive(seed, "port", plan.name))
        self.fabric = fabric
        self.plan = plan
        self.rate_bps = float(plan.rate_bps)
        self.ingress: Ingress | None = None
        self.queues: dict[tuple[bool, int], ClassQueue] = {}
        self._onward_ps = onward_ps  # the cable, and the latency of the switch at its end
        self._timings: dict[int, Timing] = {}
        self._pause_timing = pause_timing
        self._pause_frames = PacketQueue()
        self._paused_since_ps: i64 = 0
        self._earlier_pauses_ps: i64 = 0
        self.ce_marks: i64 = 0
        self.sent_pause_frames: i64 = 0
        self.drops: dict[tuple[int, str], int] = {}

    def queue(self, pausable: bool, slice_number: int) -> ClassQueue:
        key = (pausable, slice_number)
        if key not in self.queues:
            added = self.queues[key] = ClassQueue(pausable)
            if self._turn is not self.strict:
                added.following = self._turn.following
                self._turn.following = added
            else:
                self._turn = added
        return self.queues[key]

    def send_next(self) -> None:
        """The wire is free."""
        self.busy = False
        if self._waiting_pause_frames:
            self._transmit_pause()
            return
        depth_bytes = self.gauge.depth_bytes
        if not depth_bytes or (self.paused and depth_bytes == self.pausable_bytes):
            return
        queue = self.strict if self.strict.head is not None else self._next_in_turn()
        packet = queue.pop()
        queue.credit_bytes -= packet.wire_bytes
        stage = packet.stage
        assert isinstance(stage, Egress)
        stage.depart(packet, queue)

    def transmit(self, packet: Packet, onward: Stage) -> None:
        wire_bytes = packet.wire_bytes
        timing = self._long_timing
        if timing.wire_bytes != wire_bytes:
            timing = self._short_timing
            if timing.wire_bytes != wire_bytes:
                timing = self._look_up_timing(packet)
        self.sent_bytes += wire_bytes
        if self.nic is None:
            self.busy = True
            timing.busy.add(self)
        if self.tapped:
            self.fabric.tap(self.plan.index, packet)
        if self._loss != 0.0 and self._dice.uniform() < self._loss:
            self.drop(packet, "link_loss")
            return
        packet.stage = onward
        timing.arrival.add(packet)

    def chooses_to_mark(self, depth_bytes: i64) -> bool:
        if depth_bytes > self.marking_peak_bytes:
            self.marking_peak_bytes = depth_bytes
        if depth_bytes <= self._kmin_bytes:
            return False
        if depth_bytes > self._kmax_bytes:
            return True
        ramp = float(depth_bytes - self._kmin_bytes) / float(self._kmax_bytes - self._kmin_bytes)
        return self._dice.uniform() < self._pmax * ramp

    def drop(self, packet: Packet, cause: str) -> None:
        key = (int(packet.priority), cause)
        self.drops[key] = self.drops.get(key, 0) + 1

    def send_pause(self, quanta: i64) -> None:
        """A pause frame is a Packet with no sender, whose `psn` holds the quanta."""
        self._pause_frames.append(Packet(-1, 0, quanta, 0, _PauseArrival(self.fabric.ports[self.plan.index ^ 1])))
        self._waiting_pause_frames = True
        if not self.busy:
            self._transmit_pause()

    def obey_pause(self, quanta: i64) -> None:
        now_ps = self.events.now_ps
        if quanta:
            self.events.schedule(self, now_ps + roce.quanta_ps(quanta, self.rate_bps))
        else:
            self.events.cancel(self)
        if self.paused == (quanta > 0):
            return
        self._earlier_pauses_ps = self.paused_ps()
        self._paused_since_ps = now_ps
        self.paused = quanta > 0
        if self.nic is not None:
            self.nic.set_paused(self.paused)
        elif not self.busy:
            self.send_next()

    def paused_ps(self) -> i64:
        return self._earlier_pauses_ps + (self.events.now_ps - self._paused_since_ps if self.paused else 0)

    def fire(self) -> None:
        self.obey_pause(0)

    def _transmit_pause(self) -> None:
        frame = self._pause_frames.pop()
        self._waiting_pause_frames = self._pause_frames.head is not None
        self.sent_pause_frames += 1
        self.busy = True
        self._pause_timing.busy.add(self)
        self._pause_timing.arrival.add(frame)
        if self.tapped:
            self.fabric.tap(self.plan.index, frame)

    def _next_in_turn(self) -> ClassQueue:
        queue = self._turn
        while True:
            if queue.head is not None and not (self.paused and queue.pausable):
                if queue.credit_bytes > 0:
                    return queue
                queue.credit_bytes += _QUANTUM_BYTES
            queue = self._turn = queue.following

    def _look_up_timing(self, packet: Packet) -> Timing:
        """Nearly all frames are full packets or ACKs, so the last of each kind is kept at hand."""
        wire_bytes = int(packet.wire_bytes)
        timing = self._timings.get(wire_bytes)
        if timing is None:
            timing = self.fabric.lanes.timing(wire_bytes, wire_time_ps(wire_bytes, self.rate_bps), self._onward_ps)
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
        self._port.obey_pause(packet.psn)
