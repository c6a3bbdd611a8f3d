"""Endpoints that connect a kernel TCP socket to an emulated NIC, in both directions.

The kernel's stack replies within the system call that delivers a packet, and so takes no fabric time.
"""

from __future__ import annotations

import os
import socket
import struct
from typing import Final

from mypy_extensions import i64

from emu.core import packet_kinds, roce
from emu.core.events import Callback
from emu.core.packet import NO_STAGE, Packet, PacketQueue
from emu.core.time import NEVER
from emu.datapath.connection import ConnectionSetup
from emu.datapath.nic.endpoint import Endpoint, EndpointSetup
from emu.engines.netns.tcp.sockets import SEQUENCE_OFFSET, TUN_MTU_BYTES, SocketPair
from emu.wire import headers

_ACK_NUMBER_OFFSET: Final = SEQUENCE_OFFSET + 4
_HEADER_LENGTH_OFFSET: Final = SEQUENCE_OFFSET + 8
_HALF_RANGE: Final = 0x8000_0000
# As with TCP Small Queues, write to the socket only while at most one earlier write is still unsent.
_SEGMENTS_PER_WRITE: Final = 4
_BYTES_PER_READ: Final = 65_536
# From struct tcp_info: ca_state, retransmits (timeouts in a row), rtt, snd_ssthresh, snd_cwnd, total_retrans and
# bytes_retrans.
_TCP_INFO: Final = struct.Struct("xBB65xI4xII16xI104xQ")
_REDUCING_STATES: Final = (2, 3)  # TCP_CA_CWR after an ECN mark, and TCP_CA_Recovery after a loss


class KernelSegment(Packet):
    def __init__(self, sender: i64, datagram: bytes) -> None:
        payload_bytes = len(datagram) - headers.IP_BYTES - 4 * (datagram[_HEADER_LENGTH_OFFSET] >> 4)
        wire_bytes = headers.ETHERNET_BYTES + len(datagram) + roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES
        super().__init__(
            packet_kinds.TCP_DATA if payload_bytes else packet_kinds.TCP_ACK,
            sender,
            payload_bytes,
            wire_bytes,
            NO_STAGE,
        )
        self.ce = datagram[headers.TOS_OFFSET - headers.ETHERNET_BYTES] & headers.CE == headers.CE
        self.datagram = datagram

    def stream_offset(self, field_offset: int, first_sequence: i64, near_offset: i64) -> i64:
        """Unwrap the 32-bit sequence or ACK number at `field_offset` into the stream offset nearest `near_offset`."""
        number: i64 = headers.WORD.unpack_from(self.datagram, field_offset)[0]
        return near_offset + ((number - first_sequence - near_offset + _HALF_RANGE) & 0xFFFF_FFFF) - _HALF_RANGE


def read_tcp(sender: int, head: bytes, frame_bytes: int) -> KernelSegment:
    """Rebuild a segment from its frame's headers. The payload was all zeros."""
    return KernelSegment(sender, head.ljust(frame_bytes, b"\0")[headers.ETHERNET_BYTES :])


class HostStack:
    """One host's kernel TCP stack, behind its tun device."""

    def __init__(self, tun: int, senders: dict[bytes, int]) -> None:
        self._tun = tun
        self._senders = senders
        self.endpoints: dict[int, KernelEndpoint] = {}

    def deliver(self, segment: KernelSegment) -> None:
        os.write(self._tun, segment.datagram)
        self.collect()

    def collect(self) -> None:
        """Pass each packet that the kernel has sent to its endpoint. A closed socket's reset is discarded."""
        while True:
            try:
                datagram = os.read(self._tun, TUN_MTU_BYTES)
            except BlockingIOError:
                return
            sender_key = datagram[12:22]  # the IP addresses and the source port
            endpoint = self.endpoints.get(self._senders.get(sender_key, -1))
            if endpoint is not None:
                segment = KernelSegment(endpoint.index, datagram)
                segment.stage = endpoint.route
                segment.priority = endpoint.priority
                endpoint.on_kernel_output(segment)


class KernelEndpoint(Endpoint):
    def __init__(self, setup: EndpointSetup, stack: HostStack, sock: socket.socket, first_sequence: i64) -> None:
        super().__init__(setup)
        self.stack = stack
        self.sock = sock
        self.first_sequence = first_sequence
        stack.endpoints[setup.index] = self

    def on_kernel_output(self, segment: KernelSegment) -> None:
        """Handle a segment that the socket has sent."""
        raise NotImplementedError

    def close(self) -> None:
        super().close()
        del self.stack.endpoints[int(self.index)]
        self.sock.close()


