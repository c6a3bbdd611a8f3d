"""Endpoints that join a kernel socket to a NIC: what the stack sends goes to the NIC, and what arrives to the stack.

A stack answers within the system call that provokes it, and so takes no fabric time.
"""

from __future__ import annotations

import os
import socket
import struct
from typing import Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Callback
from emu.core.packet import Packet, PacketQueue
from emu.core.tcp import ACK, DATA
from emu.core.time import NEVER
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.workload.workload import Workload
from emu.engines.netns.tcp.sockets import SEQUENCE_AT, TUN_MTU_BYTES, SocketPair
from emu.plan.connections import ConnectionPlan
from emu.wire import headers

_ACKNOWLEDGED_AT: Final = SEQUENCE_AT + 4
_DATA_OFFSET_AT: Final = SEQUENCE_AT + 8
_HALF_RANGE: Final = 0x8000_0000
# As with TCP Small Queues, the socket is fed only while at most one write waits in it and the NIC together.
_SEGMENTS_PER_WRITE: Final = 4
_BYTES_PER_READ: Final = 65_536
# Of tcp_info: state, timeouts in a row, round trip, threshold, window, and segments and bytes resent.
_INFO: Final = struct.Struct("xBB65xI4xII16xI104xQ")
_REDUCING_STATES: Final = (2, 3)  # after a mark, and after a loss


class KernelSegment(Packet):
    def __init__(self, sender: i64, datagram: bytes) -> None:
        payload_bytes = len(datagram) - headers.IP_BYTES - 4 * (datagram[_DATA_OFFSET_AT] >> 4)
        super().__init__(sender, DATA if payload_bytes else ACK, 0, payload_bytes)
        self.wire_bytes = headers.ETHERNET_BYTES + len(datagram) + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES
        self.ce = datagram[headers.TOS_OFFSET - headers.ETHERNET_BYTES] & headers.CE == headers.CE
        self.datagram = datagram

    def offset(self, at: int, first_sequence: i64, near_offset: i64) -> i64:
        """The place in the stream that one of its two 32-bit numbers stands for."""
        number: i64 = headers.WORD.unpack_from(self.datagram, at)[0]
        return near_offset + ((number - first_sequence - near_offset + _HALF_RANGE) & 0xFFFF_FFFF) - _HALF_RANGE


def read_tcp(sender: int, kept: bytes, frame_bytes: int) -> KernelSegment:
    """From a frame's headers. The rest was zeros."""
    return KernelSegment(sender, kept.ljust(frame_bytes, b"\0")[headers.ETHERNET_BYTES :])


class HostStack:
    """One host's kernel, behind its tun device."""

    def __init__(self, tun: int, senders: dict[bytes, int]) -> None:
        self._tun = tun
        self._senders = senders
        self.endpoints: dict[int, KernelEndpoint] = {}

    def deliver(self, segment: KernelSegment) -> None:
        os.write(self._tun, segment.datagram)
        self.collect()

    def collect(self) -> None:
        """Hand all that the kernel has sent to its endpoints. The reset of one that has closed goes nowhere."""
        while True:
            try:
                datagram = os.read(self._tun, TUN_MTU_BYTES)
            except BlockingIOError:
                return
            endpoint = self.endpoints.get(self._senders.get(datagram[12:22], -1))
            if endpoint is not None:
                segment = KernelSegment(endpoint.index, datagram)
                segment.stage = endpoint.route
                segment.priority = endpoint.priority
                endpoint.take(segment)


class KernelEndpoint(Endpoint):
    def __init__(self, plan: ConnectionPlan, side: int, workload: Workload, stack: HostStack, pair: SocketPair) -> None:
        index = plan.queue_pairs[side]
        nic = workload.nic_of(index)
        super().__init__(nic, index, workload.limiter_of(index), nic.port.priorities_of(plan.nic))
        self.stack = stack
        self.end = pair.sink if side else pair.source
        self.first_sequence: i64 = pair.first_sequence
        stack.endpoints[index] = self

    def take(self, segment: KernelSegment) -> None:
        """The socket has sent this."""
        raise NotImplementedError

    def close(self) -> None:
        super().close()
        del self.stack.endpoints[int(self.index)]
        self.end.close()


