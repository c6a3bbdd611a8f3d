"""The stages of a connection's way: out of its host, through each switch, and into the receiving queue pair."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import HopTelemetry, Packet, Stage
from emu.nic.queue_pair import QueuePair
from emu.sim.buffer import Pool
from emu.sim.port import ClassQueue, Egress, Port

if TYPE_CHECKING:
    from emu.sim.fabric import Fabric


class HostHop(Stage):
    def __init__(self, port: Port, onward: Stage) -> None:
        self._port = port
        self._onward = onward

    def accept(self, packet: Packet) -> None:
        self._port.transmit(packet, self._onward)


class Delivery(Stage):
    def __init__(self, fabric: Fabric, receiver: QueuePair) -> None:
        self._fabric = fabric
        self._receiver = receiver

    def accept(self, packet: Packet) -> None:
        self._fabric.delivered_packets += 1
        self._fabric.last_delivery_ps = packet.due_ps
        self._receiver.receive(packet)


class SwitchHop(Egress):
    """Store and forward: the packet has arrived whole, and the switch's latency has passed."""

    def __init__(self, inlet: Port, outlet: Port, pool: Pool, onward: Stage) -> None:
        switch = inlet.plan.switch
        assert switch is not None
        self._inlet = inlet
        self._outlet = outlet
        self._pool = pool
        self._onward = onward
        self._ingress = inlet.ingress
        self._cell_bytes: i64 = switch.cell_bytes
        self._lossy_alpha = outlet.plan.lossy_alpha
        self._roce_queue = outlet.queue(True, inlet.plan.slice)
        self._lossy_queue: ClassQueue | None = None

    def accept(self, packet: Packet) -> None:
        outlet = self._outlet
        is_roce = packet.priority == roce.LOSSLESS_PRIORITY
        size_bytes = self._cells_taken(packet)
        if not outlet.busy and not (is_roce and outlet.paused) and size_bytes <= self._pool.free_bytes:
            # Nothing that may be sent is waiting, so the packet leaves at once and takes no buffer.
            self._forward(packet, 0)
            return
        queue = self._roce_queue if is_roce else self._other_queue(packet)
        if is_roce and self._ingress is not None:
            if not self._ingress.admit(size_bytes):
                self._inlet.drop(packet, "headroom_full")
                return
        elif not self._admit_lossy(packet, queue, size_bytes):
            return
        if is_roce:
            outlet.pausable_bytes += size_bytes
            packet.to_be_marked = outlet.marks_at_enqueue and outlet.chooses_to_mark(queue.depth_bytes)
        queue.append(packet)
        queue.depth_bytes += size_bytes
        outlet.gauge.change(outlet.events.now_ps, size_bytes)
        if not outlet.busy:
            outlet.send_next()

    def depart(self, packet: Packet, queue: ClassQueue) -> None:
        outlet = self._outlet
        size_bytes = self._cells_taken(packet)
        queue.depth_bytes -= size_bytes
        outlet.gauge.change(outlet.events.now_ps, -size_bytes)
        if queue.pausable:
            outlet.pausable_bytes -= size_bytes
            marks = packet.to_be_marked if outlet.marks_at_enqueue else outlet.chooses_to_mark(queue.depth_bytes)
            if marks and not packet.ce:
                packet.ce = True
                outlet.ce_marks += 1
        # The wire is taken first: giving back the buffer may send XON on this very port.
        self._forward(packet, queue.depth_bytes)
        if queue.pausable and self._ingress is not None:
            self._ingress.release(size_bytes)
        else:
            self._pool.give_back(size_bytes)

    def _forward(self, packet: Packet, left_behind_bytes: i64) -> None:
        outlet = self._outlet
        if packet.telemetry is not None and packet.opcode != roce.ACKNOWLEDGE:
            hop = HopTelemetry(outlet.events.now_ps, left_behind_bytes, outlet.sent_bytes, outlet.rate_bps)
            packet.telemetry.append(hop)
        outlet.transmit(packet, self._onward)

    def _cells_taken(self, packet: Packet) -> i64:
        frame_bytes = packet.wire_bytes - roce.GAP_BYTES
        return frame_bytes if self._cell_bytes == 1 else roce.in_cells(frame_bytes, self._cell_bytes)

    def _other_queue(self, packet: Packet) -> ClassQueue:
        if packet.priority == roce.STRICT_PRIORITY:
            return self._outlet.strict
        if self._lossy_queue is None:
            self._lossy_queue = self._outlet.queue(False, self._inlet.plan.slice)
        return self._lossy_queue

    def _admit_lossy(self, packet: Packet, queue: ClassQueue, size_bytes: i64) -> bool:
        pool = self._pool
        if size_bytes > pool.free_bytes:
            self._outlet.drop(packet, "buffer_full")
        elif float(queue.depth_bytes + size_bytes) > self._lossy_alpha * float(pool.free_bytes):
            self._outlet.drop(packet, "queue_limit")
        else:
            pool.free_bytes -= size_bytes
            return True
        return False
