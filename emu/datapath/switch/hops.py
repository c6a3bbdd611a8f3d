"""The stages of a connection's way: out of its host, through each switch, and into the receiving endpoint."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.numbering import connection_index
from emu.core.packet import HopTelemetry, Packet, Stage
from emu.core.time import NEVER, wire_time_ps
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.switch.buffer import Pool, PriorityGroup
from emu.datapath.switch.port import Egress, Port
from emu.datapath.switch.queues import ClassQueue
from emu.plan.queue_pair import QueuePairSettings

if TYPE_CHECKING:
    from emu.datapath.switch.fabric import SimFabric


class HostHop(Stage):
    def __init__(self, port: Port, priority: int, onward: Stage) -> None:
        self._port = port
        self._queue = port.scheduler.queue(priority, 0)
        self._onward = onward

    def accept(self, packet: Packet) -> None:
        queue = self._queue
        if packet.priority != queue.priority:
            queue = self._port.scheduler.queue(int(packet.priority), 0)
        self._port.transmit(packet, queue, self._onward)


class Delivery(Stage):
    def __init__(self, fabric: SimFabric, receiver: Endpoint) -> None:
        self._fabric = fabric
        self._receiver = receiver

    def accept(self, packet: Packet) -> None:
        self._fabric.delivered_packets += 1
        self._fabric.last_delivery_ps = packet.due_ps
        self._receiver.arrive(packet)


class WholeFrameWait(Stage):
    """Before a faster link, a cut-through switch waits for the last bit too, or it would run out of bits to send."""

    def __init__(self, inlet: Port, onward: Stage) -> None:
        self._inlet = inlet
        self._onward = onward

    def accept(self, packet: Packet) -> None:
        packet.stage = self._onward
        self._inlet.fabric.lanes.arrival(int(wire_time_ps(packet.wire_bytes, self._inlet.rate_bps))).add(packet)


class SwitchHop(Egress):
    """The packet has arrived, or if the switch cuts through its first bit has, and the switch's latency has passed.

    A VTEP buffers a frame as it came, and adds or strips the tunnel's headers as it leaves.
    """

    def __init__(self, inlet: Port, outlet: Port, pool: Pool, nic: QueuePairSettings, onward: Stage) -> None:
        switch = inlet.plan.switch
        assert switch is not None
        priorities = inlet.plan.priorities_of(nic)
        self._outlet = outlet
        self._pool = pool
        self._onward = onward
        self._cell_bytes: i64 = switch.cell_bytes
        self._growth_bytes: i64 = outlet.plan.tunnel_bytes - inlet.plan.tunnel_bytes
        # Both ports' MTUs, as the size of the largest frame that may come in.
        in_bytes, out_bytes = inlet.plan.mtu_bytes, outlet.plan.mtu_bytes - int(self._growth_bytes)
        self._largest_wire_bytes: i64 = min(in_bytes, out_bytes) + nic.framing_bytes
        self._data_queue = outlet.scheduler.queue(priorities[0], inlet.plan.slice)
        self._ack_queue = outlet.scheduler.queue(priorities[1], inlet.plan.slice)
        self._data_ingress = inlet.ingresses.get(priorities[0])
        self._ack_ingress = inlet.ingresses.get(priorities[1])
        self._cnp_priority = priorities[2]
        self._inlet = inlet
        self._largest_inlet_wire_bytes: i64 = in_bytes + nic.framing_bytes
        self._lossy_alpha = outlet.plan.lossy_alpha
        self._queue_limit_bytes: i64 = outlet.plan.queue_limit_bytes or 0
        self.notifier: Stage | None = None  # told of each packet for which the switch sends a CNP instead of marking

    def accept(self, packet: Packet) -> None:
        outlet = self._outlet
        queue = self._data_queue if packet.opcode < roce.ACKNOWLEDGE else self._control_queue(packet)
        size_bytes = self._cells_taken(packet)
        if packet.wire_bytes > self._largest_wire_bytes:
            port = self._inlet if packet.wire_bytes > self._largest_inlet_wire_bytes else outlet
            port.drop(packet, queue.priority, "mtu_exceeded")
        elif queue.bit & outlet.discarding_mask:
            outlet.drop(packet, queue.priority, "watchdog")
        elif not outlet.busy and not queue.bit & outlet.paused_mask and size_bytes <= self._pool.free_bytes:
            # Nothing that may be sent is waiting, so the packet leaves at once and takes no buffer.
            self._forward(packet, queue)
        elif self._admit(packet, queue, size_bytes):
            self._enqueue(packet, queue, size_bytes)

    def depart(self, packet: Packet, queue: ClassQueue) -> None:
        size_bytes = self._take_out(packet, queue)
        if packet.to_be_marked if queue.marks_at_enqueue else self._chooses_to_mark(packet, queue):
            queue.ce_marks += not packet.ce
            packet.ce = True
        queue.credit_bytes -= packet.wire_bytes + self._growth_bytes
        # The wire is taken first: giving back the buffer may send XON on this very port.
        self._forward(packet, queue)
        self._give_back(queue, size_bytes)

    def discard(self, packet: Packet, queue: ClassQueue) -> None:
        self._outlet.drop(packet, queue.priority, "watchdog")
        self._give_back(queue, self._take_out(packet, queue))

    def _admit(self, packet: Packet, queue: ClassQueue, size_bytes: i64) -> bool:
        ingress = self._ingress_of(queue)
        if ingress is not None:
            return ingress.admit(packet, size_bytes)
        pool = self._pool
        depth_bytes = queue.depth_bytes + size_bytes
        if size_bytes > pool.free_bytes:
            self._outlet.drop(packet, queue.priority, "buffer_full")
        elif float(depth_bytes) > (float(self._queue_limit_bytes) or self._lossy_alpha * float(pool.free_bytes)):
            self._outlet.drop(packet, queue.priority, "queue_limit")
        else:
            pool.free_bytes -= size_bytes
            return True
        return False

    def _enqueue(self, packet: Packet, queue: ClassQueue, size_bytes: i64) -> None:
        outlet = self._outlet
        packet.to_be_marked = queue.marks_at_enqueue and self._chooses_to_mark(packet, queue)
        queue.append(packet)
        outlet.change_depth(queue, size_bytes)
        if queue.depth_bytes > queue.kmin_bytes and outlet.over_kmin_ps == NEVER:
            outlet.over_kmin_ps = outlet.events.now_ps
        if outlet.microburst_monitor is not None:
            connection = connection_index(int(packet.sender))
            outlet.microburst_monitor.on_enqueue(
                outlet.events.now_ps, outlet.gauge.depth_bytes, connection, int(size_bytes)
            )
        if not outlet.busy:
            outlet.send_next()

    def _take_out(self, packet: Packet, queue: ClassQueue) -> i64:
        outlet = self._outlet
        size_bytes = self._cells_taken(packet)
        outlet.change_depth(queue, -size_bytes)
        if outlet.microburst_monitor is not None:
            outlet.microburst_monitor.on_dequeue(outlet.events.now_ps, outlet.gauge.depth_bytes)
        return size_bytes

    def _give_back(self, queue: ClassQueue, size_bytes: i64) -> None:
        ingress = self._ingress_of(queue)
        if ingress is not None:
            ingress.release(size_bytes)
        else:
            self._pool.give_back(size_bytes)

    def _chooses_to_mark(self, packet: Packet, queue: ClassQueue) -> bool:
        if not self._outlet.chooses_to_mark(queue) or not packet.ect:
            return False
        if queue.sends_cnps and self.notifier is not None:
            self.notifier.accept(packet)
        return not queue.sends_cnps

    def _forward(self, packet: Packet, queue: ClassQueue) -> None:
        outlet = self._outlet
        if packet.telemetry is not None and packet.opcode != roce.ACKNOWLEDGE:
            hop = HopTelemetry(outlet.events.now_ps, queue.depth_bytes, outlet.sent_bytes, outlet.rate_bps)
            packet.telemetry.append(hop)
        packet.wire_bytes += self._growth_bytes
        outlet.transmit(packet, queue, self._onward)

    def _cells_taken(self, packet: Packet) -> i64:
        frame_bytes = packet.wire_bytes - roce.PREAMBLE_IFG_BYTES
        return frame_bytes if self._cell_bytes == 1 else roce.round_up_to_cells(frame_bytes, self._cell_bytes)

    def _control_queue(self, packet: Packet) -> ClassQueue:
        if packet.opcode != roce.CNP:
            return self._ack_queue
        return self._outlet.scheduler.queue(self._cnp_priority, self._inlet.plan.slice)

    def _ingress_of(self, queue: ClassQueue) -> PriorityGroup | None:
        if queue is self._data_queue:
            return self._data_ingress
        return self._ack_ingress if queue is self._ack_queue else self._inlet.ingresses.get(int(queue.priority))