class KernelReceiver(KernelEndpoint):
    def __init__(self, setup: ConnectionSetup, stack: HostStack, pair: SocketPair) -> None:
        super().__init__(setup.sink, stack, pair.sink, pair.first_sequence)
        self._read_bytes: i64 = 0
        self.ce_received: i64 = 0
        self.out_of_order_packets: i64 = 0

    def has_packet(self) -> bool:
        return False

    def on_kernel_output(self, segment: KernelSegment) -> None:
        self.deliver(
            segment.stream_offset(_ACK_NUMBER_OFFSET, self.first_sequence, self.delivered_bytes) - self.delivered_bytes
        )
        self.nic.send_control(segment)

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, KernelSegment)
        if packet.ce:
            self.ce_received += 1
        if packet.stream_offset(SEQUENCE_OFFSET, self.first_sequence, self.delivered_bytes) > self.delivered_bytes:
            self.out_of_order_packets += 1
        # Read at most once per packet, so that the backlog after a long recovery does not stall the driver.
        if self.delivered_bytes - self._read_bytes >= _BYTES_PER_READ:
            self._read_bytes += len(self.sock.recv(_BYTES_PER_READ, socket.MSG_TRUNC))
        self.stack.deliver(packet)


class KernelSender(KernelEndpoint):
    def __init__(self, setup: ConnectionSetup, stack: HostStack, pair: SocketPair, dilation: int) -> None:
        super().__init__(setup.source, stack, pair.source, pair.first_sequence)
        plan = self._plan = setup.plan
        self._setup = setup
        self._size_bytes: i64 = plan.size_bytes or NEVER
        self._dilation = dilation
        self._segment_bytes = plan.qp_settings.mtu_bytes
        self._bytes_per_write: i64 = _SEGMENTS_PER_WRITE * plan.qp_settings.mtu_bytes
        self._segments = PacketQueue()
        self._job_work_source = setup.job_work_source
        # Offsets in the stream.
        self._offered_bytes: i64 = self._size_bytes if self._job_work_source is None else 0
        self._acked_bytes: i64 = 0
        self._written_bytes: i64 = 0
        self._sent_bytes: i64 = 0
        self._consecutive_timeouts = 0
        self.retransmits = 0
        self.resent_bytes = 0
        self.timeouts = 0
        # Writing and giving up are unsafe while the NIC is sending or the stack is being read, so they get an event.
        self._feed_timer = Callback(self._feed_socket)

    def _feed_socket(self) -> None:
        """Write more data to the socket, or fail the connection after too many timeouts."""
        if self._consecutive_timeouts > self._plan.qp_settings.retries:
            self._setup.end(failed=True)
            return
        while self._can_write():
            try:
                self._written_bytes += self.sock.send(
                    bytes(min(self._offered_bytes - self._written_bytes, self._bytes_per_write))
                )
            except BlockingIOError:
                return
            self.stack.collect()

    def fetch_work_requests(self) -> None:
        while self._job_work_source is not None and (request := self._job_work_source.next_request()) is not None:
            self._offered_bytes += request.size_bytes
        self._schedule_feed()

    def awaits_ack(self) -> bool:
        return self._acked_bytes < self._sent_bytes

    def close(self) -> None:
        super().close()
        self.events.cancel(self._feed_timer)

    def on_kernel_output(self, segment: KernelSegment) -> None:
        self._segments.append(segment)
        if segment.stream_offset(SEQUENCE_OFFSET, self.first_sequence, self._sent_bytes) < self._sent_bytes:
            self._read_tcp_info()  # a retransmission, perhaps after a timeout
        self.nic.wake(self)

    def has_packet(self) -> bool:
        return not self.closed and self._segments.head is not None

    def next_packet(self) -> Packet:
        segment = self._segments.pop()
        assert isinstance(segment, KernelSegment)
        end = segment.stream_offset(SEQUENCE_OFFSET, self.first_sequence, self._sent_bytes) + segment.payload_bytes
        self._sent_bytes = max(self._sent_bytes, end)
        self.limiter.on_sent(segment.wire_bytes)
        self._schedule_feed()
        return segment

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, KernelSegment)
        self.stack.deliver(packet)
        self._read_tcp_info()
        self._acked_bytes = max(
            self._acked_bytes, packet.stream_offset(_ACK_NUMBER_OFFSET, self.first_sequence, self._sent_bytes)
        )
        if self._acked_bytes == self._size_bytes:
            self._setup.end(failed=False)

    def _can_write(self) -> bool:
        return (
            self._written_bytes < self._offered_bytes
            and self._written_bytes - self._sent_bytes <= self._bytes_per_write
        )

    def _schedule_feed(self) -> None:
        if self._can_write() or self._consecutive_timeouts > self._plan.qp_settings.retries:
            self.events.schedule(self._feed_timer, self.events.now_ps)

    def _read_tcp_info(self) -> None:
        info = self.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        state, consecutive_timeouts, rtt_us, ssthresh, cwnd, self.retransmits, self.resent_bytes = _TCP_INFO.unpack(
            info
        )
        self.timeouts += max(consecutive_timeouts - self._consecutive_timeouts, 0)
        self._consecutive_timeouts = consecutive_timeouts
        # Linux lowers cwnd to ssthresh over a round trip. Report that as one cut, and not as one for each ACK.
        self.controller.window_bytes = float((ssthresh if state in _REDUCING_STATES else cwnd) * self._segment_bytes)
        self.controller.log("rtt_us", rtt_us / self._dilation)
        self.limiter.refresh()
        self._schedule_feed()