class KernelReceiver(KernelEndpoint):
    def __init__(self, plan: ConnectionPlan, workload: Workload, stack: HostStack, pair: SocketPair) -> None:
        super().__init__(plan, 1, workload, stack, pair)
        self._read_bytes: i64 = 0
        self.ce_received: i64 = 0
        self.out_of_order_packets: i64 = 0

    def has_packet(self) -> bool:
        return False

    def take(self, segment: KernelSegment) -> None:
        self.deliver(segment.offset(_ACKNOWLEDGED_AT, self.first_sequence, self.delivered_bytes) - self.delivered_bytes)
        self.nic.send_control(segment)

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, KernelSegment)
        if packet.ce:
            self.ce_received += 1
        if packet.offset(SEQUENCE_AT, self.first_sequence, self.delivered_bytes) > self.delivered_bytes:
            self.out_of_order_packets += 1
        # A read at a time keeps a long recovery's backlog from stalling the driver.
        if self.delivered_bytes - self._read_bytes >= _BYTES_PER_READ:
            self._read_bytes += len(self.end.recv(_BYTES_PER_READ, socket.MSG_TRUNC))
        self.stack.deliver(packet)


class KernelSender(KernelEndpoint):
    def __init__(
        self, plan: ConnectionPlan, workload: Workload, stack: HostStack, pair: SocketPair, dilation: int
    ) -> None:
        super().__init__(plan, 0, workload, stack, pair)
        self._plan = plan
        self._workload = workload
        self._size_bytes: i64 = plan.size_bytes or NEVER
        self._dilation = dilation
        self._segment_bytes = plan.nic.mtu_bytes
        self._write_bytes: i64 = _SEGMENTS_PER_WRITE * plan.nic.mtu_bytes
        self._waiting = PacketQueue()
        self._pipe = workload.pipes.get(plan.index)
        # Offsets in the stream.
        self._offered: i64 = self._size_bytes if self._pipe is None else 0
        self._acked: i64 = 0
        self._written: i64 = 0
        self._departed: i64 = 0
        self._silent_timeouts = 0
        self.retransmits = 0
        self.resent_bytes = 0
        self.timeouts = 0
        # What cannot be done in the middle of a NIC's turn or of a stack's output waits for an event of its own.
        self._tender = Callback(self.tend)

    def tend(self) -> None:
        """Give up, or write to the socket."""
        if self._silent_timeouts > self._plan.nic.retries:
            self._finish(failed=True)
            return
        while self._is_hungry():
            try:
                self._written += self.end.send(bytes(min(self._offered - self._written, self._write_bytes)))
            except BlockingIOError:
                return
            self.stack.collect()

    def draw_work(self) -> None:
        while self._pipe is not None and (work := self._pipe.next_work()) is not None:
            self._offered += work.size_bytes
        self._tend_if_due()

    def awaits_ack(self) -> bool:
        return self._acked < self._departed

    def close(self) -> None:
        super().close()
        self.events.cancel(self._tender)

    def take(self, segment: KernelSegment) -> None:
        self._waiting.append(segment)
        if segment.offset(SEQUENCE_AT, self.first_sequence, self._departed) < self._departed:
            self._read_info()  # it may have timed out
        self.nic.wake(self)

    def has_packet(self) -> bool:
        return not self.closed and self._waiting.head is not None

    def next_packet(self) -> Packet:
        segment = self._waiting.pop()
        assert isinstance(segment, KernelSegment)
        end = segment.offset(SEQUENCE_AT, self.first_sequence, self._departed) + segment.payload_bytes
        self._departed = max(self._departed, end)
        self.limiter.on_sent(segment.wire_bytes)
        self._tend_if_due()
        return segment

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, KernelSegment)
        self.stack.deliver(packet)
        self._read_info()
        self._acked = max(self._acked, packet.offset(_ACKNOWLEDGED_AT, self.first_sequence, self._departed))
        if self._acked == self._size_bytes:
            self._finish(failed=False)

    def _is_hungry(self) -> bool:
        return self._written < self._offered and self._written - self._departed <= self._write_bytes

    def _tend_if_due(self) -> None:
        if self._is_hungry() or self._silent_timeouts > self._plan.nic.retries:
            self.events.schedule(self._tender, self.events.now_ps)

    def _finish(self, failed: bool) -> None:
        self._workload.end(self._workload.running[self._plan.index], failed)

    def _read_info(self) -> None:
        info = self.end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _INFO.size)
        state, silent_timeouts, rtt_us, threshold, window, self.retransmits, self.resent_bytes = _INFO.unpack(info)
        self.timeouts += max(silent_timeouts - self._silent_timeouts, 0)
        self._silent_timeouts = silent_timeouts
        # Linux lowers its window to the threshold over a round trip, which is one cut and not one for each ACK.
        self.controller.window_bytes = float((threshold if state in _REDUCING_STATES else window) * self._segment_bytes)
        self.controller.log("rtt_us", rtt_us / self._dilation)
        self.limiter.refresh()
        self._tend_if_due()
